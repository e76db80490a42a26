"""A store, read as typed nodes and sets of uids."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar, cast

from provtrace.schema.edges import Label, Labels
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Node, decode
from provtrace.schema.terms import Span
from provtrace.store import Store
from provtrace.store.protocol import closure

N = TypeVar("N", bound=Node)


class Graph:
    def __init__(self, store: Store) -> None:
        self.store = store

    def load(self, uids: Collection[Uid], kind: type[N]) -> dict[Uid, N]:
        """Those that exist. A uid's prefix says its kind, so `kind` is only for the type checker."""
        documents = self.store.load(uids) if uids else {}
        return {uid: cast(N, decode(document)) for uid, document in documents.items()}

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        return self.store.edges(uids, labels, reverse) if uids else {}

    def follow(self, uids: Collection[Uid], *labels: Label, reverse: bool = False) -> set[Uid]:
        return set().union(*self.edges(uids, labels, reverse).values())

    def reach(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> set[Uid]:
        return self.store.reach(uids, labels, reverse) if uids else set()

    def scan(self, span: Span, kind: type[N], page: int = 1000) -> Iterator[N]:
        """Every node with a term in the span, a page at a time."""
        after = 0
        while True:
            hits = self.store.find(span, page, after)
            nodes = self.load([hit.uid for hit in hits], kind)
            yield from (nodes[hit.uid] for hit in hits if hit.uid in nodes)
            if len(hits) < page:
                return
            after = hits[-1].position


Question = Callable[[Graph, Collection[Uid]], set[Uid]]
"""Asked of many nodes, it answers for all of them together, in as many store calls as for one."""


class CachedGraph(Graph):
    """Asks the store nothing twice.

    Once a question has been put for many nodes together, it can be put for each alone at no store call.
    """

    def __init__(self, store: Store, on_visit: Callable[[int], None] = lambda count: None) -> None:
        super().__init__(store)
        self._on_visit = on_visit
        self._nodes: dict[Uid, Node] = {}
        self._edges: dict[tuple[Labels, bool], dict[Uid, list[Uid]]] = defaultdict(dict)
        self._closed: dict[tuple[Labels, bool], set[Uid]] = defaultdict(set)

    def load(self, uids: Collection[Uid], kind: type[N]) -> dict[Uid, N]:
        self._on_visit(len(uids))
        self._nodes |= super().load([uid for uid in uids if uid not in self._nodes], kind)
        return {uid: cast(N, self._nodes[uid]) for uid in uids if uid in self._nodes}

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        known = self._edges[labels, reverse]
        if missing := [uid for uid in uids if uid not in known]:
            found = super().edges(missing, labels, reverse)
            known |= {uid: found.get(uid, []) for uid in missing}
        ends = {uid: known[uid] for uid in uids if known[uid]}
        self._on_visit(sum(map(len, ends.values())))
        return ends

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
