"""Reads a store as a graph: caching, walks, copies, look-ups, paging and limits."""
