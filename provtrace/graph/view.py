"""A store, read as typed nodes and sets of uids."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeVar, cast

from provtrace import turn
from provtrace.chunks import chunks
from provtrace.schema.edges import Label, Labels
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Node, decode
from provtrace.schema.terms import Span
from provtrace.store import ALL, Index, View
from provtrace.store.protocol import closure, pages

N = TypeVar("N", bound=Node)
_DECODED_AT_ONCE = 1000
_Lists = dict[str, list[Uid]]


class Graph:
    def __init__(self, store: View) -> None:
        self.store = store

    def load(self, uids: Collection[Uid], kind: type[N]) -> dict[Uid, N]:
        """Those that exist. A uid's prefix says its kind, so `kind` is only for the type checker."""
        nodes: dict[Uid, N] = {}
        for some in chunks([*self.store.load(uids).items()] if uids else [], _DECODED_AT_ONCE):
            turn.check()
            nodes |= {uid: cast(N, decode(document)) for uid, document in some}
        return nodes

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        return self.store.edges(uids, labels, reverse) if uids else {}

    def follow(self, uids: Collection[Uid], *labels: Label, reverse: bool = False) -> set[Uid]:
        return set().union(*self.edges(uids, labels, reverse).values())

    def reach(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> set[Uid]:
        return self.store.reach(uids, labels, reverse) if uids else set()

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        return self.store.having(terms) if terms else {}

    def has_any(self, term: str) -> bool:
        return bool(self.store.find(Span(term, term), 1))

    def scan(self, span: Span, kind: type[N], page: int = 1000) -> Iterator[N]:
        """Every node with a term in the span, a page at a time."""
        return (
            cast(N, decode(text))
            for documents in pages(self.store, span, page)
            for text in documents.values()
        )

    def within(self, spans: Iterable[Index]) -> set[Uid]:
        return {hit.uid for span in spans for hit in self.store.find(span, ALL)}


Question = Callable[[Graph, Collection[Uid]], set[Uid]]
"""Maps a set of nodes to a set of nodes, in as many store calls for many as for one."""


class CachedGraph(Graph):
    """A graph that remembers what it has read.

    After a question about many nodes, the same question about any one of them needs no store call.
    """

    def __init__(self, store: View, on_visit: Callable[[int], None] = lambda count: None) -> None:
        super().__init__(store)
        self._on_visit = on_visit
        self._nodes: dict[Uid, Node] = {}
        self._edges: dict[tuple[Labels, bool], _Lists] = defaultdict(dict)
        self._terms: _Lists = {}
        self._in_use: dict[str, bool] = {}
        self._closed: dict[tuple[Labels, bool], set[Uid]] = defaultdict(set)

    def load(self, uids: Collection[Uid], kind: type[N]) -> dict[Uid, N]:
        self._on_visit(len(uids))
        self._nodes |= super().load([uid for uid in uids if uid not in self._nodes], kind)
        return {uid: cast(N, self._nodes[uid]) for uid in uids if uid in self._nodes}

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        ask = super().edges
        return self._remembered(
            self._edges[labels, reverse], uids, lambda missing: ask(missing, labels, reverse)
        )

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        return self._remembered(self._terms, terms, super().having)

    def within(self, spans: Iterable[Index]) -> set[Uid]:
        self._on_visit(len(uids := super().within(spans)))
        return uids

    def has_any(self, term: str) -> bool:
        if term not in self._in_use:
            self._in_use[term] = super().has_any(term)
        return self._in_use[term]

    def reach(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> set[Uid]:
        closed = self._closed[labels, reverse]
        if closed.issuperset(uids):
            return closure(uids, lambda level: self.follow(level, *labels, reverse=reverse))
        reached = super().reach(uids, labels, reverse)
        self._on_visit(len(reached))
        if len(uids) > 1:  # each of them may be asked about next
            self.edges(everything := reached.union(uids), labels, reverse)
            closed |= everything
        return reached

    def _remembered(self, known: _Lists, keys: Collection[str], ask: Callable[[list[str]], _Lists]) -> _Lists:
        if missing := [key for key in keys if key not in known]:
            found = ask(missing)
            known |= {key: found.get(key, []) for key in missing}
        lists = {key: known[key] for key in keys if known[key]}
        self._on_visit(sum(map(len, lists.values())))
        return lists
