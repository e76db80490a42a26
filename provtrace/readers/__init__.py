"""Reads other formats, one module each."""
