"""Storage engines. Each keeps documents, edges and search terms, and knows nothing of provenance."""

from provtrace.errors import UsageError
from provtrace.plugins import installed
from provtrace.settings import without_password
from provtrace.store.protocol import Change, Documents, Hit, Store

__all__ = ["Change", "Documents", "Hit", "Store", "open_store"]


def open_store(address: str) -> Store:
    """Open a store with the engine that its URL's scheme names. A bare path is an SQLite file.

    An engine is an entry point in the group `provtrace.stores`: a function from the address to a `Store`.
    """
    scheme, is_url, _ = address.partition("://")
    engines = installed("provtrace.stores")
    engine = engines.get(scheme.partition("+")[0] if is_url else "sqlite")  # neo4j+s is Neo4j with TLS
    if engine is None:
        raise UsageError(
            f"{without_password(address)} is no store. Give a file's path or a URL such as dgraph://host:9080. "
            f"These schemes are installed: {', '.join(engines)}."
        )
    store: Store = engine.load()(address)
    return store
