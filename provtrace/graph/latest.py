"""Reads the nodes that were recorded last, without reading the rest."""

from typing import TypeVar

from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Activity, Node
from provtrace.schema.terms import Span

N = TypeVar("N", bound=Node)


def latest(graph: Graph, span: Span, count: int, kind: type[N]) -> list[N]:
    """Those that were recorded last, newest first."""
    uids = [hit.uid for hit in reversed(graph.store.find(span, -count))]
    nodes = graph.load(uids, kind)
    return [nodes[uid] for uid in uids if uid in nodes]


def latest_activities(graph: Graph, count: int, field: str = "", value: str = "") -> list[Activity]:
    found = latest(graph, Span.of(Kind.ACTIVITY, field, value), count, Activity)
    return sorted(found, key=lambda activity: activity.start or 0, reverse=True)
