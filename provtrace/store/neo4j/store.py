"""The Neo4j engine. Each document is a node, with a label and some properties for use in Cypher.

Neo4j cannot index a list, so each search term is a node of its own, with one sortable property. Writers lock the
node that holds the format version and the next position, so they run one at a time.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import neo4j
from neo4j.exceptions import ClientError, DriverError, Neo4jError

from provtrace import turn
from provtrace.errors import ProvtraceError, StoreUnavailable, TransactionFailed, UsageError, root_cause
from provtrace.schema.edges import Labels
from provtrace.schema.identity import Uid
from provtrace.schema.terms import Span
from provtrace.store.protocol import (
    DEADLINE_SECONDS,
    FORMAT_VERSION,
    Change,
    Documents,
    Hit,
    check_format,
    closure,
)

logging.getLogger("neo4j").addHandler(logging.NullHandler())
logging.getLogger("neo4j").propagate = False  # it logs what it also raises for us to report

_SCHEMA = (
    "CREATE CONSTRAINT provtrace_store IF NOT EXISTS FOR (s:ProvtraceStore) REQUIRE s.name IS UNIQUE",
    "CREATE CONSTRAINT provtrace_uid IF NOT EXISTS FOR (n:Provtrace) REQUIRE n.uid IS UNIQUE",
    "CREATE INDEX provtrace_term IF NOT EXISTS FOR (t:ProvtraceTerm) ON t.entry",
    "CALL db.awaitIndexes()",
    f"MERGE (s:ProvtraceStore {{name: 'store'}}) ON CREATE SET s.format = {FORMAT_VERSION}, s.position = 0",
)
_GIVEN = "UNWIND $uids AS given MATCH (n:Provtrace {uid: given})"
_ENTRIES = "MATCH (t:ProvtraceTerm) WHERE t.entry > $low AND t.entry < $high"
_EACH_ONCE = "DISTINCT split(t.entry, '\\t')[1] AS hit"
_MAX_STARTS = 8  # Neo4j searches from each start apart, so many of them would cover the same ground


class _Caption(msgspec.Struct):
    """The fields of a document that are copied to properties of its node."""

    kind: str = msgspec.field(default="node", name="is")
    id: str | None = None
    scenario: str | None = None
    service: str | None = None
    status: str | None = None
    values: dict[str, tuple[Any, Any]] = {}


class Neo4jStore:
    """Connects on first use, so a service can start before its store does."""

    def __init__(self, address: str) -> None:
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
        self._database = url.path.strip("/") or "neo4j"
        self._prepared = False

    def update(self, uids: Collection[Uid], change: Callable[[Documents], Change]) -> None:
        lock = (
            "MATCH (s:ProvtraceStore {name: 'store'}) SET s.position = s.position + $count RETURN s.position"
        )
        lookup = f"{_GIVEN} RETURN collect([n.uid, n.position, n.document])"
        with (
            self._session(failure=TransactionFailed) as session,
            session.begin_transaction(timeout=DEADLINE_SECONDS) as txn,
        ):
            ((last,),) = txn.run(lock, count=len(uids)).values()
            ((found,),) = txn.run(lookup, uids=list(uids)).values()
            wanted = change({uid: document for uid, _, document in found})
            for query, rows in statements(
                wanted, {uid: position for uid, position, _ in found}, last - len(uids)
            ):
                txn.run(query, rows=rows).consume()

    def load(self, uids: Collection[Uid]) -> Documents:
        return dict(self._read(f"{_GIVEN} RETURN collect([n.uid, n.document])", uids=list(uids)))

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        query = f"{_GIVEN}{_arrow(labels, reverse)}(far) WITH n, collect(far.uid) AS ends RETURN collect([n.uid, ends])"
        return dict(self._read(query, uids=list(set(uids))))

    def reach(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> set[Uid]:
        if len(uids) <= _MAX_STARTS:
            query = f"{_GIVEN}{_arrow(labels, reverse, '*')}(far) WITH DISTINCT far RETURN collect(far.uid)"
            return set(self._read(query, uids=list(uids)))
        return closure(uids, lambda level: set().union(*self.edges(level, labels, reverse).values()))

    def find(self, span: Span, limit: int, after: int = 0) -> list[Hit]:
        order, bounds, start = "DESC" if limit < 0 else "", _bounds(span), f"{after:012x}~"
        if span.low == span.high:  # the index has these in order
            hits, bounds["low"] = (
                f"WITH t.entry AS hit ORDER BY hit {order} LIMIT $limit",
                f"{span.low}\t{start}",
            )
        else:
            hits = f"WITH {_EACH_ONCE} WHERE hit > $after WITH hit ORDER BY hit {order} LIMIT $limit"
        query = f"{_ENTRIES} {hits} RETURN collect(split(hit, '\\t')[-1])"
        found = self._read(query, **bounds, limit=abs(limit), after=start)
        return sorted(Hit(int(hit[:12], 16), hit[13:]) for hit in found)

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        query = "UNWIND $terms AS term MATCH (t:ProvtraceTerm) WHERE t.entry STARTS WITH term RETURN collect(t.entry)"
        found = defaultdict(list)
        for entry in self._read(query, terms=[f"{term}\t" for term in set(terms)]):
            term, _, hit = entry.partition("\t")
            found[term].append(hit[13:])
        return dict(found)

    def count(self, span: Span, limit: int | None = None) -> int:
        hits = "t" if span.low == span.high else _EACH_ONCE
        return int(
            self._read(
                f"{_ENTRIES} WITH {hits} LIMIT $limit RETURN count(*)",
                **_bounds(span),
                limit=limit or 2**31 - 1,
            )
        )

    def purge(self) -> None:
        """Do nothing: Neo4j reuses freed space and prunes its transaction logs by itself."""

    def close(self) -> None:
        self._driver.close()

    def cypher(self, query: str, parameters: dict[str, Any]) -> tuple[list[str], list[Any]]:
        """Run a user's query in a read-only session. Return the names of the columns, and the rows."""
        with self._session(neo4j.READ_ACCESS) as session, session.begin_transaction() as txn:
            try:
                result = txn.run(query, parameters)
                rows = [list(record.data().values()) for record in result]
            except ClientError as error:
                raise ProvtraceError(f"Cypher: {error.message}") from error
            txn.rollback()
            return list(result.keys()), msgspec.to_builtins(rows, enc_hook=str)

    def _read(self, query: str, **parameters: object) -> Any:
        """Run a query on the leader, which has every commit. It returns one value, since rows are slow."""
        with self._session() as session:
            timed = neo4j.Query(query, timeout=turn.at_most(DEADLINE_SECONDS))
            return session.run(timed, parameters).values()[0][0]

    def _prepare(self, session: neo4j.Session) -> None:
        versions = session.run("MATCH (s:ProvtraceStore) RETURN s.format").value()
        check_format(max(versions, default=0), self._server)
        for statement in () if versions else _SCHEMA:
            session.execute_write(lambda txn, query: txn.run(query).consume(), statement)
        self._prepared = True

    @contextmanager
    def _session(
        self, mode: str = neo4j.WRITE_ACCESS, failure: type[StoreUnavailable] = StoreUnavailable
    ) -> Iterator[neo4j.Session]:
        """Prepare the store if need be, and translate the driver's errors."""
        try:
            if not self._prepared:
                with self._driver.session(database=self._database) as session:
                    self._prepare(session)
            with self._driver.session(database=self._database, default_access_mode=mode) as session:
                yield session
        except (DriverError, Neo4jError, OSError) as error:
            self._prepared = False
            cause = error.message if isinstance(error, Neo4jError) else root_cause(error)
            raise failure(f"Cannot use Neo4j at {self._server}: {cause!s:.300}.") from error


def statements(change: Change, positions: dict[Uid, int], last: int) -> Iterator[tuple[str, list[Any]]]:
    """Yield the Cypher statements for a change, each with its `$rows`. New documents get positions after `last`."""
    batches: dict[str, list[Any]] = defaultdict(list)
    new = count(last + 1)
    for uid, document in change.put.items():
        caption = _Caption()
        with suppress(ValueError):
            caption = msgspec.json.decode(document, type=_Caption)
        shown = {key: getattr(caption, key) for key in ("id", "scenario", "service", "status")}
        shown |= {
            key: caption.values[key][1]
            for key in ("name", "type", "uri", "checksum")
            if key in caption.values
        }
        verb = (
            "MATCH (n:Provtrace {uid: row.uid})"
            if uid in positions
            else f"CREATE (n:Provtrace:{caption.kind.title()})"
        )
        position = positions.setdefault(uid, next(new))
        properties = {key: value for key, value in shown.items() if value is not None}
        batches[f"{verb} SET n = row"].append(
            {"uid": uid, "position": position, "document": document, **properties}
        )
    # A new node's edges and terms cannot exist yet, so they get CREATE, which is quicker than MERGE.
    for source, label, target in dict.fromkeys(change.link):
        verb = "CREATE" if max(positions[source], positions[target]) > last else "MERGE"
        ends = "MATCH (a:Provtrace {uid: row[0]}), (b:Provtrace {uid: row[1]})"
        batches[f"{ends} {verb} (a){_arrow((label,), False)}(b)"].append([source, target])
    for uid, terms in change.unindex.items():
        batches["MATCH (t:ProvtraceTerm {entry: row}) DELETE t"] += _entries(terms, positions[uid], uid)
    for uid, terms in change.index.items():
        verb = "CREATE" if positions[uid] > last else "MERGE"
        batches[f"{verb} (:ProvtraceTerm {{entry: row}})"] += _entries(terms, positions[uid], uid)
    if change.remove:
        batches["MATCH (n:Provtrace {uid: row}) DETACH DELETE n"] = change.remove
    return ((f"UNWIND $rows AS row {query}", rows) for query, rows in batches.items() if rows)


def _entries(terms: Collection[str], position: int, uid: Uid) -> list[str]:
    """The index entries for a document's terms: the term, a tab, the position in hex, and the uid."""
    hit = f"\t{position:012x} {uid}"
    return [term + hit for term in set(terms)]


@cache
def _arrow(labels: Labels, reverse: bool, repeat: str = "") -> str:
    types = "|".join(re.sub("(?=[A-Z])", "_", label).upper() for label in labels)
    return f"<-[:{types}{repeat}]-" if reverse else f"-[:{types}{repeat}]->"


def _bounds(span: Span) -> dict[str, str]:
    """The range of entries for a span. A tab sorts before any character of a term."""
    return {"low": f"{span.low}\t", "high": f"{span.high}\t~"}
