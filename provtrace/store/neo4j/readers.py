"""Runs a view's queries, on the latest state or on a snapshot.

Neo4j has no snapshots, but writers take turns and number what they add. So a snapshot is a bound on those
positions. That cannot bring back what is removed, so it fails if an exclusive update has committed since.
"""

from typing import Any

import neo4j

from provtrace.errors import StoreUnavailable
from provtrace.store.neo4j.database import Database, ask
from provtrace.store.neo4j.layout import POSITION_DIGITS, STORE, position_text


class Reader:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.bound = 16**POSITION_DIGITS - 1

    def ask(self, query: str, **parameters: object) -> Any:
        """The `answer` of a query that has one row."""
        with self._database.session() as session:
            return self._database.store_node(ask(session, query, self._with_bound(parameters)))[0]

    def _with_bound(self, parameters: dict[str, object]) -> dict[str, object]:
        return parameters | {"bound": self.bound, "bound_text": position_text(self.bound)}


class Snapshot(Reader):
    """A commit's parts become visible one by one. After a bookmark, a query waits until all of them are."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._removals: int | None = None
        self._first: neo4j.Bookmarks | None = None
        self._latest: neo4j.Bookmarks | None = None

    def ask(self, query: str, **parameters: object) -> Any:
        if self._removals is None:
            self.bound, self._removals = self._row(f"MATCH {STORE} RETURN s.position, s.removals", {}, None)
            self._first = self._latest
        checked = f"CALL {{ {query} }} MATCH {STORE} RETURN answer, s.removals"
        answer, removals = self._row(checked, self._with_bound(parameters), self._first)
        self._compare(removals)
        return answer

    def check(self) -> None:
        """Make sure that the last query did not meet the first parts of a removal."""
        if self._removals is not None:
            self._compare(*self._row(f"MATCH {STORE} RETURN s.removals", {}, self._latest))

    def _compare(self, removals: int) -> None:
        if removals != self._removals:
            raise StoreUnavailable(
                "Something was removed or redacted while the store was being read. Try again."
            )

    def _row(self, query: str, parameters: dict[str, object], after: neo4j.Bookmarks | None) -> list[Any]:
        with self._database.session(bookmarks=after) as session:
            rows = ask(session, query, parameters)
            self._latest = session.last_bookmarks()
        return self._database.store_node(rows)
