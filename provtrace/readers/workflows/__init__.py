"""Reads the records that workflow tools keep. Each tool's module gives `Step`s, and the rest is shared."""
