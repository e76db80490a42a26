"""The entities that are one derivation away."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from provtrace.graph import relations
from provtrace.graph.flow import Flow
from provtrace.graph.lists import Doubts, NodeList
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.schema.edges import DERIVATION
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.terms import Span

_HUB = 200
_readers = ~relations.step_inputs


@dataclass(frozen=True)
class Derivation:
    """A `Question`. No index has versions, so what derives from a much-read entity is given by id alone."""

    downstream: bool

    def __call__(self, graph: Graph, start: Collection[Uid]) -> set[Uid]:
        readers = _readers.of_each(graph, start) if self.downstream else {}
        hubs = {uid for uid, steps in readers.items() if len(steps) > _HUB}
        by_id = self._walk(all_versions=True)(graph, hubs).entities if hubs else set()
        return by_id | self._walk(all_versions=False)(graph, set(start) - hubs).entities

    def doubts(self, graph: Graph, uid: Uid) -> Doubts:
        return {} if self._is_by_id(graph, uid) else self._walk(all_versions=False)(graph, [uid]).doubts

    def listed(self, graph: Graph, uid: Uid) -> NodeList:
        """If they are many, the latest entities are soon tested from the other end."""
        back = Derivation(not self.downstream)._walk(all_versions=True)

        def keep(uids: Collection[Uid]) -> set[Uid]:
            back(graph, uids)  # fills the cache
            return {each for each in uids if uid in back(graph, [each]).entities}

        indexes = [Span.of(Kind.ENTITY)] if self._is_by_id(graph, uid) else []
        return NodeList(graph, partial(self, graph, [uid]), indexes, keep)

    def _is_by_id(self, graph: Graph, uid: Uid) -> bool:
        if not Flow().tells_versions_apart(graph):
            return True
        return self.downstream and graph.store.count(_readers.indexes(uid)[0], _HUB + 1) > _HUB

    def _walk(self, all_versions: bool) -> Walk:
        return Walk(self.downstream, 1, Flow(DERIVATION, all_versions))


sources, derivatives = Derivation(downstream=False), Derivation(downstream=True)
