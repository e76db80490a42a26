"""Turns messages into nodes and merges them into a store. Nothing else writes to a store."""
