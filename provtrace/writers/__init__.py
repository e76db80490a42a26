"""Writes other formats, one module each. docs/how-to/add-a-format.md shows how a package adds its own."""

from provtrace.writers.writer import Subject, Writer

__all__ = ["Subject", "Writer"]
