"""Finds the node that an id or uid names. An id that several share is an error."""

from collections.abc import Collection
from itertools import product, starmap

from provtrace.errors import Ambiguous, UsageError
from provtrace.graph import runs
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, is_uid
from provtrace.schema.iris import SERVICE, encoded
from provtrace.schema.masking import mask_id, stored_spellings
from provtrace.schema.nodes import Activity, Described
from provtrace.schema.terms import Span

KINDS = (Kind.ENTITY, Kind.ACTIVITY, Kind.AGENT)
_LISTED = 20


def kinds_named(name: str | None) -> list[Kind]:
    """The kind with this name or, with none given, all three."""
    if kinds := [kind for kind in KINDS if name in (None, kind.name.lower())]:
        return kinds
    raise UsageError("A kind is entity, activity or agent.")


def lookup(
    graph: Graph,
    id: str,
    kinds: Collection[Kind] = KINDS,
    scenario: str | None = None,
    service: str | None = None,
) -> Described | None:
    """The one node of these kinds with this id, as it was sent or as it is stored, or else with this uid."""
    matches: list[Described] = []
    if scenario is None and service is None:
        uids = [kind.uid(each) for kind in kinds if kind != Kind.ACTIVITY for each in stored_spellings(id)]
        matches += graph.load(uids, Described).values()
    if Kind.ACTIVITY in kinds:
        matches += _activities(graph, id, scenario, service)
    if not matches and is_uid(id) and id.startswith(tuple(kinds)):
        matches += graph.load([id], Described).values()
    matches = _one_for_each_run(graph, matches)
    if len(matches) > 1:
        raise _ambiguous(id, matches)
    return matches[0] if matches else None


def lookup_imported(
    graph: Graph, name: str, kinds: Collection[Kind], scenario: str | None
) -> Described | None:
    """The one node that an imported PROV file calls so, although its id is percent-encoded or local to the file."""
    spans = [Span.of(kind, field, encoded(name)) for kind in kinds for field in ("id", "local")]
    matches = [
        node
        for node in graph.load(graph.within(spans), Described).values()
        if (
            node.service == SERVICE and scenario in (None, node.scenario)
            if isinstance(node, Activity)
            else node.value("iri")
        )
    ]
    if len(matches) > 1:
        raise _ambiguous(name, matches)
    return matches[0] if matches else None


def _activities(graph: Graph, id: str, scenario: str | None, service: str | None) -> Collection[Activity]:
    ids = stored_spellings(id)
    scenarios, services = (None if name is None else stored_spellings(name) for name in (scenario, service))
    if scenarios and services:
        return graph.load([*starmap(Kind.ACTIVITY.uid, product(scenarios, services, ids))], Activity).values()
    return [
        activity
        for each in ids
        for activity in graph.scan(Span.of(Kind.ACTIVITY, "id", each), Activity)
        if (not scenarios or activity.scenario in scenarios)
        and (not services or activity.service in services)
    ]


def _one_for_each_run(graph: Graph, matches: list[Described]) -> list[Described]:
    """A twin that has steps of its own can still be picked out by its uid or service."""
    uids = [node.uid for node in matches if isinstance(node, Activity)]
    joined = runs.twins(graph, uids if len(uids) > 1 else runs.placeholders(graph, uids))
    nodes = (joined[node.uid][0] if node.uid in joined else node for node in matches)
    return list({node.uid: node for node in nodes}.values())


def _ambiguous(id: str, matches: list[Described]) -> Ambiguous:
    listed = sorted(map(_identify, matches))
    more = f"; and {len(listed) - _LISTED:,} more" if len(listed) > _LISTED else ""
    return Ambiguous(
        f"The id {mask_id(id)!r:.100} matches {len(listed):,} nodes: {'; '.join(listed[:_LISTED])}{more}. "
        "Give a kind, scenario or service, or use a uid as the id."
    )


def _identify(node: Described) -> str:
    if isinstance(node, Activity):
        return f"activity of service {node.service!r} in scenario {node.scenario!r} ({node.uid})"
    unmasked = " stored with its credential" if mask_id(node.id) != node.id else ""
    return f"{type(node).__name__.lower()}{unmasked} ({node.uid})"
