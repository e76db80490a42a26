"""Writes other formats, one module each."""
