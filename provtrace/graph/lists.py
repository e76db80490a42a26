"""Lists of nodes in the order of time, whose front is read without reading the rest where an index allows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

from provtrace.graph.chronology import Order, Rank, rank
from provtrace.graph.meter import GROWTH
from provtrace.graph.view import Graph, Question
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Described, Node
from provtrace.store import Hit, Index

SHORT = 1000
"""A list up to this long that is read whole is sorted here, so that its order is the same in every store."""
COUNTED = 10_000
"""How far a list is counted where its exact length is not needed."""
_VISITS_PER_NODE = 8

Doubts = dict[Uid, str]
"""The nodes of an answer that are uncertain, with the reasons."""


class Ranking(NamedTuple):
    """A whole list, in order."""

    ranks: list[Rank]
    types: Counter[str]

    @classmethod
    def of(cls, nodes: Iterable[Node], order: Order) -> Self:
        ranking = cls([], Counter())
        for node in nodes:
            ranking.ranks.append(rank(node, order))
            ranking.types[type_of(node)] += 1
        ranking.ranks.sort()
        return ranking


class NodeList:
    """`gather` finds all of its nodes. They are all in `indexes` too, if any are given, and `keep` picks them
    out if those hold others as well.
    """

    def __init__(
        self,
        graph: Graph,
        gather: Callable[[], set[Uid]],
        indexes: Sequence[Index] = (),
        keep: Callable[[Collection[Uid]], set[Uid]] | None = None,
    ) -> None:
        self.graph, self._gather, self.indexes, self._keep = graph, gather, indexes, keep
        self._uids: set[Uid] | None = None

    @classmethod
    def within(cls, graph: Graph, indexes: Sequence[Index]) -> Self:
        return cls(graph, partial(graph.within, indexes), indexes)

    @property
    def is_indexed(self) -> bool:
        """Whether its indexes hold its nodes and no others."""
        return bool(self.indexes) and self._keep is None

    def uids(self) -> set[Uid]:
        if self._uids is None:
            self._uids = self._gather()
        return self._uids

    def ranking(self, order: Order) -> Ranking:
        return Ranking.of(self.graph.stream(self.uids(), Node), order)

    def known_length(self, most: int | None = None) -> int | None:
        """Its length, unless that takes finding all its nodes or counting more than `most`."""
        if self._uids is not None:
            return len(self._uids)
        if not self.is_indexed:
            return None
        counts = [
            count for index in self.indexes if (count := self.graph.store.count(index, most and most + 1))
        ]
        is_exact = len(counts) < 2 and not (most and sum(counts) > most)  # a node may be in several
        return sum(counts) if is_exact else None

    def length(self) -> int:
        return len(self.uids()) if (known := self.known_length()) is None else known

    def front(self, size: int, order: Order, after: Hit | None = None) -> list[Hit] | Ranking:
        """The first so many past `after` and, if the list goes on, one more. Or all of it, if that is as cheap."""
        if not self.indexes:
            return self.ranking(order)
        if self._keep is None:
            hits = self.graph.hits(self.indexes, size + 1, after, order)
        elif (filtered := self._filtered(self._keep, size + 1, after, order)) is None:
            return self.ranking(order)
        else:
            hits = filtered
        if after is None and len(hits) <= size:
            self._uids = {hit.uid for hit in hits}
            if len(hits) <= SHORT:
                return self.ranking(order)
        return hits

    def _filtered(
        self, keep: Callable[[Collection[Uid]], set[Uid]], count: int, after: Hit | None, order: Order
    ) -> list[Hit] | None:
        """Take turns at gathering and at filtering the indexes. None means that gathering finished first."""
        found: list[Hit] = []
        meter, batch, budget = self.graph.meter, count, count * _VISITS_PER_NODE
        while meter.attempt(budget, self.uids) is None:
            hits = self.graph.hits(self.indexes, batch, after, order)
            if (kept := meter.attempt(budget, partial(keep, [hit.uid for hit in hits]))) is not None:
                found += [hit for hit in hits if hit.uid in kept]
                if len(found) >= count or len(hits) < batch:
                    return found[:count]
                after, batch = hits[-1], batch * GROWTH
            budget *= GROWTH
        return None


def rough_length(graph: Graph, indexes: Iterable[Index]) -> int:
    """Their lengths together, which is exact unless it is more than `COUNTED`."""
    return sum(graph.store.count(index, COUNTED + 1) for index in indexes)


def narrowest(graph: Graph, choices: Sequence[list[Index]]) -> list[Index]:
    """The choice with the fewest nodes."""
    return min(choices, key=partial(rough_length, graph)) if choices[1:] else choices[0] if choices else []


def list_of(graph: Graph, question: Question, uid: Uid) -> NodeList:
    """A question's answer for one node. A question that has indexes for it says so with a method `listed`."""
    if listed := getattr(question, "listed", None):
        own: NodeList = listed(graph, uid)
        return own
    return NodeList(graph, partial(question, graph, [uid]))


def doubts_of(graph: Graph, question: Question, uid: Uid) -> Doubts:
    """A question whose answer for one node may be uncertain says so with a method `doubts`."""
    doubts: Doubts = stated(graph, uid) if (stated := getattr(question, "doubts", None)) else {}
    return doubts


@dataclass(frozen=True)
class Indexed:
    """The nodes of an index, as a `Question`."""

    index: Index
    has_times: bool = True

    def __call__(self, graph: Graph, _start: object) -> set[Uid]:
        return graph.within([self.index])

    def listed(self, graph: Graph, uid: Uid) -> NodeList:
        return NodeList(graph, partial(self, graph, uid), [self.index] if self.has_times else [])


def type_of(node: Node) -> str:
    """The type or, for an activity with none, the service."""
    stated = node.value("type") if isinstance(node, Described) else None
    return stated or getattr(node, "service", None) or "(no type)"
