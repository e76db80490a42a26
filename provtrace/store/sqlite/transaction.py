"""Writes one change to an SQLite store. Each statement writes many rows, since each gives up the GIL."""

import sqlite3
from collections.abc import Collection, Iterable
from itertools import chain, count
from typing import Any

import msgspec

from provtrace.schema.edges import Edge, Label
from provtrace.schema.identity import Uid
from provtrace.schema.times import Time
from provtrace.store.protocol import Change, Documents
from provtrace.store.sqlite import uid_index
from provtrace.store.sqlite.compression import compress
from provtrace.store.sqlite.tables import NUMBERS, TIMED, as_json, listed
from provtrace.store.sqlite.uid_index import GIVEN, given
from provtrace.store.sqlite.view import unpacked

_ROWS_PER_STATEMENT = 1024

# Conflict clauses spare each statement its own journal. A failure undoes the whole transaction anyway.
_BOTH_WAYS = f"""
    SELECT near, label, CASE WHEN label IN {listed(TIMED)} THEN (SELECT time FROM nodes WHERE key = far) ELSE 0 END, far
    FROM (
        SELECT CASE way.column1 WHEN 1 THEN edge.column1 ELSE edge.column3 END AS near,
            way.column1 * edge.column2 AS label,
            CASE way.column1 WHEN 1 THEN edge.column3 ELSE edge.column1 END AS far
        FROM (VALUES {{}}) AS edge CROSS JOIN (VALUES (1), (-1)) AS way
    )"""
_WAYS_BACK = f"""
    SELECT far, -label, CASE WHEN -label IN {listed(TIMED)} THEN nodes.time ELSE 0 END, near
    FROM json_each(?) AS given CROSS JOIN nodes ON nodes.key = given.value CROSS JOIN edges ON near = nodes.key"""
_EDGE = "(near, label, time, far)"


class Transaction:
    def __init__(self, db: sqlite3.Connection, uids: Collection[Uid]) -> None:
        self._db = db
        columns = ", ".join(
            f"json_group_object(uid, {each})" for each in ("nodes.key", "time", "hex(document)")
        )
        keys, times, frames = self._row(f"SELECT {columns} FROM {GIVEN}", given(uids))
        self._keys: dict[Uid, int] = keys
        self._times: dict[Uid, Time] = times
        self.stored: Documents = unpacked(frames)

    def apply(self, change: Change) -> None:
        if change.unlink:
            self._find_ends(change.unlink)
            known = [edge for edge in change.unlink if edge[0] in self._keys and edge[2] in self._keys]
            self._for_rows(f"DELETE FROM edges WHERE {_EDGE} IN ({_BOTH_WAYS})", 3, self._numbered(known))
        self._remove(change.remove)
        self._put(change)
        self._index(change)
        edges = [edge for row in change.put.values() for edge in row.edges]
        try:
            links = self._numbered(edges)
        except KeyError:
            self._find_ends(edges)
            links = self._numbered(edges)
        self._for_rows(f"INSERT OR IGNORE INTO edges {_BOTH_WAYS}", 3, links)

    def _remove(self, uids: list[Uid]) -> None:
        if uids:
            keys = [as_json([self._keys[uid] for uid in uids])]
            self._db.execute(f"DELETE FROM edges WHERE {_EDGE} IN ({_WAYS_BACK})", keys)
            self._db.execute("DELETE FROM edges WHERE near IN (SELECT value FROM json_each(?))", keys)
            uid_index.remove(self._db, uids)
            self._db.execute("DELETE FROM nodes WHERE key IN (SELECT value FROM json_each(?))", keys)

    def _put(self, change: Change) -> None:
        keys, rows = self._keys, change.put
        if new := [uid for uid in rows if uid not in keys]:
            last = self._allot("node", len(new))
            keys.update(zip(new, count(last + 1)))
            uid_index.add(self._db, new, last)
        moved = [
            (keys[uid], rows[uid].time, old) for uid, old in self._times.items() if self._moves(change, uid)
        ]
        self._db.executemany(
            f"""UPDATE edges SET time = ?2 WHERE {_EDGE} IN
            (SELECT far, -label, ?3, near FROM edges WHERE near = ?1 AND label IN {listed(-n for n in TIMED)})""",
            moved,
        )
        frames = compress({uid: row.document for uid, row in rows.items()})
        values = (
            (keys[uid], uid, row.time, frame) for (uid, row), frame in zip(rows.items(), frames, strict=True)
        )
        self._for_rows("REPLACE INTO nodes VALUES {}", 4, [*chain.from_iterable(values)])

    def _index(self, change: Change) -> None:
        """A posting has its node's time, so if that has changed, all of the node's are replaced."""
        ids = self._term_ids(chain(*(row.terms for row in change.put.values()), *change.old_terms.values()))
        added, dropped = list[int](), list[int]()
        for uid, row in change.put.items():
            if uid not in change.old_terms:
                added += _postings(row.terms, ids, row.time, self._keys[uid])
        for uid, terms in change.old_terms.items():
            key, now = self._keys[uid], change.put.get(uid)
            old = _as_rows(_postings(terms, ids, self._times[uid], key))
            new = _as_rows(_postings(now.terms, ids, now.time, key) if now else [])
            added += chain.from_iterable(new - old)
            dropped += chain.from_iterable(old - new)
        self._for_rows("INSERT OR IGNORE INTO postings VALUES {}", 3, added)
        self._for_rows(
            "DELETE FROM postings WHERE (term, time, node) IN (SELECT * FROM (VALUES {}))", 3, dropped
        )
        if dropped:
            self._db.execute(
                """DELETE FROM terms WHERE text IN (SELECT value FROM json_each(?))
                AND NOT EXISTS (SELECT 1 FROM postings WHERE term = id)""",
                [as_json([*set().union(*change.old_terms.values())])],
            )

    def _term_ids(self, terms: Iterable[str]) -> dict[str, int]:
        wanted = list(dict.fromkeys(terms))
        query = "SELECT json_group_object(text, terms.id) FROM json_each(?) CROSS JOIN terms ON text = value"
        ids: dict[str, int] = self._row(query, as_json(wanted))[0]
        if missing := [term for term in wanted if term not in ids]:
            new = dict(zip(missing, count(self._allot("term", len(missing)) + 1)))
            self._db.execute("INSERT OR FAIL INTO terms SELECT key, value FROM json_each(?)", [as_json(new)])
            ids |= new
        return ids

    def _moves(self, change: Change, uid: Uid) -> bool:
        return uid in change.put and change.put[uid].time != self._times[uid]

    def _numbered(self, edges: Iterable[Edge]) -> list[int]:
        keys, numbers, left_out = self._keys, list[int](), Label.DERIVED_FROM
        for source, label, target in edges:
            if label != left_out:
                numbers += keys[source], NUMBERS[label], keys[target]
        return numbers

    def _find_ends(self, edges: Iterable[Edge]) -> None:
        ends = {end for source, _, target in edges for end in (source, target)} - self._keys.keys()
        self._keys |= self._row(f"SELECT json_group_object(uid, nodes.key) FROM {GIVEN}", given(ends))[0]

    def _allot(self, counter: str, how_many: int) -> int:
        """Reserve the integers that follow the one returned."""
        last: int = self._db.execute(f"SELECT {counter} FROM last_used").fetchone()[0]
        self._db.execute(f"UPDATE last_used SET {counter} = ?", [last + how_many])
        return last

    def _row(self, query: str, parameter: str) -> list[Any]:
        return [*map(msgspec.json.decode, self._db.execute(query, [parameter]).fetchone())]

    def _for_rows(self, statement: str, width: int, values: list[Any]) -> None:
        """Run a statement whose `{}` stands for rows, with as many of them at a time as it can take."""
        marks, done = f"({','.join('?' * width)})", 0
        most = min(_ROWS_PER_STATEMENT, self._db.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width)
        while left := len(values) // width - done:
            # Powers of two keep the number of different statements, and so their cache, small.
            size = 1 << min(left, most).bit_length() - 1
            self._db.execute(
                statement.format(",".join([marks] * size)), values[width * done : width * (done + size)]
            )
            done += size


def _postings(terms: list[str], ids: dict[str, int], time: Time, key: int) -> list[int]:
    """A node's rows in `postings`, one after the other."""
    values = [-ids[terms[0]], 0, key] if terms else []
    for term in terms:
        values += ids[term], time, key
    return values


def _as_rows(postings: list[int]) -> set[tuple[int, int, int]]:
    return set(zip(postings[::3], postings[1::3], postings[2::3], strict=True))
