"""Reads the newest nodes, without reading the rest."""

from typing import TypeVar

from provtrace.graph.chronology import by_time
from provtrace.graph.jobs import may_close_steps
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Activity, Node
from provtrace.schema.terms import Span
from provtrace.store import Index

N = TypeVar("N", bound=Node)


def latest(graph: Graph, span: Index, count: int, kind: type[N]) -> list[N]:
    """Newest first."""
    return by_time(graph.load([hit.uid for hit in graph.hits([span], count)], kind).values())


def latest_activities(graph: Graph, count: int, field: str = "", value: str = "") -> list[Activity]:
    return latest(graph, Span.of(Kind.ACTIVITY, field, value), count, Activity)


def latest_failures(graph: Graph, count: int) -> list[Activity]:
    """With those that are stored as running, and whose jobs have failed."""
    found = latest_activities(graph, count, "status", "failed")
    if may_close_steps(graph):
        running = graph.load(graph.within([Span.of(Kind.ACTIVITY, "status", "running")]), Activity)
        found += [each for each in running.values() if each.status == "failed"]
    return by_time(found)[:count]
