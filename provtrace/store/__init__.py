"""Storage engines. Each keeps documents, edges and search terms."""

from provtrace.disk import database_file
from provtrace.errors import UsageError
from provtrace.settings import without_password
from provtrace.store.protocol import ALL, Change, Documents, Ends, Hit, Index, Order, Row, Store, View

__all__ = [
    "ALL",
    "Change",
    "Documents",
    "Ends",
    "Hit",
    "Index",
    "Order",
    "Row",
    "Store",
    "View",
    "open_store",
]


def open_store(address: str) -> Store:
    """Open a store with the engine that its URL's scheme names. A bare path is an SQLite file.

    An engine is an entry point in the group `provtrace.stores`: a function from the address to a `Store`.
    """
    if database_file(address):  # looking for entry points would add 15 ms to every command
        from provtrace.store import sqlite

        return sqlite.open_store(address)
    from provtrace.plugins import installed

    engines = installed("provtrace.stores")
    engine = engines.get(address.partition("://")[0].partition("+")[0])  # neo4j+s is Neo4j with TLS
    if engine is None:
        raise UsageError(
            f"{without_password(address)} is no store. Give a file's path or a URL such as dgraph://host:9080. "
            f"These schemes are installed: {', '.join(engines)}."
        )
    store: Store = engine.load()(address)
    return store
