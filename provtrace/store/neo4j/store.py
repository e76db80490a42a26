"""The Neo4j engine."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import neo4j
from neo4j.exceptions import ClientError

from provtrace.errors import ProvtraceError, TransactionFailed
from provtrace.schema.identity import Uid
from provtrace.store.neo4j.database import Database
from provtrace.store.neo4j.format_1 import begin_migration
from provtrace.store.neo4j.readers import Reader, Snapshot
from provtrace.store.neo4j.transaction import LOCK, Transaction
from provtrace.store.neo4j.view import Neo4jView
from provtrace.store.protocol import DEADLINE_SECONDS, Change, Documents, Migration, View


class Neo4jStore(Neo4jView):
    def __init__(self, address: str, migrating: bool = False) -> None:
        self._address, self._database = address, Database(address, migrating)
        self._target: Neo4jStore | None = None
        super().__init__(Reader(self._database))

    def update(
        self, uids: Collection[Uid], change: Callable[[Documents], Change], exclusive: bool = False
    ) -> None:
        """Writers take turns, so every update is exclusive. One that asks to be also ends the open snapshots."""
        with (
            self._database.session(TransactionFailed) as session,
            session.begin_transaction(timeout=DEADLINE_SECONDS) as txn,
        ):
            locked = txn.run(LOCK, count=len(uids) + 1, exclusive=exclusive).values()
            (position,) = self._database.store_node(locked)
            transaction = Transaction(txn, uids, position)
            transaction.apply(change(transaction.stored))

    @contextmanager
    def snapshot(self) -> Iterator[View]:
        snapshot = Snapshot(self._database)
        yield Neo4jView(snapshot)
        snapshot.check()

    def migration(self) -> Migration | None:
        self._target = self._target or Neo4jStore(self._address, migrating=True)
        return begin_migration(self._database, self._target)

    def purge(self) -> None:
        """Do nothing: Neo4j reuses freed space and prunes its transaction logs by itself."""

    def close(self) -> None:
        self._database.close()
        if self._target:
            self._target.close()

    def cypher(self, query: str, parameters: dict[str, Any]) -> tuple[list[str], list[Any]]:
        """Run a user's query in a read-only session. Return the names of the columns, and the rows."""
        with (
            self._database.session(default_access_mode=neo4j.READ_ACCESS) as session,
            session.begin_transaction() as txn,
        ):
            try:
                result = txn.run(query, parameters)
                rows = [list(record.data().values()) for record in result]
            except ClientError as error:
                raise ProvtraceError(f"Cypher: {error.message}") from error
            txn.rollback()
            return list(result.keys()), msgspec.to_builtins(rows, enc_hook=str)
