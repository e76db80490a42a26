"""PROV's relations between activities and versions. Where no version is involved, the store's own lists serve."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial

from provtrace.graph import relations
from provtrace.graph.lists import Doubts, NodeList
from provtrace.graph.relations import Hop
from provtrace.graph.runs import members, twins
from provtrace.graph.versions.readers import readers_of
from provtrace.graph.versions.rule import NO_TIME, Links, current, joined, reads_of, written_by
from provtrace.graph.versions.timeline import timelines_of, versioned
from provtrace.graph.versions.writes import is_version
from provtrace.graph.view import Graph, Question
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.terms import VERSIONED


@dataclass(frozen=True)
class Exact:
    """A stored relation, as a `Question`, with what takes its place where versions are involved."""

    hop: Hop
    links: Callable[[Graph, Collection[Uid]], Links]
    is_of_every_version: bool = False
    """Whether the stored relation is right for an entity that has versions."""

    def __call__(self, graph: Graph, uids: Collection[Uid]) -> set[Uid]:
        return set(self.links(graph, uids)) if self._has_versions(graph, uids) else self.hop(graph, uids)

    def doubts(self, graph: Graph, uid: Uid) -> Doubts:
        links = self.links(graph, [uid]) if self._has_versions(graph, [uid]) else {}
        return {uid: doubt for uid, doubt in links.items() if doubt}

    def listed(self, graph: Graph, uid: Uid) -> NodeList:
        return (
            NodeList(graph, partial(self, graph, [uid]))
            if self._has_versions(graph, [uid])
            else self.hop.listed(graph, uid)
        )

    def _has_versions(self, graph: Graph, uids: Collection[Uid]) -> bool:
        if not graph.has_any(VERSIONED):
            return False
        if not Kind.ENTITY.among(uids):
            return bool(versioned(graph, self.hop(graph, uids)) or twins(graph, Kind.ACTIVITY.among(uids)))
        timelines = timelines_of(graph, uids)
        return any(
            is_version(uid) or each.names[1:] or not self.is_of_every_version
            for uid, each in timelines.items()
        )


def _steps(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return Kind.STEP.among(uids) | (~relations.step_activity)(
        graph, members(graph, Kind.ACTIVITY.among(uids))
    )


def _read(hop: Hop, graph: Graph, uids: Collection[Uid]) -> Links:
    entities = hop.of_each(graph, _steps(graph, uids))
    reads = reads_of(graph, entities)
    return joined(reads[step].get(uid, {uid: None}) for step in entities for uid in entities[step])


def _written(graph: Graph, uids: Collection[Uid]) -> Links:
    outputs = (~relations.generations).of_each(graph, _steps(graph, uids))
    written = written_by(graph, [(step, uid) for step in outputs for uid in outputs[step]])
    return joined(links or {entity: None} for (_, entity), links in written.items())


def _readers(hop: Hop, graph: Graph, uids: Collection[Uid]) -> Links:
    timelines = timelines_of(graph, uids)
    names = {uid: timelines[uid].names if uid in timelines else (uid,) for uid in uids}
    wholes = (~hop)(graph, {name for uid in uids if not is_version(uid) for name in names[uid]})
    versions = {uid: timelines[uid].entity for uid in uids if uid in timelines and is_version(uid)}
    readers = readers_of(graph, {*versions, *(entity.uid for entity in versions.values())})
    of_any: Iterable[Links] = (
        {step: NO_TIME.format(each.id)} for each in versions.values() for step in readers[each.uid]
    )
    steps = joined([*map(readers.__getitem__, versions), *of_any, dict.fromkeys(Kind.STEP.among(wholes))])
    named = set[Uid]().union(*names.values())
    entities, activities = hop.of_each(graph, steps), relations.step_activity.of_each(graph, steps)
    return joined(
        {activities[step][0]: steps[step]} for step in entities if not named.isdisjoint(entities[step])
    )


def _of_versions(hop: Hop, graph: Graph, uids: Collection[Uid]) -> Links:
    return dict.fromkeys(hop(graph, uids))


def _of_current(question: Question, graph: Graph, uids: Collection[Uid]) -> Links:
    return dict.fromkeys(question(graph, {*current(graph, uids).values()}))


def readers(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    """The activities that had them as inputs or as setups."""
    return users(graph, uids) | setup_users(graph, uids)


def latest_generator(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return set(_of_current(relations.latest_generator, graph, uids))


used = Exact(relations.used, partial(_read, relations.step_inputs))
setups = Exact(relations.setups, partial(_read, relations.step_setups))
generated = Exact(~relations.generators, _written)
step_inputs = Exact(relations.step_inputs, used.links)
step_outputs = Exact(~relations.generations, _written)

generators = Exact(relations.generators, partial(_of_current, relations.generators))
generations = Exact(
    relations.generations, partial(_of_versions, relations.generations), is_of_every_version=True
)
authors = Exact(relations.authors, partial(_of_versions, relations.authors), is_of_every_version=True)
users = Exact(~relations.used, partial(_readers, relations.step_inputs), is_of_every_version=True)
setup_users = Exact(~relations.setups, partial(_readers, relations.step_setups), is_of_every_version=True)
