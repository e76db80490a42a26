"""From what a user typed to the node that it means. Never a guess."""

from collections.abc import Collection

from provtrace.errors import ProvtraceError
from provtrace.lineage.graph import Graph
from provtrace.schema.identity import Kind, is_uid
from provtrace.schema.nodes import Activity, Described
from provtrace.schema.terms import Span

KINDS = (Kind.ENTITY, Kind.ACTIVITY, Kind.AGENT)
_LISTED = 20


class Ambiguous(ProvtraceError):
    def __init__(self, id: str, matches: list[Described]) -> None:
        listed = sorted(map(_identify, matches))
        more = f"; and {len(listed) - _LISTED:,} more" if len(listed) > _LISTED else ""
        super().__init__(
            f"The id {id!r:.100} matches {len(listed):,} nodes: {'; '.join(listed[:_LISTED])}{more}. "
            "Give a scenario and service, or use a uid as the id."
        )


def lookup(
    graph: Graph,
    id: str,
    kinds: Collection[Kind] = KINDS,
    scenario: str | None = None,
    service: str | None = None,
) -> Described | None:
    """The one node of these kinds with this id or, failing that, this uid."""
    matches: list[Described] = []
    if scenario is None and service is None:
        matches += graph.load([kind.uid(id) for kind in kinds if kind != Kind.ACTIVITY], Described).values()
    if Kind.ACTIVITY in kinds:
        matches += _activities(graph, id, scenario, service)
    if not matches and is_uid(id) and id.startswith(tuple(kinds)):
        matches += graph.load([id], Described).values()
    if len(matches) > 1:
        raise Ambiguous(id, matches)
    return matches[0] if matches else None


def _activities(graph: Graph, id: str, scenario: str | None, service: str | None) -> Collection[Activity]:
    if scenario is not None and service is not None:
        return graph.load([Kind.ACTIVITY.uid(scenario, service, id)], Activity).values()
    return [
        activity
        for activity in graph.scan(Span.of(Kind.ACTIVITY, "id", id), Activity)
        if scenario in (None, activity.scenario) and service in (None, activity.service)
    ]


def _identify(node: Described) -> str:
    if isinstance(node, Activity):
        return f"activity of service {node.service!r} in scenario {node.scenario!r} ({node.uid})"
    return f"{type(node).__name__.lower()} ({node.uid})"
