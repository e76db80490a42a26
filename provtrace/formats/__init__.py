"""Foreign formats, each translated to or from the schema."""
