"""Makes an update exclusive, although in Dgraph only writes conflict, and reads never do.

The fences make it safe. An ordinary transaction writes one at random and an exclusive one writes them all, so
Dgraph aborts whichever of the two would commit second. Two ordinary ones seldom pick the same.

The lease lets it finish. Other writers wait while it is held, so that they do not abort the holder again and
again. Nothing is lost if they stop waiting too soon.
"""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

import pydgraph
from pydgraph.proto import api_pb2 as api

from provtrace.errors import StoreUnavailable
from provtrace.store.dgraph.cluster import Cluster
from provtrace.store.dgraph.predicates import STORE_KEY
from provtrace.store.dgraph.transaction import Transaction, nquads, patiently
from provtrace.store.protocol import DEADLINE_SECONDS

_FENCES = 256
_POLL_SECONDS = 0.02
_RENEWAL_SECONDS = 0.5
_LAPSE_SECONDS = 3


def add_fences(mutation: api.Mutation, store_node: str, exclusive: bool) -> None:
    for fence in range(_FENCES) if exclusive else [random.randrange(_FENCES)]:
        mutation.set.add(subject=store_node, predicate="pt.fence").object_value.int_val = fence


class Lease:
    """A value that its holder keeps changing. One that stays the same has lapsed, so no clocks need agree."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._gave_way = time.monotonic()

    def begin(self) -> tuple[Transaction, str]:
        """Begin a transaction, whoever holds the lease. Return it, and the store's node."""
        txn, row = self._read()
        return txn, row["uid"]

    def wait(self) -> tuple[Transaction, str]:
        """Likewise, once nobody holds it."""
        seen, changed = None, (began := time.monotonic())
        while (now := time.monotonic()) < began + DEADLINE_SECONDS:
            txn, row = self._read()
            if "lease" not in row:
                return txn, row["uid"]
            if row["lease"] != seen:
                seen, changed = row["lease"], now
            elif now > changed + _LAPSE_SECONDS:
                txn.commit(_release(row["uid"]))
            time.sleep(_POLL_SECONDS)
        raise StoreUnavailable("A removal or redaction is keeping the store busy. Try again.")

    @contextmanager
    def held(self) -> Iterator[None]:
        if time.monotonic() > self._gave_way + _RENEWAL_SECONDS:  # so that a series of these lets others in
            time.sleep(2 * _POLL_SECONDS)
            self._gave_way = time.monotonic()
        node, done = patiently(self._take), threading.Event()
        holder = threading.Thread(target=self._hold, args=(node, done), name="lease", daemon=True)
        holder.start()
        try:
            yield
        finally:
            done.set()
            holder.join(_LAPSE_SECONDS)

    def _read(self) -> tuple[Transaction, dict[str, str]]:
        if not (rows := (txn := self._cluster.begin()).select([STORE_KEY], "uid lease: pt.lease")):
            self._cluster.prepare()
            raise pydgraph.AbortedError  # it had been emptied, so begin again
        return txn, rows[0]

    def _take(self) -> str:
        txn, node = self.wait()
        txn.commit(_renewal(node))
        return node

    def _hold(self, node: str, done: threading.Event) -> None:
        while not done.wait(_RENEWAL_SECONDS):
            self._try(_renewal(node))
        self._try(_release(node))

    def _try(self, mutation: api.Mutation) -> None:
        """If this fails, the lease lapses."""
        with suppress(StoreUnavailable), self._cluster.translated_errors():
            self._cluster.begin().commit(mutation)


def _renewal(node: str) -> api.Mutation:
    return nquads(f'<{node}> <pt.lease> "{uuid4()}" .')


def _release(node: str) -> api.Mutation:
    return nquads(delete=f"<{node}> <pt.lease> * .")
