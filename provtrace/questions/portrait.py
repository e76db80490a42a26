"""One node as the explorer shows it: its picture, and the facts that go beside that."""

from contextlib import suppress
from functools import partial

from provtrace.errors import UsageError
from provtrace.graph.chronology import by_time
from provtrace.graph.history import history
from provtrace.graph.latest import latest, latest_activities
from provtrace.graph.lookup import KINDS
from provtrace.graph.moves import spans_at
from provtrace.graph.picture import Picture, TooLarge, is_hub, may_exceed, neighbourhood, picture
from provtrace.graph.reading import Reading
from provtrace.graph.recalls.marks import marks_of, way_from
from provtrace.graph.references import ENTITY, ENTITY_OR_ACTIVITY, Reference, Sighting, resolve, resolve_one
from provtrace.graph.unwatched import remarks_on_runs, remarks_on_walk
from provtrace.graph.versions.nodes import as_it_stands
from provtrace.graph.versions.rule import current
from provtrace.graph.versions.timeline import timelines_of
from provtrace.graph.versions.writes import name_of
from provtrace.graph.walk import Walk
from provtrace.questions.answers import (
    Activity,
    Agent,
    Answer,
    Entity,
    Node,
    Recall,
    describe,
    describe_recall,
)
from provtrace.questions.extent import Extent, in_time_order
from provtrace.questions.paged import Nodes
from provtrace.questions.served import served
from provtrace.questions.show import Call, TemplateStep, call_tree, neighbours, template_steps
from provtrace.questions.sketch import Sketch, sketch
from provtrace.schema import nodes
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.terms import Span

_DIRECTIONS = {"up": (False,), "down": (True,), "both": (False, True)}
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
_GLANCE = Extent(glance=10)
_NEIGHBOURS = 200
_WAYS = 5
_ALIKE = 8
_FEW_STARTS = 5
_VERSIONS = 30
_DRAWN_UNASKED = 12_000
_FEWER_STEPS = (3, 1)
_VISITS_OF_A_PICTURE = 20_000


class View(Answer):
    """Which part of a node's lineage to draw, and how."""

    direction: str = "both"
    depth: int | None = None
    opened: list[str] = []
    """The keys of groups, once for each time that one was opened."""
    agents: bool | None = None
    """By default they are drawn if the picture is small."""
    whole: bool = False
    """Draw it all, even for a node with thousands of neighbours."""
    one_version: bool = False
    """Downstream of a file, leave out the other versions that have been at its path."""


class Drawn(Answer):
    node: Node
    sketch: Sketch
    entities: Nodes[Entity]
    """With the activities and agents: the other nodes of the picture, whether or not they are folded."""
    activities: Nodes[Activity]
    agents: Nodes[Agent]
    is_whole: bool
    """False if the lineage is too large, so that the picture has only its nearest part."""
    other_versions: int
    """How many more files a picture downstream starts from, unless it is of `one_version`."""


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
def drawn(reading: Reading, reference: Reference, view: View) -> Drawn:
    graph, node = reading.graph, resolve_one(reading, reference)
    if reference.as_of:
        reading.remarks += (f"Uncertain: {doubt}." for doubt in resolve(reading, reference).doubts if doubt)
    others = _other_versions(reading, node, view)
    shown, is_agent = picture_for(reading, node, view), isinstance(node, nodes.Agent)
    for uid in (node.uid, current(graph, [node.uid])[node.uid], name_of(node.uid)):
        if uid in shown.nodes:
            node = graph.load([uid], nodes.Described)[uid]
            break
    starts = [node.uid, *(() if view.one_version or others[_FEW_STARTS:] else others)]
    folded = sketch(graph, shown, starts, view.opened, is_agent or view.agents)
    doubts = {uid: doubt for uid, doubt in shown.doubts.items() if doubt}
    entities, activities, agents = (
        in_time_order(reading, kind.among(shown.nodes - {node.uid}), _GLANCE).doubting(doubts)
        for kind in KINDS
    )
    return Drawn(describe(node), folded, entities, activities, agents, shown.is_whole, len(others))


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
        if (first := neighbours(reading, node.uid, relation, _GLANCE)).uids:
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


def picture_for(reading: Reading, node: nodes.Described, view: View) -> Picture:
    graph, shown = reading.graph, _picture(reading, node, view)
    if view.direction == "down" and shown.is_whole and not isinstance(node, nodes.Agent):
        starts = [node.uid, *(() if view.one_version else _other_versions(reading, node, view))]
        reading.remarks += remarks_on_walk(graph, lambda: Walk(True, view.depth)(graph, starts))
    else:
        reading.remarks += remarks_on_runs(graph, lambda: Kind.ACTIVITY.among(shown.nodes))
    return shown


def _other_versions(reading: Reading, node: nodes.Described, view: View) -> list[Uid]:
    """What `downstream` starts from, given the path of this file."""
    if view.direction != "down" or not (node.id.startswith("file:") and "?" in node.id and node.value("uri")):
        return []
    at_path = resolve(
        reading, Reference("", Sighting(node.value("uri"), "unknown")), ENTITY, every_version=True
    )
    return [uid for uid in at_path.uids if uid != name_of(node.uid)]


def _picture(reading: Reading, node: nodes.Described, view: View) -> Picture:
    """All of the lineage or, if that is too large, the few nearest steps, or else the latest neighbours."""
    if view.direction not in _DIRECTIONS:
        raise UsageError("`direction` is up, down or both.")
    graph, directions, name = reading.graph, _DIRECTIONS[view.direction], name_of(node.uid)
    most = reading.nodes.limit // 2 if view.whole else min(_DRAWN_UNASKED, reading.nodes.limit // 2)
    if isinstance(node, nodes.Agent):
        return neighbourhood(graph, name, _DIRECTIONS["both"], most if view.whole else _NEIGHBOURS)

    also = [] if view.one_version else _other_versions(reading, node, view)

    def draw(depth: int | None) -> Picture | None:
        with suppress(TooLarge):
            return picture(
                graph, node.uid, [Walk(downstream, depth) for downstream in directions], most, also
            )
        return None

    # A table that has a vast lineage over all its history may have a small one in one version.
    is_one_version = view.direction != "down" and timelines_of(graph, [node.uid])
    is_vast = is_hub(graph, name, directions) or (
        not is_one_version and may_exceed(graph, [name, *also], directions, most)
    )
    if (view.whole or not is_vast) and (whole := draw(view.depth)):
        return whole
    for depth in (view.depth, *(each for each in _FEWER_STEPS if view.depth is None or each < view.depth)):
        if near := graph.meter.attempt(_VISITS_OF_A_PICTURE, partial(draw, depth)):
            return near._replace(is_whole=depth == view.depth)
    return neighbourhood(graph, name, directions, _NEIGHBOURS)._replace(is_whole=False)
