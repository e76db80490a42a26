"""Selects the history that can be pruned: what is old, and what nothing that stays rests on."""

from typing import NamedTuple

from provtrace.graph import exact, relations, runs
from provtrace.graph.copies import copy_candidates
from provtrace.graph.jobs import jobs
from provtrace.graph.moves import MOVE_TYPE
from provtrace.graph.recalls.consequences import Consequences
from provtrace.graph.recalls.marks import standing
from provtrace.graph.versions.accesses import ALWAYS
from provtrace.graph.versions.places import present
from provtrace.graph.versions.rule import writes_of
from provtrace.graph.versions.timeline import timelines_of
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.graph.witnesses import Witnesses
from provtrace.schema.edges import Label
from provtrace.schema.files import SETUP_TYPE
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Described, Entity
from provtrace.schema.terms import Span
from provtrace.schema.times import Time


class Prunable(NamedTuple):
    steps: list[Uid]
    """Newest first, so that a result goes before what it was made from."""
    spared: int
    """How many old activities stay."""


def prunable(graph: Graph, before: Time, lasting_service: str) -> Prunable:
    """An activity goes whole or not at all. Moves stay, as do the undated, the running and `lasting_service`'s."""
    old: dict[Uid, Time] = {}
    kept: set[Uid] = set()
    for activity in graph.scan(Span.of(Kind.ACTIVITY), Activity):
        start, end = activity.interval or (0, None)
        is_lasting = activity.service == lasting_service or activity.value("type") == MOVE_TYPE
        if end is not None and end < before and not is_lasting:
            old[activity.uid] = start
        else:
            kept.add(activity.uid)
    roots = kept | _latest_builds(graph)
    for recall in standing(graph):
        found = Consequences(graph, recall)
        roots |= graph.load(recall.targets, Described).keys() | found.checks.repeats
        roots |= found.touched.entities | found.touched.activities
    needed = _with_all_they_rest_on(graph, roots, set())
    witnesses = Witnesses(Graph(graph.store), old.keys() - needed)
    while more := witnesses.needed_for(needed):
        needed = _with_all_they_rest_on(graph, more, needed)
    doomed = sorted(old.keys() - needed, key=lambda uid: (old[uid], uid), reverse=True)
    steps = graph.edges(doomed, (Label.PART_OF,), reverse=True)
    return Prunable([step for uid in doomed for step in steps.get(uid, ())], len(old) - len(doomed))


def _with_all_they_rest_on(graph: Graph, frontier: set[Uid], needed: set[Uid]) -> set[Uid]:
    """Add whatever an answer about these entities and activities could depend on."""
    while frontier:
        lineage = Walk(downstream=False)(graph, frontier, including=True)
        activities, entities = Kind.ACTIVITY.among(frontier), Kind.ENTITY.among(lineage.passed) - needed
        agents = relations.associates(graph, activities) | relations.authors(graph, entities)
        agents = (agents | graph.reach(agents - needed, (Label.ACTED_FOR,))) - needed
        needed |= frontier | entities | agents | {*map(name_of, entities)}
        frontier = (
            lineage.activities
            | exact.generated(graph, activities)
            | relations.callers(graph, activities)
            | runs.members(graph, activities)
            | jobs(graph, activities)
            | copy_candidates(graph, entities)  # without its rivals, one of them would pass for the original
            | _successors(graph, entities)
            | _finders(graph, entities)
        ) - needed
    return needed


def _successors(graph: Graph, entities: set[Uid]) -> set[Uid]:
    """Without the current version, an outdated one would pass for it. Without the first, so would a later one."""
    timelines = timelines_of(graph, entities)
    firsts = (each.next_version(ALWAYS[0]) for uid, each in timelines.items() if uid == each.before)
    return {write.uid for write in firsts if write}.union(*present(graph, entities).values())


def _finders(graph: Graph, entities: set[Uid]) -> set[Uid]:
    """A source has its versions only by the activities that first read each."""
    return {write.ports[0][0].activity for _, write in writes_of(graph, entities).values() if write.is_found}


def _latest_builds(graph: Graph) -> set[Uid]:
    """A later job may name any of these as its setup."""
    builds = sorted(graph.scan(Span.of(Kind.ENTITY, "type", SETUP_TYPE), Entity), key=Entity.listed_at)
    return set({build.value("name"): build.uid for build in builds}.values())
