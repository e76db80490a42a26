"""Reads an SQLite store.

Python's driver releases the GIL at every row, and must then wait for it among the other threads. So each query
returns a single row of JSON.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any

import msgspec

from provtrace import turn
from provtrace.chunks import chunks
from provtrace.schema.edges import Labels
from provtrace.schema.identity import Uid
from provtrace.schema.terms import Span
from provtrace.store.protocol import ALL, Documents, Ends, Hit, Index, Order
from provtrace.store.sqlite.compression import decompress
from provtrace.store.sqlite.tables import TIMED, as_json, listed, number
from provtrace.store.sqlite.uid_index import GIVEN, given

_DOCUMENTS_PER_QUERY = 5000
_STEPS_BETWEEN_CHECKS = 50_000
_FAR = 2**63 - 1
_KIND_LENGTH = 3


class SqliteView:
    def __init__(self, borrow: Callable[[], AbstractContextManager[sqlite3.Connection]]) -> None:
        self._borrow = borrow

    def load(self, uids: Collection[Uid]) -> Documents:
        documents: Documents = {}
        for some in chunks(list(uids), _DOCUMENTS_PER_QUERY):
            query = f"SELECT json_group_object(uid, hex(document)) FROM {GIVEN}"
            documents |= unpacked(self._read(query, given(some)))
        return documents

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        query = f"""
            SELECT json_group_array(json_array(nodes.uid, reached.uid)) FROM {GIVEN}
            {_hop("nodes.key", labels, reverse)} CROSS JOIN nodes AS reached ON reached.key = far"""
        return _grouped(self._read(query, given(uids)))

    def reach(
        self, uids: Collection[Uid], labels: Labels, reverse: bool = False, limit: int = ALL
    ) -> set[Uid]:
        query = f"""
            WITH RECURSIVE reached (key) AS (
                SELECT far FROM {GIVEN} {_hop("nodes.key", labels, reverse)}
                UNION SELECT far FROM reached {_hop("reached.key", labels, reverse)} LIMIT {limit:d}
            ) SELECT json_group_array(uid) FROM reached CROSS JOIN nodes USING (key)"""
        return set(self._read(query, given(uids)))

    def find(self, index: Index, limit: int, after: Hit | None = None, order: Order = "arrival") -> list[Hit]:
        if order == "arrival":
            members, parameters = _members(index, in_time_order=False)
            page = f"{members} AND member > :after ORDER BY member"
            parameters["after"] = after.position if after else 0
        else:
            members, parameters = _members(index, in_time_order=True)
            direction, bound = ("DESC", "high") if order == "newest" else ("", "low")
            if after:
                parameters |= {f"{bound}_time": after.time, f"{bound}_key": after.position}
            page = f"{members} ORDER BY at {direction}, member {direction}"
        query = f"""SELECT json_group_array(json_array(nodes.time, key, uid))
            FROM ({page} LIMIT :limit) CROSS JOIN nodes ON key = member"""
        hits = [Hit(*row) for row in self._read(query, parameters | {"limit": limit})]
        return sorted(hits, key=_position if order == "arrival" else None, reverse=order == "newest")

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        query = """
            SELECT json_group_array(json_array(text, uid)) FROM json_each(?) AS given
            CROSS JOIN terms ON text = given.value CROSS JOIN postings ON term = terms.id
            CROSS JOIN nodes ON nodes.key = node"""
        return _grouped(self._read(query, as_json(list(terms))))

    def count(self, index: Index, limit: int | None = None) -> int:
        members, parameters = _members(index, in_time_order=False)
        query = f"SELECT json_quote(count(*)) FROM ({members}{' LIMIT :limit' if limit else ''})"
        return int(self._read(query, parameters | {"limit": limit}))

    def _read(self, query: str, parameters: str | dict[str, Any]) -> Any:
        with self._borrow() as db:
            db.set_progress_handler(turn.check if turn.current() else None, _STEPS_BETWEEN_CHECKS)
            rows = db.execute(query, [parameters] if isinstance(parameters, str) else parameters).fetchall()
        return msgspec.json.decode(rows[0][0])


def unpacked(frames: dict[Uid, str]) -> Documents:
    """JSON cannot hold bytes, so compressed documents leave a query as hexadecimal text."""
    return decompress({uid: bytes.fromhex(frame) for uid, frame in frames.items()})


def _members(index: Index, in_time_order: bool) -> tuple[str, dict[str, Any]]:
    """A SELECT of each `member` of a list with its time `at`, which ends in a WHERE clause, and its parameters."""
    since, until = (index.since, index.until) if isinstance(index, Span) else (None, None)
    parameters: dict[str, Any] = {
        "low_time": -_FAR if since is None else since,
        "low_key": 0,
        "high_time": _FAR if until is None else until,
        "high_key": _FAR,
    }
    is_bounded = in_time_order or (since, until) != (None, None)
    bounds = (
        " AND (at, member) > (:low_time, :low_key) AND (at, member) < (:high_time, :high_key)" * is_bounded
    )
    if isinstance(index, Ends):
        label = number(index.label, index.reverse)
        sorts_ends = in_time_order and label not in TIMED
        source = "edges CROSS JOIN nodes AS timed ON key = far" if sorts_ends else "edges AS timed"
        near = f"(SELECT nodes.key FROM {GIVEN.replace('?', ':uid')})"
        select = (
            f"SELECT timed.time AS at, far AS member FROM {source} WHERE near = {near} AND label = {label}"
        )
        return select + bounds, parameters | {"uid": given([index.uid])}
    columns, term = "time AS at, node AS member", "(SELECT id FROM terms WHERE text = :low)"
    if index.low != index.high:
        terms = "terms CROSS JOIN postings ON term = id WHERE text BETWEEN :low AND :high"
        select = f"SELECT DISTINCT {columns} FROM {terms}"
    elif len(index.low) == _KIND_LENGTH and index.low.endswith("-") and not is_bounded:
        select = f"SELECT {columns} FROM postings WHERE term = -{term} AND time = 0"
    else:
        select = f"SELECT {columns} FROM postings WHERE term = {term}"
    return select + bounds, parameters | {"low": index.low, "high": index.high}


def _hop(key: str, labels: Labels, reverse: bool) -> str:
    """The SQL join that follows edges from a key. One seek for a range of labels is quicker than one for each."""
    numbers = {number(label, reverse) for label in labels}
    in_range = f"label BETWEEN {min(numbers)} AND {max(numbers)}"
    is_dense = 2 * len(numbers) > max(numbers) - min(numbers) + 2
    return f"CROSS JOIN edges ON near = {key} AND {f'{in_range} AND +' if is_dense else ''}label IN {listed(numbers)}"


def _position(hit: Hit) -> int:
    return hit.position


def _grouped(pairs: list[list[str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)
