"""The store on a Neo4j server."""

from provtrace.extras import require
from provtrace.store.protocol import Store


def open_store(address: str) -> Store:
    """Open `neo4j://...` or `bolt://...`, if the driver is installed."""
    require("neo4j", "neo4j")
    from provtrace.store.neo4j.store import Neo4jStore

    return Neo4jStore(address)
