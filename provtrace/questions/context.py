"""The facts that go beside a node's picture: its recalls, versions and neighbours, and what to compare it with."""

from provtrace.graph.chronology import by_time
from provtrace.graph.history import history
from provtrace.graph.latest import latest, latest_activities
from provtrace.graph.moves import spans_at
from provtrace.graph.reading import Reading
from provtrace.graph.recalls.marks import marks_of, way_from
from provtrace.graph.references import ENTITY_OR_ACTIVITY, Reference, resolve_one
from provtrace.graph.versions.nodes import as_it_stands
from provtrace.graph.versions.rule import current
from provtrace.graph.versions.writes import name_of
from provtrace.questions.answers import (
    Answer,
    Entity,
    Node,
    Recall,
    describe,
    describe_recall,
)
from provtrace.questions.extent import GLANCE
from provtrace.questions.paged import Nodes
from provtrace.questions.served import served
from provtrace.questions.show import Call, TemplateStep, call_tree, neighbours, template_steps
from provtrace.schema import nodes
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span

_RELATIONS = {
    Kind.ENTITY: (
        "generated_by",
        "was_attributed_to",
        "copy_candidates",
        "inferred_copies",
        "was_used_by",
        "was_setup_of",
    ),
    Kind.ACTIVITY: (
        "used",
        "setups",
        "generated",
        "agents",
        "callers",
        "callees",
        "submitted_by",
        "submitted_jobs",
    ),
    Kind.AGENT: ("principals", "delegates", "activities", "entities"),
}
_WAYS = 5
_ALIKE = 8
_VERSIONS = 30


class Way(Answer):
    """How a recall reaches a node."""

    recall: Recall
    path: list[Node]


class Neighbours(Answer):
    relation: str
    nodes: Nodes[Node]


class Context(Answer):
    ways: list[Way]
    """For the latest few of its recalls."""
    versions: list[Entity] = []
    """The latest, newest first."""
    neighbours: list[Neighbours] = []
    calls: list[Call] | None = None
    """Its call tree or, if that is too large, None."""
    template_steps: list[TemplateStep] = []


@served()
def bare_node(reading: Reading, reference: Reference, kinds: list[Kind]) -> Node:
    return describe(as_it_stands(reading.graph, resolve_one(reading, reference, kinds)))


@served()
def context(reading: Reading, reference: Reference) -> Context:
    graph, node = reading.graph, resolve_one(reading, reference)
    marks = [mark for mark in marks_of(graph, [node.uid]).get(node.uid, []) if not mark.is_partial][:_WAYS]
    ways = (
        Way(describe_recall(*mark[:2]), [*map(describe, way_from(graph, mark.recall, node.uid))])
        for mark in marks
    )
    found = Context([*ways])
    if isinstance(node, nodes.Entity):
        at_place = graph.hits(spans_at(graph, uri), _VERSIONS) if (uri := node.value("uri")) else []
        still = [
            e.uid
            for e in graph.load([hit.uid for hit in at_place], nodes.Entity).values()
            if e.value("uri") == uri
        ]
        versions = history(graph, {name_of(node.uid), *still}, _VERSIONS)[-_VERSIONS:]
        found.versions = [*map(describe, graph.load(versions[::-1], nodes.Entity).values())]
    elif isinstance(node, nodes.Activity):
        found.template_steps = template_steps(reading, node)
        found.calls = list(tree) if (tree := call_tree(reading, node)).is_fetched else None
    for relation in _RELATIONS[node.kind]:
        if (first := neighbours(reading, node.uid, relation, GLANCE)).uids:
            found.neighbours.append(Neighbours(relation, first))
    return found


@served()
def alike(reading: Reading, reference: Reference) -> list[Node]:
    """To compare it with: its latest versions and the latest entities of its type or name, or its job's runs."""
    node = resolve_one(reading, reference, ENTITY_OR_ACTIVITY)
    if isinstance(node, nodes.Activity):
        runs = latest_activities(
            reading.graph, 2 * _ALIKE, "type" if node.value("type") else "service", node.step_name
        )
        return [describe(each) for each in runs if each.uid != node.uid]
    earlier = history(reading.graph, [name_of(node.uid)], _ALIKE)[::-1]
    spans = [Span.of(Kind.ENTITY, key, value) for key in ("type", "name") if (value := node.value(key))]
    found = {
        each.uid: each for span in spans for each in latest(reading.graph, span, 2 * _ALIKE, nodes.Entity)
    }
    others = [*reading.graph.load(earlier[:_ALIKE], nodes.Entity).values(), *by_time(found.values())]
    own = {node.uid, name_of(node.uid), *current(reading.graph, [node.uid]).values()}
    return [describe(each) for each in others if each.uid not in own]
