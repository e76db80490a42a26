"""A Neo4j database as a store's home: sets it up on first use, checks its format, and translates errors."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import neo4j
from neo4j.exceptions import DriverError, Neo4jError

from provtrace import turn
from provtrace.errors import OutdatedStore, StoreUnavailable, UsageError, root_cause
from provtrace.store.neo4j.layout import ID_INDEXES, SCHEMA, STORE
from provtrace.store.protocol import DEADLINE_SECONDS, FORMAT_VERSION, Stamp, check_format

logging.getLogger("neo4j").addHandler(logging.NullHandler())
logging.getLogger("neo4j").propagate = False  # it logs what it also raises for us to report

FIRST_VALUES = f"s.format = {FORMAT_VERSION}, s.position = 0, s.removals = 0"


class Database:
    """Connects on first use, so a service can start before its store does."""

    def __init__(self, address: str, migrating: bool) -> None:
        try:
            url = urlsplit(address)
            _ = url.port  # raises unless it is a number
            self._server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
            login = (unquote(url.username), unquote(url.password or "")) if url.username else None
            self._driver = neo4j.GraphDatabase.driver(
                self._server, auth=login, telemetry_disabled=True, notifications_min_severity="OFF"
            )
        except (ValueError, DriverError):
            raise UsageError("A Neo4j store is given as neo4j://USER:PASSWORD@HOST:7687/DATABASE.") from None
        self._name = url.path.strip("/") or "neo4j"
        self._is_migrating, self._is_prepared = migrating, False

    @contextmanager
    def session(
        self, failure: type[StoreUnavailable] = StoreUnavailable, **options: Any
    ) -> Iterator[neo4j.Session]:
        """Prepare the store if need be, and translate the driver's errors."""
        if not self._is_prepared:
            with self.unprepared_session(failure) as session:
                self._prepare(session)
        with self.unprepared_session(failure, **options) as session:
            yield session

    @contextmanager
    def unprepared_session(
        self, failure: type[StoreUnavailable] = StoreUnavailable, **options: Any
    ) -> Iterator[neo4j.Session]:
        """Unless the options say otherwise, it is with the leader, which has every commit."""
        try:
            with self._driver.session(database=self._name, **options) as session:
                yield session
        except (DriverError, Neo4jError, OSError) as error:
            self._is_prepared = False
            cause = error.message if isinstance(error, Neo4jError) else root_cause(error)
            raise failure(f"Cannot use Neo4j at {self._server}: {cause!s:.300}.") from error

    def store_node(self, rows: list[list[Any]]) -> list[Any]:
        """The one row of a query that matches the store's node."""
        if not rows:
            self._is_prepared = False
            raise StoreUnavailable(f"The store {self._server} has been emptied. Try again.")
        return rows[0]

    def stamp(self, session: neo4j.Session) -> Stamp:
        """Read the stamp, and refuse a newer format."""
        rows = session.run("MATCH (s:ProvtraceStore) RETURN s.format, s.migration ORDER BY s.format").values()
        stamp = Stamp(*rows[-1]) if rows else Stamp(0, None)
        check_format(stamp.version, self._server)
        return stamp

    def close(self) -> None:
        self._driver.close()

    def _prepare(self, session: neo4j.Session) -> None:
        stamp = self.stamp(session)
        if stamp.is_outdated and not self._is_migrating:
            raise OutdatedStore(self._server)
        if not stamp.version:
            alter(session, (*SCHEMA, *ID_INDEXES))
            commit(session, f"MERGE {STORE} ON CREATE SET {FIRST_VALUES}")
        self._is_prepared = True


def ask(session: neo4j.Session, query: str, parameters: dict[str, Any]) -> list[list[Any]]:
    return session.run(neo4j.Query(query, timeout=turn.at_most(DEADLINE_SECONDS)), parameters).values()


def commit(session: neo4j.Session, statement: str) -> list[list[Any]]:
    """Run a statement in a transaction of its own, and again after a deadlock."""
    return session.execute_write(lambda txn: txn.run(statement).values())


def alter(session: neo4j.Session, statements: Iterable[str]) -> None:
    for statement in (*statements, "CALL db.awaitIndexes(86400)"):
        commit(session, statement)
