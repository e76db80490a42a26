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

_SECONDS_BEFORE_COUNTING = 2


class Snapshot:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._txn: Transaction | None = None
        self._began = 0.0
        self._counts: list[int] | None = None

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._cluster.session():
            if self._txn is None:
                self._txn, self._began = self._cluster.begin(read_only=True), time.monotonic()
            elif self._counts is None and time.monotonic() > self._began + _SECONDS_BEFORE_COUNTING:
                self._counts = _count_kinds(self._txn)
            yield self._txn

    def check(self) -> None:
        if self._counts is not None:
            with self.reading() as txn:
                if _count_kinds(txn) != self._counts:
                    raise StoreUnavailable(
                        "Dgraph discarded the state that was being read. Try again, or pause the collectors."
                    )


def _count_kinds(txn: Transaction) -> list[int]:
    return [Listing(txn, Span.of(kind)).count(None) for kind in Kind]
