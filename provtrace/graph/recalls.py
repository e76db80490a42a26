"""What standing recalls affect. Worked out on reading, so they cover results that are recorded later."""

from collections import defaultdict
from collections.abc import Collection

from provtrace.graph import relations
from provtrace.graph.subgraph import Subgraph
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage, Walk
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Described, Recall
from provtrace.schema.terms import Span


def all_recalls(graph: Graph) -> list[Recall]:
    return sorted(graph.scan(Span.of(Kind.RECALL), Recall), key=lambda recall: recall.time)


def standing(graph: Graph) -> list[Recall]:
    return [recall for recall in all_recalls(graph) if recall.withdrawn is None]


def recalls_of(graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Recall]]:
    """The recalls that affect each of these entities and activities. It reads only what is upstream of them."""
    asked = Kind.ENTITY.among(uids) | Kind.ACTIVITY.among(uids)
    if not (asked and (recalls := standing(graph))):
        return {}
    subgraph = Subgraph(graph, Walk(downstream=False)(graph, asked))
    found = defaultdict(list)
    for recall in recalls:
        reached = set(subgraph.trails(recall.targets, downstream=True))
        for uid in asked & (reached | relations.step_activity(graph, Kind.STEP.among(reached))):
            found[uid].append(recall)
    return dict(found)


def way_from(graph: Graph, recall: Recall, uid: Uid) -> list[Described]:
    """A shortest path from what was recalled to a node that it affects."""
    subgraph = Subgraph(graph, Walk(downstream=False)(graph, [uid]))
    trails = subgraph.trails(recall.targets, downstream=True)
    ends = sorted(trails.keys() & {uid, *(~relations.step_activity)(graph, Kind.ACTIVITY.among([uid]))})
    nodes = graph.load(path := subgraph.path(trails, ends[0], downstream=True) if ends else [], Described)
    return [nodes[each] for each in path]


def affected(graph: Graph, recall: Recall) -> Lineage:
    return Walk(downstream=True)(graph, recall.targets)


def to_rerun(graph: Graph, recall: Recall) -> list[Activity]:
    """The activities to run again, in order, starting with those that made the bad data."""
    makers = relations.latest_generator(graph, Kind.ENTITY.among(recall.targets))
    later = Subgraph(graph, affected(graph, recall)).activities_in_order()
    first = sorted(graph.load(makers, Activity).values(), key=lambda activity: activity.start or 0)
    return first + [activity for activity in later if activity.uid not in makers]
