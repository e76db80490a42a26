"""Reads the newest nodes, without reading the rest."""

from typing import TypeVar

from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Activity, Node
from provtrace.schema.terms import Span
from provtrace.store import Index

N = TypeVar("N", bound=Node)


def latest(graph: Graph, span: Index, count: int, kind: type[N]) -> list[N]:
    """Newest first."""
    uids = [hit.uid for hit in graph.store.find(span, count, order="newest")]
    nodes = graph.load(uids, kind)
    return [nodes[uid] for uid in uids if uid in nodes]


def latest_activities(graph: Graph, count: int, field: str = "", value: str = "") -> list[Activity]:
    return latest(graph, Span.of(Kind.ACTIVITY, field, value), count, Activity)
