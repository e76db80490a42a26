"""A passive provenance collector."""
