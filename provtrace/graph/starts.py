"""The steps that a walk or a recall starts from, if it is given criteria."""

from collections.abc import Collection

from provtrace.graph import relations
from provtrace.graph.calls import delegated_to
from provtrace.graph.flow import Flow
from provtrace.graph.selection import Criteria
from provtrace.graph.versions.periods import periods_of
from provtrace.graph.versions.rule import Links, joined
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.times import UNDATED


def selected_steps(
    graph: Graph, criteria: Criteria, reading: Collection[Uid] = (), among: Collection[Uid] | None = None
) -> Links:
    """The steps that meet the criteria, and read any of the entities in `reading` if there are any."""
    found = criteria(graph)
    if reading:
        steps = _readers(graph, reading) if among is None else _readers_among(graph, reading, among)
        meeting = found.steps_among(steps)
        steps = {uid: doubt for uid, doubt in steps.items() if uid in meeting}
    else:
        steps = dict.fromkeys(found.steps if among is None else found.steps_among(Kind.STEP.among(among)))
    if not criteria.has_window:
        return steps
    # A long-lived activity overlaps any window, but most of its steps do not.
    periods = periods_of(graph, steps)
    timed = {uid: doubt for uid, doubt in steps.items() if criteria.overlaps(periods[uid][:2])}
    return timed | {uid: "it has no time of its own" for uid in steps if periods[uid].start == UNDATED}


def callees_left_out(graph: Graph, criteria: Criteria) -> set[Uid]:
    """The activities that did the work of selected ones, and do not meet the criteria themselves."""
    return delegated_to(graph, relations.step_activity(graph, selected_steps(graph, criteria)))


def _versions(graph: Graph, entities: Collection[Uid]) -> Links:
    return Flow().seeds(graph, entities, downstream=True)


def _readers(graph: Graph, entities: Collection[Uid]) -> Links:
    effects = joined(Flow().links(graph, _versions(graph, entities), downstream=True).values())
    return {uid: doubt for uid, doubt in effects.items() if uid.startswith(Kind.STEP)}


def _readers_among(graph: Graph, entities: Collection[Uid], uids: Collection[Uid]) -> Links:
    versions, causes = (
        _versions(graph, entities),
        Flow().links(graph, Kind.STEP.among(uids), downstream=False),
    )
    return joined(
        {step: doubt} for step, links in causes.items() for uid, doubt in links.items() if uid in versions
    )
