"""A store, read as typed nodes and sets of uids."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, Self, TypeVar, cast

from provtrace import turn
from provtrace.chunks import chunks
from provtrace.graph.chronology import Order
from provtrace.graph.meter import Meter
from provtrace.schema.edges import Label, Labels
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Node, decode
from provtrace.schema.terms import Span
from provtrace.store import ALL, Ends, Hit, Index, View
from provtrace.store.protocol import closure, pages

N = TypeVar("N", bound=Node)
T = TypeVar("T")
_DECODED_AT_ONCE = 1000
_STREAMED_AT_ONCE = 10_000
_COUNTED_FIRST = 4
_Lists = dict[str, list[Uid]]


class Graph:
    def __init__(self, store: View, meter: Meter | None = None) -> None:
        self.store, self.meter = store, meter or Meter()

    def load(self, uids: Collection[Uid], kind: type[N]) -> dict[Uid, N]:
        """Those that exist. A uid's prefix says its kind, so `kind` is only for the type checker."""
        nodes: dict[Uid, N] = {}
        for some in chunks([*self.store.load(uids).values()] if uids else [], _DECODED_AT_ONCE):
            turn.check()
            nodes |= {node.uid: cast(N, node) for node in self._amended([*map(decode, some)])}
        return nodes

    def stream(self, uids: Collection[Uid], kind: type[N]) -> Iterator[N]:
        """Like `load`, for more nodes than should be in memory at once."""
        for some in chunks(list(uids), _STREAMED_AT_ONCE):
            yield from Graph.load(self, some, kind).values()

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        return self.store.edges(uids, labels, reverse) if uids else {}

    def follow(self, uids: Collection[Uid], *labels: Label, reverse: bool = False) -> set[Uid]:
        return set().union(*self.edges(uids, labels, reverse).values())

    def reach(
        self, uids: Collection[Uid], labels: Labels, reverse: bool = False, limit: int = ALL
    ) -> set[Uid]:
        return self.store.reach(uids, labels, reverse, limit) if uids else set()

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        return self.store.having(terms) if terms else {}

    def has_any(self, term: str) -> bool:
        return bool(self.store.count(Span(term, term), 1))

    def scan(self, span: Span, kind: type[N], page: int = 1000) -> Iterator[N]:
        """Every node with a term in the span, a page at a time."""
        return (
            cast(N, node)
            for documents in pages(self.store, span, page)
            for node in self._amended([*map(decode, documents.values())])
        )

    def within(self, spans: Iterable[Index]) -> set[Uid]:
        return {hit.uid for span in spans for hit in self.store.find(span, ALL)}

    def hits(
        self, indexes: Iterable[Index], limit: int, after: Hit | None = None, order: Order = "newest"
    ) -> list[Hit]:
        """The first so many past `after` that are in any of the indexes."""
        pages = [page for each in indexes if (page := self.store.find(each, min(limit, ALL), after, order))]
        self.meter.visit(sum(map(len, pages)))
        return pages[0] if len(pages) == 1 else sorted(set().union(*pages), reverse=order == "newest")[:limit]

    def derived(self, work: "Derivation[T]", keys: Collection[str]) -> dict[str, T]:
        """What `work` gives for each key. A graph with a cache works that out once, however many nodes share it."""
        return work(self, keys)

    def _amended(self, nodes: list[Node]) -> list[Node]:
        """What a subclass makes of nodes that have just been read."""
        return nodes


Derivation = Callable[[Graph, Collection[str]], dict[str, T]]
Question = Callable[[Graph, Collection[Uid]], set[Uid]]
"""Maps a set of nodes to a set of nodes, in as many store calls for many as for one."""


class CachedGraph(Graph):
    """A graph that remembers what it has read.

    After a question about many nodes, the same question about any one of them needs no store call.
    """

    def __init__(self, store: View, meter: Meter | None = None) -> None:
        super().__init__(store, meter)
        self._derived: dict[Derivation[Any], dict[str, Any]] = defaultdict(dict)
        self._nodes: dict[Uid, Node] = {}
        self._edges: dict[tuple[Labels, bool], _Lists] = defaultdict(dict)
        self._terms: _Lists = {}
        self._in_use: dict[str, bool] = {}
        self._closed: dict[tuple[Labels, bool], set[Uid]] = defaultdict(set)

    def afresh(self) -> Self:
        """A graph with an empty cache, which shares only what is derived with this one."""
        fresh = type(self)(self.store)
        fresh._derived = self._derived
        return fresh

    def load(self, uids: Collection[Uid], kind: type[N]) -> dict[Uid, N]:
        self.meter.visit(len(uids))
        self._nodes |= super().load([uid for uid in uids if uid not in self._nodes], kind)
        return {uid: cast(N, self._nodes[uid]) for uid in uids if uid in self._nodes}

    def stream(self, uids: Collection[Uid], kind: type[N]) -> Iterator[N]:
        if len(uids) <= _STREAMED_AT_ONCE:
            yield from self.load(uids, kind).values()
            return
        self.meter.visit(len(uids))
        yield from (cast(N, self._nodes[uid]) for uid in uids if uid in self._nodes)
        yield from super().stream([uid for uid in uids if uid not in self._nodes], kind)

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        def ask(missing: list[Uid]) -> _Lists:
            if len(missing) <= _COUNTED_FIRST:  # one of them may be a hub
                self._expect(Ends(uid, label, reverse) for uid in missing for label in labels)
            return self.store.edges(missing, labels, reverse)

        return self._remembered(self._edges[labels, reverse], uids, ask)

    def derived(self, work: Derivation[T], keys: Collection[str]) -> dict[str, T]:
        known = self._derived[work]
        if missing := [key for key in keys if key not in known]:
            known |= work(self, missing)
        return {key: known[key] for key in keys}

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        return self._remembered(self._terms, terms, super().having)

    def within(self, spans: Iterable[Index]) -> set[Uid]:
        self._expect(spans := list(spans))
        self.meter.visit(len(uids := super().within(spans)))
        return uids

    def has_any(self, term: str) -> bool:
        if term not in self._in_use:
            self._in_use[term] = super().has_any(term)
        return self._in_use[term]

    def reach(
        self, uids: Collection[Uid], labels: Labels, reverse: bool = False, limit: int = ALL
    ) -> set[Uid]:
        closed = self._closed[labels, reverse]
        if closed.issuperset(uids) or self.meter.left is not None:  # the engine's walk cannot be cut short
            return closure(uids, lambda level: self.follow(level, *labels, reverse=reverse))
        reached = super().reach(uids, labels, reverse, limit)
        self.meter.visit(len(reached))
        if len(uids) > 1 and len(reached) < limit:  # each of them may be asked about next
            self.edges(everything := reached.union(uids), labels, reverse)
            closed |= everything
        return reached

    def _expect(self, indexes: Iterable[Index]) -> None:
        """Within a budget, count lists before reading them."""
        if (left := self.meter.left) is not None:
            self.meter.expect(sum(self.store.count(index, min(left + 1, ALL)) for index in indexes))

    def _remembered(self, known: _Lists, keys: Collection[str], ask: Callable[[list[str]], _Lists]) -> _Lists:
        if missing := [key for key in keys if key not in known]:
            found = ask(missing)
            known |= {key: found.get(key, []) for key in missing}
        lists = {key: known[key] for key in keys if known[key]}
        self.meter.visit(sum(map(len, lists.values())))
        return lists
