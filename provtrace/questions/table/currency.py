"""Tells which writes still stand, and which have been replaced by later ones."""

from collections.abc import Collection

from provtrace.graph import relations
from provtrace.graph.origins import Origins
from provtrace.graph.steps import RecordedStep, load_steps
from provtrace.graph.versions.places import dropped, left_by_failures, present, same_as_present
from provtrace.graph.versions.rule import Links, first
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Entity
from provtrace.store.protocol import closure


class Currency:
    """What stands at a place is its last write, with the earlier ones that were edited or appended to."""

    def __init__(self, graph: Graph, origins: Origins, entities: Collection[Uid]) -> None:
        self._graph, self.origins = graph, origins
        self._present, self._unchanged = present(graph, entities), same_as_present(graph, entities)
        self.partial = left_by_failures(graph, entities)
        self._standing: dict[Uid, set[Uid]] = {}
        latest = {uid for there in self._present.values() for uid in there}
        load_steps(graph, relations.generations(graph, latest))  # in one call, for the cache

    def name(self, entity: Uid) -> str:
        named = self._graph.load([name_of(entity)], Entity)[name_of(entity)]
        return named.value("uri") or named.id

    def last_writer(self, entity: Uid) -> RecordedStep | None:
        return next(iter(self.origins.makers(first(self._there(entity)))), None)

    def is_replaced(self, entity: Uid) -> bool:
        """Whether this version no longer stands. Where times are missing or equal, it stands."""
        there = self._there(entity)
        if entity in there or name_of(entity) in there:
            return False
        if first(there) not in self._standing:
            self._standing[first(there)] = closure(there, lambda versions: self._kept(versions, first(there)))
        return entity not in self._standing[first(there)]

    def is_outdated(self, entity: Uid) -> bool:
        """Whether other data is now in its place. The same content again, or none, outdates nothing."""
        is_gone = dropped(self._graph, [first(self._there(entity))])
        return entity not in self._unchanged and not is_gone and self.is_replaced(entity)

    def _there(self, entity: Uid) -> Links:
        return self._present.get(entity) or self._present.setdefault(
            entity, present(self._graph, [entity])[entity]
        )

    def _kept(self, versions: Collection[Uid], place: Uid) -> set[Uid]:
        origins = self.origins
        sources = [
            s for uid in versions for each in origins.makers(uid) for s in origins.sources(each.step, uid)
        ]
        sources += (source for uid in versions for source in origins.kept(uid))
        return {source.uid for source in sources if first(self._there(source.uid)) == place}
