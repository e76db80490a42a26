"""One state of a Dgraph store, which is one read-only transaction.

Dgraph does not know that such a transaction is still in use. After a Raft snapshot it may compact away the
versions that the transaction reads, and a list that has changed since then reads as empty, with no error. So
one that lasts counts the nodes of each kind early on, and must find as many at its end.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from provtrace.errors import StoreUnavailable
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from provtrace.store.dgraph.cluster import Cluster
from provtrace.store.dgraph.listing import Listing
from provtrace.store.dgraph.transaction import Transaction
from provtrace.store.dgraph.view import DgraphView
from provtrace.store.protocol import Hit, Index, Order

_SECONDS_BEFORE_COUNTING = 2


class Snapshot(DgraphView):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(self._same_transaction)
        self._cluster = cluster
        self._txn: Transaction | None = None
        self._began = 0.0
        self._counts: dict[Index, int] = {}

    def find(self, index: Index, limit: int, after: Hit | None = None, order: Order = "arrival") -> list[Hit]:
        hits = super().find(index, limit, after, order)
        if len(hits) < limit and index in self._counts:  # a dump must not take a lost list for a finished one
            self._check(index)
        return hits

    def check(self) -> None:
        for kind in self._counts:
            self._check(kind)

    def _check(self, kind: Index) -> None:
        if self.count(kind) != self._counts[kind]:
            raise StoreUnavailable(
                "Dgraph discarded the state that was being read. Try again, or pause the collectors."
            )

    @contextmanager
    def _same_transaction(self) -> Iterator[Transaction]:
        with self._cluster.session():
            if self._txn is None:
                self._txn, self._began = self._cluster.begin(read_only=True), time.monotonic()
            elif not self._counts and time.monotonic() > self._began + _SECONDS_BEFORE_COUNTING:
                self._counts = {kind: Listing(self._txn, kind).count(None) for kind in map(Span.of, Kind)}
            yield self._txn
