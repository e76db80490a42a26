"""Selects the history that can be pruned: what is old, and what nothing that stays rests on."""

from typing import NamedTuple

from provtrace.graph import relations
from provtrace.graph.copies import copy_candidates
from provtrace.graph.jobs import jobs
from provtrace.graph.recalls import standing
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Described
from provtrace.schema.terms import Span
from provtrace.schema.times import Time


class Prunable(NamedTuple):
    steps: list[Uid]
    """Newest first, so that a result goes before what it was made from."""
    spared: int
    """How many old activities stay."""


def prunable(graph: Graph, before: Time, lasting_service: str) -> Prunable:
    """An activity goes whole or not at all. One with no time, or of `lasting_service`, or still running, stays."""
    old: dict[Uid, Time] = {}
    kept: set[Uid] = set()
    for activity in graph.scan(Span.of(Kind.ACTIVITY), Activity):
        start, end = activity.interval or (0, None)
        if end is not None and end < before and activity.service != lasting_service:
            old[activity.uid] = start
        else:
            kept.add(activity.uid)
    recalled = graph.load({uid for recall in standing(graph) for uid in recall.targets}, Described).keys()
    affected = Walk(downstream=True)(graph, recalled, including=True)
    needed = _with_all_they_rest_on(graph, kept | affected.activities | affected.entities | recalled)
    doomed = sorted(old.keys() - needed, key=lambda uid: (old[uid], uid), reverse=True)
    steps = graph.edges(doomed, (Label.PART_OF,), reverse=True)
    return Prunable([step for uid in doomed for step in steps.get(uid, ())], len(old) - len(doomed))


def _with_all_they_rest_on(graph: Graph, start: set[Uid]) -> set[Uid]:
    needed, frontier = set[Uid](), start
    while frontier:
        lineage = Walk(downstream=False)(graph, frontier, including=True)
        activities, entities = Kind.ACTIVITY.among(frontier), lineage.entities - needed
        needed |= frontier | entities
        describing = Kind.STEP.among(graph.follow(entities, Label.MENTIONS, reverse=True))
        frontier = (
            lineage.activities
            | relations.step_activity(graph, describing)
            | relations.callers(graph, activities)
            | jobs(graph, activities)
            | copy_candidates(graph, entities)  # without its rivals, one of them would pass for the original
        ) - needed
    return needed
