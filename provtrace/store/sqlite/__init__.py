"""The embedded store, in one SQLite file."""

from provtrace.disk import database_file
from provtrace.store.sqlite.store import SqliteStore

__all__ = ["SqliteStore", "open_store"]


def open_store(address: str) -> SqliteStore:
    """Open `sqlite:///path` or a bare path, and create the file if it is missing."""
    file = database_file(address)
    assert file is not None
    return SqliteStore(file)
