"""Counts a list in Neo4j, and gives a page of it.

Every query leaves out what is past the position `$bound`, and ends in one `answer`, since rows are slow.
"""

from collections.abc import Callable
from typing import Any

from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from provtrace.store.neo4j.layout import (
    KINDS,
    POSITION_DIGITS,
    STORE,
    TIME_DIGITS,
    WITHIN_BOUND,
    arrow,
    entry,
    parse_hit,
    place_text,
    position_text,
    time_text,
)
from provtrace.store.protocol import ALL, Ends, Hit, Index, Order

Ask = Callable[..., Any]

_FAR_KINDS = {
    **{(label, True): Kind.ACTIVITY for label in (Label.USED, Label.RELIED_ON, Label.ASSOCIATED_WITH)},
    **{(label, True): Kind.ACTIVITY for label in (Label.DONE_FOR, Label.CALLED_BY)},
    **{(label, False): Kind.ACTIVITY for label in (Label.GENERATED_BY, Label.CALLED_BY)},
    **{(label, True): Kind.ENTITY for label in (Label.GENERATED_BY, Label.ATTRIBUTED_TO)},
    **{(label, True): Kind.STEP for label in (Label.PART_OF, Label.READ)},
    **{(label, False): Kind.STEP for label in (Label.WRITTEN_BY, Label.PAIRED_BY)},
}
"""The kind of node that a label leads to, in reverse or not."""
_NEAR = "(n:ProvtraceNode {uid: $uid})"
_ARRIVALS = "MATCH (far:ProvtraceNode) WHERE far.arrival > $low AND far.arrival <= $kind + $bound_text"
_HIT = "[far.time, far.position, far.uid]"
_POSITION = f"substring(hit, {TIME_DIGITS}, {POSITION_DIGITS})"
_HUB = 2000
"""A node with more edges of one label than this is worth a search for a page of them."""


def count(ask: Ask, index: Index, limit: int | None) -> int:
    limit = min(limit or ALL, ALL)
    if isinstance(index, Span) and _is_whole_kind(index):
        query = f"{_ARRIVALS} WITH far LIMIT $limit RETURN count(*) AS answer"
        return int(ask(query, low=index.low, kind=index.low, limit=limit))
    if isinstance(index, Span):
        members, parameters = _entries(index)
        return int(
            ask(f"{members} WITH hit LIMIT $limit RETURN count(*) AS answer", **parameters, limit=limit)
        )
    return int(
        _degree(ask, index)
        or ask(f"{_ends(index)} WITH far LIMIT $limit RETURN count(*) AS answer", uid=index.uid, limit=limit)
    )


def page(ask: Ask, index: Index, limit: int, after: Hit | None, order: Order) -> list[Hit]:
    if (limit := min(limit, ALL)) <= 0:
        return []
    if isinstance(index, Ends):
        return _page_of_ends(ask, index, limit, after, order)
    if order == "arrival" and _is_whole_kind(index):
        return _page_of_kind(ask, index.low, limit, after)
    if order == "arrival":
        members, parameters = _entries(index)
        members += f" AND {_POSITION} > $after WITH hit ORDER BY {_POSITION}"
        parameters["after"] = position_text(after.position if after else 0)
    else:
        members, parameters = _entries(index, after, order)
    texts = ask(f"{members} LIMIT $limit RETURN collect(hit) AS answer", **parameters, limit=limit)
    return [*map(parse_hit, texts)]


def _entries(span: Span, after: Hit | None = None, order: Order | None = None) -> tuple[str, dict[str, Any]]:
    """A query for the text of each `hit`. It ends in ORDER BY if there is an order, and otherwise in WHERE."""
    first = "" if span.since is None else time_text(span.since)
    last = ("" if span.until is None else time_text(span.until)) + "~"
    if after:
        cursor = place_text(after.time, after.position)
        first, last = (first, min(last, cursor)) if order == "newest" else (max(first, f"{cursor}~"), last)
    low, high = entry(span.low, first), entry(span.high, last)
    query = "MATCH (e:ProvtraceEntry) WHERE e.text > $low AND e.text < $high"
    hit, within = "split(e.text, '\\t')[1] AS hit", f"{_POSITION} <= $bound_text"
    if span.low != span.high:
        query += f" WITH DISTINCT {hit} WITH hit AS key, hit WHERE $first < hit < $last AND {within}"
    elif span.low not in KINDS:  # here and below, the index has them in order
        query += f" WITH e.text AS key, {hit} WHERE {within}"
    else:
        low, high = span.low + first, span.low + last
        query = f"""MATCH (e:ProvtraceNode) WHERE e.listed > $low AND e.listed < $high
            WITH e.listed AS key, substring(e.listed, {len(span.low)}) + e.uid AS hit WHERE {within}"""
    parameters = {"low": low, "high": high, "first": first, "last": last}
    return f"{query} WITH key, hit ORDER BY key {_direction(order)}" if order else query, parameters


def _is_whole_kind(span: Span) -> bool:
    return span.low in KINDS and span == Span(span.low, span.low)


def _page_of_kind(ask: Ask, kind: str, limit: int, after: Hit | None) -> list[Hit]:
    query = f"{_ARRIVALS} WITH far ORDER BY far.arrival LIMIT $limit RETURN collect({_HIT}) AS answer"
    low = kind + position_text(after.position if after else 0)
    return [Hit(*row) for row in ask(query, low=low, kind=kind, limit=limit)]


def _page_of_ends(ask: Ask, ends: Ends, limit: int, after: Hit | None, order: Order) -> list[Hit]:
    if order == "arrival":
        past, key = "far.position > $position", "far.position"
    else:
        sign, direction = "<" if order == "newest" else ">", _direction(order)
        past = f"(far.time {sign} $time OR far.time = $time AND far.position {sign} $position)"
        key = f"far.time {direction}, far.position {direction}"
        if hits := _search(ask, ends, limit, after, order):
            return hits
    query = f"""{_ends(ends)} AND {past if after else "true"}
        WITH far ORDER BY {key} LIMIT $limit RETURN collect({_HIT}) AS answer"""
    cursor = after._asdict() if after else {}
    return [Hit(*row) for row in ask(query, **cursor | {"uid": ends.uid}, limit=limit)]


def _search(ask: Ask, ends: Ends, limit: int, after: Hit | None, order: Order) -> list[Hit] | None:
    """Find a full page of a hub's neighbours among all the nodes of their kind, which an index has in order.

    Neo4j keeps a node's edges in no order. This gives up once sorting all of them would have been as quick.
    """
    if (kind := _FAR_KINDS.get((ends.label, ends.reverse))) is None:
        return None
    degree = ask(f"MATCH {_NEAR} RETURN sum({_edge_count(ends)}) AS answer", uid=ends.uid)
    if degree < max(_HUB, 10 * limit):
        return None
    members, parameters = _entries(Span.of(kind), after, order)
    # SKIP 0 makes it find both ends first. It then looks for the edge from the end that has fewer.
    query = f"""{members} LIMIT $tries
        CALL {{ WITH hit
            MATCH {_NEAR}, (far:ProvtraceNode {{uid: substring(hit, {TIME_DIGITS + POSITION_DIGITS})}})
            WITH n, far SKIP 0
            MATCH (n){arrow((ends.label,), ends.reverse)}(far) WHERE {WITHIN_BOUND} RETURN far }}
        WITH hit LIMIT $limit RETURN collect(hit) AS answer"""
    texts = ask(query, **parameters, uid=ends.uid, tries=degree // 5, limit=limit)
    return [*map(parse_hit, texts)] if len(texts) == limit else None


def _degree(ask: Ask, ends: Ends) -> int:
    """The count that Neo4j keeps, if nothing has been written past the bound, and otherwise 0."""
    query = f"""MATCH {_NEAR} WITH sum({_edge_count(ends)}) AS degree
        MATCH {STORE} RETURN CASE WHEN s.position <= $bound THEN degree ELSE 0 END AS answer"""
    return int(ask(query, uid=ends.uid))


def _edge_count(ends: Ends) -> str:
    return f"COUNT {{ (n){arrow((ends.label,), ends.reverse).replace('[r', '[')}() }}"


def _ends(ends: Ends) -> str:
    return f"MATCH {_NEAR}{arrow((ends.label,), ends.reverse)}(far) WHERE {WITHIN_BOUND}"


def _direction(order: Order | None) -> str:
    return "DESC" if order == "newest" else "ASC"
