"""The SQLite engine.

Python's driver releases the GIL at every row, and must then wait for it among the other threads. So each
statement here writes many rows, and each query returns a single row of JSON.
"""

import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count, filterfalse
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec

from provtrace import turn
from provtrace.chunks import chunks
from provtrace.disk import make_database_file
from provtrace.errors import ProvtraceError, StoreUnavailable, Unstorable
from provtrace.schema.edges import Labels
from provtrace.schema.identity import Uid
from provtrace.schema.terms import Span
from provtrace.store.protocol import FORMAT_VERSION, Change, Documents, Hit, Terms, check_format
from provtrace.store.sqlite import uid_index
from provtrace.store.sqlite.host import claim_for_this_host
from provtrace.store.sqlite.uid_index import GIVEN, given

_APPLICATION_ID = int.from_bytes(b"prov")
_BUSY_SECONDS = 30
_ROWS_PER_STATEMENT = 1024
_DOCUMENTS_PER_QUERY = 5000
_STEPS_BETWEEN_CHECKS = 50_000

# Edges and terms refer to nodes by sequential keys, so new entries go to the end of their indexes.
_SCHEMA = (
    "CREATE TABLE nodes (key INTEGER PRIMARY KEY, uid TEXT NOT NULL, document TEXT NOT NULL)",
    uid_index.SCHEMA,
    "CREATE TABLE edges (source INTEGER, label TEXT, target INTEGER,"
    " PRIMARY KEY (source, label, target)) WITHOUT ROWID",
    "CREATE INDEX edges_reversed ON edges (target, label, source)",
    "CREATE TABLE terms (term TEXT, key INTEGER, PRIMARY KEY (term, key)) WITHOUT ROWID",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle_readers: list[sqlite3.Connection] = []
        self._write_lock = threading.Lock()
        with self._translated_errors():
            make_database_file(path)  # SQLite gives its side files the same mode
            claim_for_this_host(path)
            self._writer = self._connect()
            try:
                self._prepare()
            except BaseException:
                self._writer.close()
                raise

    def update(self, uids: Collection[Uid], change: Callable[[Documents], Change]) -> None:
        lookup = f"SELECT json_group_object(uid, nodes.key), json_group_object(uid, document) FROM {GIVEN}"
        with self._translated_errors(), self._transaction() as db:
            keys, documents = map(msgspec.json.decode, db.execute(lookup, [given(uids)]).fetchone())
            self._apply(change(documents), keys)

    def load(self, uids: Collection[Uid]) -> Documents:
        documents: Documents = {}
        for some in chunks(list(uids), _DOCUMENTS_PER_QUERY):
            documents |= self._read(f"SELECT json_group_object(uid, document) FROM {GIVEN}", given(some))
        return documents

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        join, far = _hop("nodes.key", labels, reverse)
        query = f"""
            SELECT json_group_array(json_array(nodes.uid, far.uid))
            FROM {GIVEN} {join} CROSS JOIN nodes AS far ON far.key = {far}"""
        return _grouped(self._read(query, given(uids)))

    def reach(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> set[Uid]:
        # One seek for all of a node's edges is quicker than one for each label. The `+` tells the planner so.
        first, far = _hop("nodes.key", labels, reverse)
        further, _ = _hop("reached.key", labels, reverse, label="+edges.label")
        query = f"""
            WITH RECURSIVE reached (key) AS (
                SELECT {far} FROM {GIVEN} {first} UNION SELECT {far} FROM reached {further}
            ) SELECT json_group_array(uid) FROM reached CROSS JOIN nodes USING (key)"""
        return set(self._read(query, given(uids)))

    def find(self, span: Span, limit: int, after: int = 0) -> list[Hit]:
        query = f"""
            SELECT json_group_array(json_array(key, uid)) FROM (
                SELECT DISTINCT key FROM terms WHERE {_within(span)} AND key > ?3
                ORDER BY key {"DESC" if limit < 0 else ""} LIMIT ?4
            ) CROSS JOIN nodes USING (key)"""
        return sorted(Hit(*row) for row in self._read(query, *span, after, abs(limit)))

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        query = """
            SELECT json_group_array(json_array(term, uid)) FROM json_each(?) AS given
            CROSS JOIN terms ON term = given.value CROSS JOIN nodes ON nodes.key = terms.key"""
        return _grouped(self._read(query, msgspec.json.encode(list(terms)).decode()))

    def count(self, span: Span, limit: int | None = None) -> int:
        query = f"SELECT json_quote(count(*)) FROM (SELECT DISTINCT key FROM terms WHERE {_within(span)} LIMIT ?3)"
        return int(self._read(query, *span, limit or -1))

    def purge(self) -> None:
        with self._translated_errors(), self._write_lock:
            self._writer.execute("VACUUM")
            if self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreUnavailable(f"A long query keeps old pages in {self.path}-wal. Try again.")

    def close(self) -> None:
        with self._write_lock:
            for connection in (*self._idle_readers, self._writer):
                connection.close()

    def _apply(self, change: Change, keys: dict[Uid, int]) -> None:
        # Conflict clauses spare each statement its own journal. A failure undoes the whole transaction anyway.
        db, key_of = self._writer, keys.__getitem__
        (last,) = db.execute("SELECT coalesce(max(key), 0) FROM nodes").fetchone()
        new = list(filterfalse(keys.__contains__, change.put))
        keys.update(zip(new, count(last + 1)))
        uid_index.add(db, new, last)
        self._insert("REPLACE INTO nodes", [*map(key_of, change.put)], change.put, change.put.values())
        sources, labels, targets = (map(itemgetter(place), change.link) for place in range(3))
        self._insert(
            "INSERT OR IGNORE INTO edges", [*map(key_of, sources)], map(str, labels), map(key_of, targets)
        )
        db.executemany(
            "DELETE FROM terms WHERE key = ? AND term = ?", zip(*_columns(change.unindex, keys), strict=True)
        )
        self._insert("INSERT OR IGNORE INTO terms (key, term)", *_columns(change.index, keys))
        uid_index.remove(db, change.remove)
        removed = [(keys[uid],) for uid in change.remove]
        db.executemany("DELETE FROM edges WHERE source = ?1 OR target = ?1", removed)
        db.executemany("DELETE FROM nodes WHERE key = ?", removed)

    def _insert(self, insert: str, first: list[int], *other_columns: Iterable[object]) -> None:
        """Insert rows that are given as columns, many to a statement."""
        width = 1 + len(other_columns)
        values: list[object] = [None] * (width * len(first))
        for place, column in enumerate((first, *other_columns)):
            values[place::width] = column
        marks, done = f"({','.join('?' * width)})", 0
        most = min(_ROWS_PER_STATEMENT, self._writer.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width)
        while left := len(first) - done:
            # Powers of two keep the number of different statements, and so their cache, small.
            size = 1 << min(left, most).bit_length() - 1
            statement = f"{insert} VALUES {','.join([marks] * size)}"
            self._writer.execute(statement, values[width * done : width * (done + size)])
            done += size

    def _prepare(self) -> None:
        db = self._writer
        if self._is_empty():
            db.execute("PRAGMA page_size = 8192")
            self._use_write_ahead_log()
            with self._transaction():
                for statement in _SCHEMA if self._is_empty() else ():  # unless another process was first
                    db.execute(statement)
        if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise ProvtraceError(f"{self.path} is another program's database. Choose another path.")
        check_format(db.execute("PRAGMA user_version").fetchone()[0], self.path)
        db.execute("PRAGMA synchronous = FULL")  # an acknowledged message must survive a power cut
        db.execute("PRAGMA cache_size = -49152")
        db.execute("PRAGMA wal_autocheckpoint = 2048")

    def _is_empty(self) -> bool:
        return self._writer.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    def _use_write_ahead_log(self) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._writer.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:  # this statement does not wait for locks by itself
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._write_lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    def _read(self, query: str, *parameters: object) -> Any:
        """Run a query on a pooled connection, and decode its one JSON value."""
        with self._translated_errors():
            try:
                reader = self._idle_readers.pop()
            except IndexError:
                reader = self._connect()
            try:
                reader.set_progress_handler(turn.check if turn.current() else None, _STEPS_BETWEEN_CHECKS)
                return msgspec.json.decode(reader.execute(query, parameters).fetchall()[0][0])
            finally:
                self._idle_readers.append(reader)

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DataError as error:
            raise Unstorable(f"SQLite refuses it: {error}") from error
        except (sqlite3.DatabaseError, OSError) as error:
            raise StoreUnavailable(f"Cannot use the store {self.path}: {error}.") from error


def _hop(key: str, labels: Labels, reverse: bool, label: str = "edges.label") -> tuple[str, str]:
    """Return the SQL join that follows edges from a key, and the column that has their other end."""
    near, far = ("target", "source") if reverse else ("source", "target")
    names = ",".join(f"'{name}'" for name in labels)
    return f"CROSS JOIN edges ON edges.{near} = {key} AND {label} IN ({names})", f"edges.{far}"


def _within(span: Span) -> str:
    # Under a single term keys are already in order, but the planner sees that only for `=`.
    return "term = ?2" if span.low == span.high else "term BETWEEN ?1 AND ?2"


def _columns(terms: Terms, keys: dict[Uid, int]) -> tuple[list[int], Iterable[str]]:
    return [keys[uid] for uid, its in terms.items() for _ in its], chain.from_iterable(terms.values())


def _grouped(pairs: list[list[str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)
