"""The Dgraph engine. Each document is a Dgraph node, and each edge label a predicate."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from provtrace.errors import TransactionFailed
from provtrace.schema.identity import Uid
from provtrace.store.dgraph.cluster import Cluster
from provtrace.store.dgraph.exclusion import Lease, add_fences
from provtrace.store.dgraph.format_1 import begin_migration
from provtrace.store.dgraph.snapshot import Snapshot
from provtrace.store.dgraph.transaction import Transaction, patiently
from provtrace.store.dgraph.view import DgraphView
from provtrace.store.dgraph.writing import look_up, mutation_for
from provtrace.store.protocol import Change, Documents, Migration, View


class DgraphStore(DgraphView):
    def __init__(self, address: str, migrating: bool = False) -> None:
        super().__init__(self._reader)
        self._address, self._cluster = address, Cluster(address, migrating)
        self._lease = Lease(self._cluster)
        self._target: DgraphStore | None = None

    def update(
        self, uids: Collection[Uid], change: Callable[[Documents], Change], exclusive: bool = False
    ) -> None:
        def attempt(txn: Transaction, store_node: str) -> None:
            stored = look_up(txn, uids)
            mutation = mutation_for(txn, change({uid: each.document for uid, each in stored.items()}), stored)
            if exclusive or mutation.set or getattr(mutation, "del"):
                add_fences(mutation, store_node, exclusive)
                txn.commit(mutation)

        with self._cluster.session(TransactionFailed):
            if exclusive:
                with self._lease.held():
                    patiently(lambda: attempt(*self._lease.begin()))
            else:
                patiently(lambda: attempt(*self._lease.wait()))

    @contextmanager
    def snapshot(self) -> Iterator[View]:
        snapshot = Snapshot(self._cluster)
        yield snapshot
        snapshot.check()

    def migration(self) -> Migration | None:
        self._target = self._target or DgraphStore(self._address, migrating=True)
        return begin_migration(self._cluster, self._target)

    def purge(self) -> None:
        """Do nothing: Dgraph drops old versions when it compacts, and cannot be told to do so now."""

    def close(self) -> None:
        self._cluster.close()
        if self._target:
            self._target.close()

    @contextmanager
    def _reader(self) -> Iterator[Transaction]:
        with self._cluster.session():
            yield self._cluster.begin(read_only=True)
