"""Reads other formats, one module each. docs/how-to/add-a-format.md shows how a package adds its own."""

from provtrace.errors import BadFile
from provtrace.readers.reader import LeftOut, Reader
from provtrace.readers.source import Source

__all__ = ["BadFile", "LeftOut", "Reader", "Source"]
