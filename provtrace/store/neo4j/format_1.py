"""Moves a Neo4j store from format 1, whose nodes have the labels `Provtrace` and `ProvtraceTerm`."""

from collections.abc import Iterator
from typing import Any

from provtrace.store.neo4j.database import FIRST_VALUES, Database, alter, ask, commit
from provtrace.store.neo4j.layout import ID_INDEXES, SCHEMA, STORE
from provtrace.store.protocol import CLEARING, COPYING, FORMAT_VERSION, Migration, Store

_PAGE = 1000
# A program of format 1 that is still running locks this node by its name, so it can write no more.
_MARK = f"""MATCH (s:ProvtraceStore {{name: 'store'}}) SET s.locked = true REMOVE s.locked
    WITH s WHERE s.name = 'store' SET s.name = 'graph', s.migration = '{COPYING}', {FIRST_VALUES}"""
_POSITIONS = "CREATE INDEX provtrace_old_position IF NOT EXISTS FOR (n:Provtrace) ON n.position"
# The edges go first, since one node may have more than fit in a transaction.
_DELETIONS = ("MATCH (:Provtrace)-[old]->()", "MATCH (old:Provtrace)", "MATCH (old:ProvtraceTerm)")
_DROPS = (
    "DROP CONSTRAINT provtrace_uid IF EXISTS",
    "DROP INDEX provtrace_term IF EXISTS",
    "DROP INDEX provtrace_old_position IF EXISTS",
)


def begin_migration(database: Database, target: Store) -> Migration | None:
    with database.unprepared_session() as session:
        if not (stamp := database.stamp(session)).is_outdated:
            return None
        if stamp.version < FORMAT_VERSION:
            alter(session, (*SCHEMA, _POSITIONS))
            commit(session, _MARK)
    return _Migration(database, target, is_copied=stamp.migration == CLEARING)


class _Migration:
    def __init__(self, database: Database, target: Store, is_copied: bool) -> None:
        self._database, self.target, self._is_copied = database, target, is_copied

    def documents(self) -> Iterator[str]:
        query = f"""MATCH (n:Provtrace) WHERE n.position > $after
            WITH n ORDER BY n.position LIMIT {_PAGE} RETURN collect(n.document), max(n.position)"""
        after = -1
        while not self._is_copied and after is not None:
            documents, after = self._row(query, after=after)
            yield from documents

    def count(self) -> int:
        return 0 if self._is_copied else int(self._row("MATCH (n:Provtrace) RETURN count(n)")[0])

    def finish(self) -> None:
        with self._database.unprepared_session() as session:
            commit(session, f"MATCH {STORE} SET s.migration = '{CLEARING}'")
            self._is_copied = True
            for match in _DELETIONS:
                session.run(f"{match} CALL {{ WITH old DELETE old }} IN TRANSACTIONS OF 5000 ROWS").consume()
            # The old nodes had the labels that these indexes are on, and perhaps ids too long for them.
            alter(session, (*_DROPS, *ID_INDEXES))
            commit(session, f"MATCH {STORE} REMOVE s.migration")

    def _row(self, query: str, **parameters: object) -> list[Any]:
        with self._database.unprepared_session() as session:
            return ask(session, query, parameters)[0]
