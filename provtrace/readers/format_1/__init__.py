"""Converts the documents of a store or a dump in format 1."""

from provtrace.readers.format_1.conversion import Conversion

__all__ = ["Conversion"]
