"""Stores keep documents, the edges between them and their search terms, and know what none of them mean."""

from pathlib import Path

from provtrace.errors import UsageError
from provtrace.settings import without_password
from provtrace.store.protocol import Change, Documents, Hit, Store

__all__ = ["Change", "Documents", "Hit", "Store", "open_store"]


def open_store(address: str) -> Store:
    """Open `sqlite:///path`, a bare path, or `dgraph://host:port`. Only the chosen driver is imported."""
    scheme, separator, rest = address.partition("://")
    if scheme == "sqlite" or not separator:
        from provtrace.store.sqlite import SqliteStore

        return SqliteStore(Path(rest if separator else address).expanduser().resolve())
    if scheme == "dgraph":
        from provtrace.store.dgraph import DgraphStore

        return DgraphStore(address)
    raise UsageError(
        f"{without_password(address)} is no store. Use sqlite:///path/to/file.db or dgraph://host:9080."
    )
