"""One node as the explorer shows it: its picture, and the facts that go beside that."""

from datetime import datetime

from provtrace.errors import UsageError
from provtrace.graph import relations
from provtrace.graph.copies import candidates
from provtrace.graph.latest import latest
from provtrace.graph.picture import Picture, picture
from provtrace.graph.reading import Reading
from provtrace.graph.recalls import recalls_of, way_from
from provtrace.graph.references import ENTITY, Reference, resolve_one
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.questions.answers import Activity, Answer, Entity, Node, Recall, describe, describe_recall
from provtrace.questions.paged import Nodes, paged
from provtrace.questions.served import served
from provtrace.questions.show import Call, TemplateStep, call_tree, template_steps
from provtrace.questions.sketch import Sketch, sketch
from provtrace.schema import nodes
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from provtrace.schema.times import moment
from provtrace.store import Ends

_DIRECTIONS = {"up": (False,), "down": (True,), "both": (False, True)}
_ORDER = (Kind.ENTITY, Kind.ACTIVITY, Kind.AGENT)
_LISTED = 25
_AGENTS_ACTIVITIES = 200


class View(Answer):
    """Which part of a node's lineage to draw, and how."""

    direction: str = "both"
    depth: int | None = None
    opened: list[str] = []
    """The keys of groups, once for each time that one was opened."""
    agents: bool | None = None
    """By default they are drawn if the picture is small."""


class Drawn(Answer):
    node: Node
    sketch: Sketch
    others: Nodes[Node]
    """All the other nodes of the picture, whether or not they are folded."""


class Way(Answer):
    """How a recall reaches a node."""

    recall: Recall
    path: list[Node]


class Version(Answer):
    entity: Entity
    last_seen: datetime | None


class Context(Answer):
    ways: list[Way]
    versions: list[Version] = []
    makers: list[Activity] = []
    originals: list[Entity] = []
    calls: list[Call] = []
    template_steps: list[TemplateStep] = []


@served()
def bare_node(reading: Reading, reference: Reference, kinds: list[Kind]) -> Node:
    return describe(resolve_one(reading, reference, kinds))


@served()
def drawn(reading: Reading, reference: Reference, view: View) -> Drawn:
    node = resolve_one(reading, reference)
    whole, is_agent = picture_for(reading, node, view), isinstance(node, nodes.Agent)
    folded = sketch(reading.graph, whole, [node.uid], view.opened, is_agent or view.agents)
    if is_agent and len(whole.nodes) > _AGENTS_ACTIVITIES:
        folded.remarks.append(
            f"At most {_AGENTS_ACTIVITIES} activities, the latest, and as many entities are shown."
        )
    others = reading.graph.load(whole.nodes - {node.uid}, nodes.Described).values()
    return Drawn(
        describe(node),
        folded,
        paged(reading, sorted(others, key=lambda n: (_ORDER.index(n.kind), n.id, n.uid))),
    )


@served()
def context(reading: Reading, reference: Reference) -> Context:
    graph, node = reading.graph, resolve_one(reading, reference)
    recalls = recalls_of(graph, [node.uid]).get(node.uid, [])
    found = Context(
        [Way(describe_recall(r), [*map(describe, way_from(graph, r, node.uid))]) for r in recalls]
    )
    if isinstance(node, nodes.Entity):
        uri = node.value("uri")
        versions = latest(graph, Span.of(Kind.ENTITY, "uri", uri), _LISTED, nodes.Entity) if uri else []
        versions.sort(key=nodes.Entity.recency, reverse=True)
        found.versions = [Version(describe(version), moment(version.last_seen)) for version in versions]
        makers = graph.load(sorted(relations.generators(graph, [node.uid]))[:_LISTED], nodes.Activity)
        found.makers = [describe(maker) for maker in makers.values()]
        found.originals = [describe(file) for file in candidates(graph, [node.uid]).get(node.uid, [])]
    elif isinstance(node, nodes.Activity):
        found.calls, found.template_steps = call_tree(reading, node), template_steps(reading, node)
    return found


@served()
def alike(reading: Reading, reference: Reference) -> list[Entity]:
    """The latest entities with the same type or name, to compare it with."""
    node = resolve_one(reading, reference, ENTITY)
    spans = [Span.of(Kind.ENTITY, key, value) for key in ("type", "name") if (value := node.value(key))]
    found = {each.uid: each for span in spans for each in latest(reading.graph, span, 20, nodes.Entity)}
    return sorted(
        (describe(each) for uid, each in found.items() if uid != node.uid), key=lambda each: each.id
    )


def picture_for(reading: Reading, node: nodes.Described, view: View) -> Picture:
    if isinstance(node, nodes.Agent):
        return _agents_picture(reading.graph, node)
    if view.direction not in _DIRECTIONS:
        raise UsageError("`direction` is up, down or both.")
    walks = [Walk(downstream, view.depth) for downstream in _DIRECTIONS[view.direction]]
    return picture(reading.graph, [node.uid], walks, reading.nodes.limit // 2)


def _agents_picture(graph: Graph, agent: nodes.Agent) -> Picture:
    lists = (Ends(agent.uid, label, reverse=True) for label in (Label.ASSOCIATED_WITH, Label.DONE_FOR))
    activities = {
        hit.uid for each in lists for hit in graph.store.find(each, _AGENTS_ACTIVITIES, order="newest")
    }
    principals = relations.principals(graph, [agent.uid])
    authored = sorted((~relations.authors)(graph, [agent.uid]))[:_AGENTS_ACTIVITIES]
    edges = {(uid, Label.ASSOCIATED_WITH, agent.uid) for uid in activities}
    edges |= {(uid, Label.ATTRIBUTED_TO, agent.uid) for uid in authored}
    edges |= {(agent.uid, Label.ACTED_FOR, principal) for principal in principals}
    return Picture({agent.uid, *activities, *authored, *principals}, set(edges), set())
