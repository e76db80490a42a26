"""Counts a list in Dgraph, and gives a page of it.

Dgraph keeps a list in the order of arrival, and handles it quickly as long as it loads no value for each member.
So a long list is put in order of time by intersecting it with a stretch of the index of all nodes' times. That
stretch may hold many other nodes. If it takes as long as loading the list's own times would, those are loaded.
"""

import time
from itertools import pairwise
from statistics import median_low
from typing import Any, NamedTuple

import grpc

from provtrace.schema.terms import Span
from provtrace.schema.times import Time
from provtrace.store.dgraph.predicates import EDGES, edge, index_entry
from provtrace.store.dgraph.transaction import Transaction
from provtrace.store.protocol import ALL, DEADLINE_SECONDS, Ends, Hit, Index, Order

_HIT = "uid t: pt.time u: pt.key"
_FAR = 2**63 - 1
_SHORT = 200
"""A list of this length, or of twice the page's, is loaded whole and sorted here."""
_SECONDS_TO_LOAD_A_TIME = 10e-6
_SECONDS_FOR_A_QUERY = 0.005
_GROWTH = 16


class _Members(NamedTuple):
    """A list in DQL."""

    function: str
    """Gives the members."""
    condition: str
    """Filters other nodes for members, if possible without reading the whole list."""
    variables: dict[str, str]
    blocks: dict[str, str]
    """The blocks that those two need, by the name that each defines."""


def _members(index: Index) -> _Members:
    if isinstance(index, Ends):
        predicate, near = edge(index.label, index.reverse), "var(func: eq(pt.key, $uid))"
        condition = f"uid_in({EDGES[index.label]}, uid(near))" if index.reverse else "uid(members)"
        blocks = {"near": f"near as {near}", "members": f"{near} {{ members as {predicate} }}"}
        return _Members("uid(members)", condition, {"$uid": index.uid}, blocks)
    if index.low == index.high:
        predicate, value = index_entry(index.low)
        return _Members(function := f"eq({predicate}, $term)", function, {"$term": value}, {})
    function, variables = "between(pt.term, $low, $high)", {"$low": index.low, "$high": index.high}
    return _Members(function, "uid(members)", variables, {"members": f"members as var(func: {function})"})


class Listing:
    def __init__(self, txn: Transaction, index: Index) -> None:
        self._txn = txn
        since, until = (index.since, index.until) if isinstance(index, Span) else (None, None)
        self._since, self._until = -_FAR if since is None else since, _FAR if until is None else until
        self._is_bounded = (since, until) != (None, None)
        self._members = _members(index)

    def count(self, limit: int | None) -> int:
        count: int = self._within_bounds(f", first: {min(limit, ALL)}" if limit else "", "count(uid)")[0][
            "count"
        ]
        return count

    def page(self, limit: int, after: Hit | None, order: Order) -> list[Hit]:
        if (limit := min(limit, ALL)) <= 0 or self._since > self._until:
            return []
        if order == "arrival":
            paging = f", first: {limit}, after: {after.position if after else 0:#x}"
            return _hits(self._within_bounds(paging, _HIT))
        newest, short = order == "newest", min(max(_SHORT, 2 * limit), ALL)
        hits = _hits(self._rows(self._members.function, f", first: {short}", _HIT))
        if len(hits) == short:
            hits = self._candidates(limit, after, newest, _usual_gap(hits))
        if after:
            hits = [hit for hit in hits if (hit[:2] < after[:2] if newest else hit[:2] > after[:2])]
        return sorted({hit for hit in hits if self._since <= hit.time <= self._until}, reverse=newest)[:limit]

    def _candidates(self, limit: int, after: Hit | None, newest: bool, gap: int) -> list[Hit]:
        """Members of a long list, among which is the whole page."""
        low, high, tied = self._since, self._until, list[Hit]()
        if after:
            tied = self._at(after.time, limit, newest, after.position) if low <= after.time <= high else []
            low, high = (low, min(high, after.time - 1)) if newest else (max(low, after.time + 1), high)
        if not (wanted := limit - len(tied)):
            return tied
        hits = self._nearest(low, high, wanted + 1, newest, 2 * gap * wanted)
        if len(hits) > wanted and hits[-1].time == hits[-2].time:  # Dgraph breaks ties in its own way
            hits += self._at(hits[-1].time, wanted, newest)
        return tied + hits

    def _nearest(self, low: Time, high: Time, limit: int, newest: bool, width: int) -> list[Hit]:
        """The members with the latest or earliest times in a range, in that order. It tries `width` first."""
        sorting = f", {'orderdesc' if newest else 'orderasc'}: pt.time, first: "
        if abs(high if newest else low) == _FAR:  # from an end of the index, Dgraph walks it by itself
            return _hits(self._rows(self._members.function, f"{sorting}{limit}", _HIT))
        hits, deadline = list[Hit](), self._deadline()
        while len(hits) < limit and low <= high:
            start, end = (max(low, high - width), high) if newest else (low, min(high, low + width))
            paging = f"{sorting}{limit - len(hits)}"
            if (rows := self._by_index(start, end, paging, _HIT, deadline)) is None:
                return hits + _hits(self._by_loading(low, high, paging, _HIT))
            hits += _hits(rows)
            low, high = (low, start - 1) if newest else (end + 1, high)
            width *= min(_GROWTH, 1 + limit // len(rows)) if rows else _GROWTH
        return hits

    def _at(self, moment: Time, limit: int, newest: bool, past: int | None = None) -> list[Hit]:
        """A page of the members that have one time, past a position."""
        root, condition = f"eq(pt.time, {moment})", self._members.condition
        if not newest:
            return _hits(self._rows(root, f", first: {limit}, after: {past or 0:#x}", _HIT, condition))
        if len(hits := _hits(self._rows(root, f", first: {_SHORT}", _HIT, condition))) < _SHORT:
            return [hit for hit in hits if not past or hit.position < past][-limit:]
        end = self._rows(root, "", "count(uid)", condition)[0]["count"]
        if past:  # Dgraph has `after`, but no `before`
            end -= self._rows(root, f", after: {past - 1:#x}", "count(uid)", condition)[0]["count"]
        paging = f", offset: {max(0, end - limit)}, first: {min(end, limit)}"
        return _hits(self._rows(root, paging, _HIT, condition)) if end else []

    def _within_bounds(self, paging: str, fields: str) -> list[Any]:
        if not self._is_bounded:
            return self._rows(self._members.function, paging, fields)
        rows = self._by_index(self._since, self._until, paging, fields, self._deadline())
        return self._by_loading(self._since, self._until, paging, fields) if rows is None else rows

    def _deadline(self) -> float:
        """When loading every member's time would be done, if it began now."""
        length: int = self._rows(self._members.function, "", "count(uid)")[0]["count"]
        return time.monotonic() + length * _SECONDS_TO_LOAD_A_TIME

    def _by_index(self, low: Time, high: Time, paging: str, fields: str, deadline: float) -> list[Any] | None:
        """The members in a range of times, or None if the deadline comes first."""
        if (seconds := deadline - time.monotonic()) < _SECONDS_FOR_A_QUERY:
            return None
        try:
            return self._rows(
                f"between(pt.time, {low}, {high})", paging, fields, self._members.condition, seconds
            )
        except grpc.RpcError:
            if time.monotonic() < deadline - _SECONDS_FOR_A_QUERY:
                raise
            return None

    def _by_loading(self, low: Time, high: Time, paging: str, fields: str) -> list[Any]:
        """A filter on `pt.time` itself would read the index over the whole range, so this uses a variable."""
        return self._query(
            f"""var(func: {self._members.function}) {{ at as pt.time }}
            rows(func: uid(at){paging}) @filter(ge(val(at), {low}) AND le(val(at), {high})) {{ {fields} }}"""
        )

    def _rows(
        self, root: str, paging: str, fields: str, condition: str = "", seconds: float = DEADLINE_SECONDS
    ) -> list[Any]:
        where = f"@filter({condition})" if condition else ""
        return self._query(f"rows(func: {root}{paging}) {where} {{ {fields} }}", seconds)

    def _query(self, blocks: str, seconds: float = DEADLINE_SECONDS) -> list[Any]:
        # Dgraph refuses a variable that is defined and not used.
        needed = [block for name, block in self._members.blocks.items() if f"uid({name})" in blocks]
        return self._txn.query(" ".join([*needed, blocks]), self._members.variables, seconds)["rows"]


def _hits(rows: list[Any]) -> list[Hit]:
    return [Hit(row["t"], int(row["uid"], 16), row["u"]) for row in rows]


def _usual_gap(sample: list[Hit]) -> int:
    """The median time between one member and the next."""
    times = sorted({hit.time for hit in sample})
    return median_low([later - earlier for earlier, later in pairwise(times)] or [1])
