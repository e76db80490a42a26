"""What standing recalls affect. Worked out on reading, so they cover results that are recorded later."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

from provtrace.graph import relations
from provtrace.graph.chronology import Order, by_time
from provtrace.graph.subgraph import Subgraph, places_in
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage, Walk
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Described, Recall
from provtrace.schema.terms import Span

_MANY_STEPS = 2000


def all_recalls(graph: Graph, order: Order = "newest") -> list[Recall]:
    return by_time(graph.scan(Span.of(Kind.RECALL), Recall), order)


def standing(graph: Graph, order: Order = "newest") -> list[Recall]:
    return [recall for recall in all_recalls(graph, order) if recall.withdrawn is None]


def recalls_of(graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Recall]]:
    """The recalls that affect each of these entities and activities, newest first."""
    recalls, bits = _affecting(graph, uids)
    lists = {each: [recalls[place] for place in places_in(each)] for each in set(bits.values())}
    return {uid: lists[each] for uid, each in bits.items()}


def recalled_among(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return set(_affecting(graph, uids)[1])


def _affecting(graph: Graph, uids: Collection[Uid]) -> tuple[list[Recall], dict[Uid, int]]:
    """The standing recalls and, for each node that any of them affects, a bit for each that does."""
    asked = Kind.ENTITY.among(uids) | Kind.ACTIVITY.among(uids)
    if not (asked and (recalls := standing(graph))):
        return [], {}
    reached = Subgraph(graph, _between(graph, recalls, asked)).reached_from([r.targets for r in recalls])
    bits = defaultdict(int, {uid: reached[uid] for uid in asked if uid in reached})
    for step, (activity,) in relations.step_activity.of_each(graph, Kind.STEP.among(reached)).items():
        if activity in asked:
            bits[activity] |= reached[step]
    return recalls, bits


def ways_from(graph: Graph, recalls: list[Recall], uid: Uid) -> list[list[Described]]:
    """For each recall, a shortest path from what was recalled to a node that it affects."""
    if not recalls:
        return []
    subgraph = Subgraph(graph, _between(graph, recalls, {uid}))
    steps = relations.step_activity.of_each(graph, Kind.STEP.among(subgraph.nodes))
    own = {uid, *(step for step, activities in steps.items() if uid in activities)}
    ways = []
    for recall in recalls:
        trails = subgraph.trails(recall.targets, downstream=True)
        path = subgraph.path(trails, min(ends), downstream=True) if (ends := own & trails.keys()) else []
        nodes = graph.load(path, Described)
        ways.append([nodes[each] for each in path if each in nodes])
    return ways


def _between(graph: Graph, recalls: list[Recall], uids: set[Uid]) -> Lineage:
    """A lineage with every way from the recalls to the nodes: what is upstream of those, as a rule.

    A long-lived activity has much upstream of it, so then what the recalls affect is tried first.
    """
    their_steps = partial(~relations.step_activity, graph, Kind.ACTIVITY.among(uids))
    if graph.meter.attempt(2 * len(uids) + _MANY_STEPS, their_steps) is None:
        targets = {target for recall in recalls for target in recall.targets}
        if lineage := graph.meter.attempt(_MANY_STEPS, partial(Walk(downstream=True), graph, targets)):
            return lineage
    return Walk(downstream=False)(graph, uids)


def affected(graph: Graph, recall: Recall) -> Lineage:
    return Walk(downstream=True)(graph, recall.targets)


def to_rerun(graph: Graph, recall: Recall) -> list[Activity]:
    """The activities to run again, in order, starting with those that made the bad data."""
    makers = relations.latest_generator(graph, Kind.ENTITY.among(recall.targets))
    later = Subgraph(graph, affected(graph, recall)).activities_in_order()
    first = sorted(graph.load(makers, Activity).values(), key=lambda activity: activity.start or 0)
    return first + [activity for activity in later if activity.uid not in makers]
