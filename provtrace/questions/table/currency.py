"""Tells which writes still stand, and which have been replaced by later ones."""

from collections.abc import Collection

from provtrace.graph import relations
from provtrace.graph.origins import Origins
from provtrace.graph.steps import RecordedStep, load_steps
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity
from provtrace.schema.terms import term


class Currency:
    """A place is a URI with its versions, or else an id. What stands there is its last write, with the earlier
    ones that were edited in place to give it.
    """

    def __init__(self, graph: Graph, origins: Origins, entities: Collection[Uid]) -> None:
        self._origins, self._entities = origins, graph.load(entities, Entity)
        uris = {uid: uri for uid, entity in self._entities.items() if (uri := entity.value("uri"))}
        versions = graph.having({term(Kind.ENTITY, "uri", uri) for uri in uris.values()})
        self._entities |= graph.load({uid for uids in versions.values() for uid in uids}, Entity)
        self._latest = {
            place: max(map(self._entities.__getitem__, uids), key=Entity.recency).uid
            for place, uids in versions.items()
        }
        self._standing: dict[Uid, dict[Uid, list[RecordedStep]]] = {}
        load_steps(graph, relations.generations(graph, self._entities))  # in one call, for the cache

    def name(self, entity: Uid) -> str:
        return self._entities[entity].value("uri") or self._entities[entity].id

    def last_writer(self, entity: Uid) -> RecordedStep | None:
        """The step that last wrote to its place, and did not fail."""
        generations = self._origins.generations(self._latest_for(entity))
        # A wrapped job's file is real even if the job failed, since its id names its content.
        is_real = bool(self._entities[self._latest_for(entity)].value("checksum"))
        return next((each for each in reversed(generations) if is_real or _has_written(each)), None)

    def is_replaced(self, entity: Uid, writer: RecordedStep | None) -> bool:
        """Whether this write no longer stands. Where times are missing or equal, it stands."""
        latest = self._latest_for(entity)
        standing = self._standing_with(latest)
        if entity not in standing:
            return self._entities[entity].recency()[:2] < self._entities[latest].recency()[:2]
        times = [each.step.time for each in standing[entity]]
        if writer is None or writer.step.time is None or not times:
            return False
        return all(time is not None and time > writer.step.time for time in times)

    def is_outdated(self, entity: Uid, writer: RecordedStep | None) -> bool:
        """Whether other data is now in its place. Writing the same content again outdates nothing."""
        return self.is_replaced(entity, None if self._entities[entity].value("checksum") else writer)

    def _latest_for(self, entity: Uid) -> Uid:
        uri = self._entities[entity].value("uri")
        return self._latest.get(term(Kind.ENTITY, "uri", uri), entity) if uri else entity

    def _standing_with(self, latest: Uid) -> dict[Uid, list[RecordedStep]]:
        """The versions that stand at a place, each with the first of its writes that does."""
        if latest not in self._standing:
            last = self.last_writer(latest)
            standing = self._standing[latest] = {latest: [last] if last else []}
            pending, seen = [(latest, last)] if last else [], set[Uid]()
            while pending:
                version, writer = pending.pop()
                for source, _ in self._origins.sources(writer.step, version):
                    if source in self._entities and self._latest_for(source) == latest:
                        makers = self._origins.makers(source, writer)
                        standing[source] = makers or standing.get(source, [])
                        pending += [(source, each) for each in makers if each.step.uid not in seen]
                        seen.update(each.step.uid for each in makers)
        return self._standing[latest]


def _has_written(each: RecordedStep) -> bool:
    """A message that announces an output counts only once its activity has succeeded."""
    if each.step.status is None:
        return each.activity.status != "failed"
    return each.step.status == "succeeded" or (
        each.step.status == "running" and each.activity.status == "succeeded"
    )
