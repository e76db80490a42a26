"""Pages of lists, and their cursors. A cursor is a place in an order, so it outlasts writes and removals."""

import threading
from base64 import urlsafe_b64decode, urlsafe_b64encode
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Mapping
from typing import Annotated, Any, NamedTuple, Self
from zlib import crc32

import msgspec
from cachetools import LRUCache

from provtrace.errors import UsageError
from provtrace.graph.chronology import Order, Rank, time_rank, uid_of
from provtrace.graph.lists import SHORT, NodeList, Ranking
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Node
from provtrace.schema.terms import Span
from provtrace.store import ALL, Hit

LONG = 10_000
"""A list that is longer is worth the trouble of not sorting it."""
_REMEMBERED_NODES = 2_000_000
_NO_CURSOR = "`after` is not a cursor of this list. Pass a `cursor` or the `endCursor` of the previous page."
_Int64 = Annotated[int, msgspec.Meta(gt=-(2**63), lt=2**63 - 1)]

Place = Hit | Rank


def packed(place: object) -> str:
    """As a cursor, which is safe in a URL."""
    return urlsafe_b64encode(msgspec.msgpack.encode(place)).decode().rstrip("=")


def unpacked(cursor: str, form: object, refusal: str) -> Any:
    try:
        return msgspec.msgpack.decode(urlsafe_b64decode(cursor + "=="), type=form)
    except ValueError as error:
        raise UsageError(refusal) from error


class Cursor(NamedTuple):
    order: Order
    place: Place
    answer: int = 0
    """A checksum of the whole list that it came from, if that had to be found. It never resumes in an older one."""

    def text(self) -> str:
        return packed(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        form = tuple[Order, tuple[_Int64, _Int64, str] | str, int]
        order, place, answer = unpacked(text, form, _NO_CURSOR)
        return cls(order, place if isinstance(place, str) else Hit(*place), answer)


class Window(NamedTuple):
    """Which part of a list is wanted."""

    first: int = ALL
    after: Cursor | None = None
    order: Order = "newest"

    @classmethod
    def of(cls, first: int | None, after: str | None, order: Order) -> Self:
        cursor = Cursor.parse(after) if after else None
        if first is not None and first < 0:
            raise UsageError("`first` cannot be negative.")
        if cursor and cursor.order != order:
            raise UsageError(f"`after` is a cursor of the order {cursor.order.upper()}. Keep to that order.")
        return cls(ALL if first is None else first, cursor, order)

    @property
    def is_whole(self) -> bool:
        return self.first == ALL and self.after is None


class Page(NamedTuple):
    places: Mapping[Uid, Place]
    window: Window
    has_next: bool
    answer: int = 0

    def cursor(self, uid: Uid) -> str:
        return Cursor(self.window.order, self.places[uid], self.answer).text()

    @property
    def next_cursor(self) -> str | None:
        return self.cursor([*self.places][-1]) if self.has_next else None


_Answer = list[Rank] | set[Uid]
"""A whole list: sorted or, if an index has served to order its pages, not."""


class LongAnswers:
    """Lists that someone is paging through, so that no later page walks the graph again."""

    def __init__(self) -> None:
        # However long a list is, there is room for two.
        self._answers: LRUCache[Hashable, _Answer] = LRUCache(
            _REMEMBERED_NODES, getsizeof=lambda answer: min(len(answer), _REMEMBERED_NODES // 2)
        )
        self._lock = threading.Lock()

    def resumed(self, name: Hashable, window: Window) -> _Answer | None:
        """The list that the window's cursor came from, if it is still kept."""
        with self._lock:
            return self._answers.get((name, window.order, window.after.answer)) if window.after else None

    def page(self, name: Hashable, nodes: NodeList, window: Window) -> Page:
        """`name` tells the list from all others."""
        kept = self.resumed(name, window)
        answer: _Answer | None = kept
        if isinstance(kept, list):
            page = _cut(nodes.graph, kept, window, is_old=True)
        else:
            page, answer = _work_out(NodeList(nodes.graph, lambda: kept) if kept else nodes, window)
        if not (answer and page.has_next):
            return page
        if window.after and answer is kept:
            return page._replace(answer=window.after.answer)
        checksum = sum(map(crc32, map(str.encode, answer)))
        with self._lock:
            self._answers[name, window.order, checksum] = answer
        return page._replace(answer=checksum)


def page_of(nodes: NodeList, window: Window) -> Page:
    return _work_out(nodes, window)[0]


def _work_out(nodes: NodeList, window: Window) -> tuple[Page, _Answer | None]:
    """The page, and the whole list if that had to be found for it."""
    after = window.after.place if window.after else None
    if isinstance(after, Rank):
        ranking = nodes.ranking(window.order)
    elif not nodes.indexes and len(uids := nodes.uids()) > LONG and (span := _index_of(uids)):
        # Sorting loads every node. If they are a good part of their kind, its index gives a page much sooner.
        hits = _picked(nodes.graph, span, uids, after, window.order, window.first + 1, 2 * len(uids))
        if hits is not None:
            return _page([*hits], window), uids
        ranking = nodes.ranking(window.order)
    elif isinstance(front := nodes.front(window.first, window.order, after), Ranking):
        ranking = front
    else:
        return _page([*front], window), None
    return _cut(nodes.graph, ranking.ranks, window), ranking.ranks


def _index_of(uids: set[Uid]) -> Span | None:
    """The index that has a list's nodes, which are of one kind, in the order of time."""
    kind = Kind(next(iter(uids))[:3])
    return Span.of(kind) if kind in (Kind.ENTITY, Kind.ACTIVITY) else None


def _cut(graph: Graph, ranks: list[Rank], window: Window, is_old: bool = False) -> Page:
    """A page of a sorted list. One that `is_old` may name nodes that have since been removed."""
    after, start = window.after.place if window.after else None, 0
    wanted = window.first + 1
    places: list[Place] = []
    if isinstance(after, Hit):  # an index gave the page before, so its order holds for the rest of that time
        time = time_rank(after.time, window.order)
        start = bisect_right(ranks, time, key=lambda rank: rank[: len(time)])
        ties = set(map(uid_of, ranks[bisect_left(ranks, time) : start]))
        moment = Span(after.uid[:3], after.uid[:3], after.time, after.time)
        places += _picked(graph, moment, ties, after, window.order, wanted) or []
    elif after:
        start = bisect_right(ranks, after)
    while len(places) < wanted and (more := ranks[start : start + wanted]):
        start += wanted
        stored = graph.load([*map(uid_of, more)], Node) if is_old else None
        places += more if stored is None else [rank for rank in more if uid_of(rank) in stored]
    return _page(places, window)


def _picked(
    graph: Graph, span: Span, uids: set[Uid], after: Hit | None, order: Order, wanted: int, most: int = ALL
) -> list[Hit] | None:
    """The first of these nodes past `after` in an index, or None if they are not among its next `most`."""
    found: list[Hit] = []
    size = max(wanted, SHORT)
    while uids and len(found) < wanted and (hits := graph.hits([span], size, after, order)):
        found += [hit for hit in hits if hit.uid in uids]
        after, most, size = hits[-1], most - size, 2 * size
        if most < size and len(found) < wanted:
            return None
    return found


def _page(places: list[Place], window: Window) -> Page:
    shown = places[: window.first]
    by_uid = {place.uid if isinstance(place, Hit) else uid_of(place): place for place in shown}
    return Page(by_uid, window, len(shown) < len(places))
