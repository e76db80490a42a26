"""Stores keep documents, the edges between them and their search terms, and know what none of them mean."""

from importlib.util import find_spec

from provtrace.disk import database_file
from provtrace.errors import UsageError
from provtrace.settings import without_password
from provtrace.store.protocol import Change, Documents, Hit, Store

__all__ = ["Change", "Documents", "Hit", "Store", "open_store"]


def open_store(address: str) -> Store:
    """Open `sqlite:///path`, a bare path, `dgraph://...` or `neo4j://...`. Only the chosen driver is imported."""
    if file := database_file(address):
        from provtrace.store.sqlite import SqliteStore

        return SqliteStore(file)
    scheme = address.partition("://")[0]
    if scheme == "dgraph":
        from provtrace.store.dgraph import DgraphStore

        return DgraphStore(address)
    if scheme.partition("+")[0] in ("neo4j", "bolt"):
        if find_spec("neo4j") is None:
            raise UsageError(
                "Neo4j's driver is not installed. In provtrace's folder, run: pip install '.[neo4j]'"
            )
        from provtrace.store.neo4j import Neo4jStore

        return Neo4jStore(address)
    raise UsageError(
        f"{without_password(address)} is no store. Use sqlite:///path/to/file.db, dgraph://host:9080 "
        "or neo4j://host:7687."
    )
