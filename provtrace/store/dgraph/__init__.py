"""The store on a Dgraph cluster."""

from provtrace.store.dgraph.store import DgraphStore

__all__ = ["DgraphStore"]
