"""One node as the explorer shows it: its picture, and the facts that go beside that."""

from functools import partial
from typing import Any

from provtrace.errors import UsageError
from provtrace.graph.chronology import by_time
from provtrace.graph.history import history
from provtrace.graph.latest import latest
from provtrace.graph.moves import spans_at
from provtrace.graph.picture import Picture, is_hub, neighbourhood, picture
from provtrace.graph.reading import Reading
from provtrace.graph.recalls.marks import marks_of, way_from
from provtrace.graph.references import ENTITY, Reference, resolve_one
from provtrace.graph.unwatched import remarks_on_runs, remarks_on_walk
from provtrace.graph.versions.rule import current
from provtrace.graph.versions.timeline import timelines_of
from provtrace.graph.versions.writes import name_of
from provtrace.graph.walk import Walk
from provtrace.questions.answers import (
    Activity,
    Answer,
    Entity,
    Node,
    Recall,
    describe,
    describe_recall,
    doubted,
)
from provtrace.questions.extent import Extent
from provtrace.questions.paged import Nodes
from provtrace.questions.served import served
from provtrace.questions.show import Call, TemplateStep, call_tree, neighbours, template_steps
from provtrace.questions.sketch import Sketch, sketch
from provtrace.schema import nodes
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span

_DIRECTIONS = {"up": (False,), "down": (True,), "both": (False, True)}
_ORDER = (Kind.ENTITY, Kind.ACTIVITY, Kind.AGENT)
_LISTED = 25
_NEIGHBOURS = 200
_WAYS = 5
_VERSIONS = 8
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
    rows: tuple[int, int] | None = None
    """From where to where to list its nodes. By default, all are listed."""


class Drawn(Answer):
    node: Node
    sketch: Sketch
    others: list[Node]
    """The other nodes of the picture, whether or not they are folded: those that the view asks for."""
    other_count: int
    is_whole: bool
    """False if the picture has only the node's latest neighbours."""


class Way(Answer):
    """How a recall reaches a node."""

    recall: Recall
    path: list[Node]


class Context(Answer):
    ways: list[Way]
    """For the latest few of its recalls."""
    versions: list[Entity] = []
    """The latest, newest first."""
    makers: Nodes[Activity] | None = None
    originals: Nodes[Entity] | None = None
    calls: list[Call] | None = None
    """Its call tree or, if that is too large, None."""
    callers: Nodes[Activity] | None = None
    callees: Nodes[Activity] | None = None
    template_steps: list[TemplateStep] = []


@served()
def bare_node(reading: Reading, reference: Reference, kinds: list[Kind]) -> Node:
    return describe(resolve_one(reading, reference, kinds))


@served()
def drawn(reading: Reading, reference: Reference, view: View) -> Drawn:
    graph, node = reading.graph, resolve_one(reading, reference)
    shown, is_agent = picture_for(reading, node, view), isinstance(node, nodes.Agent)
    for uid in (node.uid, current(graph, [node.uid])[node.uid], name_of(node.uid)):
        if uid in shown.nodes:
            node = graph.load([uid], nodes.Described)[uid]
            break
    folded = sketch(graph, shown, [node.uid], view.opened, is_agent or view.agents)
    if not shown.is_whole:
        folded.remarks.append(
            f"Only its direct neighbours are shown, and of each kind the latest {_NEIGHBOURS}."
        )
    others = by_time(graph.load(shown.nodes - {node.uid}, nodes.Described).values())
    others.sort(key=lambda other: _ORDER.index(other.kind))
    rows = [
        doubted(describe(each), shown.doubts)
        for each in others[slice(*view.rows) if view.rows else slice(None)]
    ]
    return Drawn(describe(node), folded, rows, len(others), shown.is_whole)


@served()
def context(reading: Reading, reference: Reference) -> Context:
    graph, node = reading.graph, resolve_one(reading, reference)

    def first_few(relation: str) -> Nodes[Any]:
        return neighbours(reading, node.uid, relation, Extent(), _LISTED)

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
        found.makers, found.originals = first_few("generated_by"), first_few("copy_candidates")
    elif isinstance(node, nodes.Activity):
        found.template_steps = template_steps(reading, node)
        if (tree := call_tree(reading, node)).is_fetched:
            found.calls = list(tree)
        else:
            found.callers, found.callees = first_few("callers"), first_few("callees")
    return found


@served()
def alike(reading: Reading, reference: Reference) -> list[Entity]:
    """Its latest versions, and the latest entities with the same type or name, to compare it with."""
    node = resolve_one(reading, reference, ENTITY)
    earlier = history(reading.graph, [name_of(node.uid)], _VERSIONS)[::-1]
    spans = [Span.of(Kind.ENTITY, key, value) for key in ("type", "name") if (value := node.value(key))]
    found = {each.uid: each for span in spans for each in latest(reading.graph, span, 20, nodes.Entity)}
    others = [*reading.graph.load(earlier[:_VERSIONS], nodes.Entity).values(), *by_time(found.values())]
    own = {node.uid, name_of(node.uid), *current(reading.graph, [node.uid]).values()}
    return [describe(each) for each in others if each.uid not in own]


def picture_for(reading: Reading, node: nodes.Described, view: View) -> Picture:
    graph, shown = reading.graph, _picture(reading, node, view)
    if view.direction == "down" and shown.is_whole and not isinstance(node, nodes.Agent):
        reading.remarks += remarks_on_walk(graph, lambda: Walk(True, view.depth)(graph, [node.uid]))
    else:
        reading.remarks += remarks_on_runs(graph, lambda: Kind.ACTIVITY.among(shown.nodes))
    return shown


def _picture(reading: Reading, node: nodes.Described, view: View) -> Picture:
    if view.direction not in _DIRECTIONS:
        raise UsageError("`direction` is up, down or both.")
    graph, directions, most = reading.graph, _DIRECTIONS[view.direction], reading.nodes.limit // 2
    if isinstance(node, nodes.Agent):
        around = neighbourhood(graph, node.uid, _DIRECTIONS["both"], most if view.whole else _NEIGHBOURS)
        if view.whole and not around.is_whole:
            raise UsageError(
                f"This agent has over {most:,} neighbours, too many to draw. Use provtrace show."
            )
        return around
    draw = partial(
        picture, graph, node.uid, [Walk(downstream, view.depth) for downstream in directions], most
    )
    if view.depth == 0 or view.whole or not is_hub(graph, name_of(node.uid), directions):
        return draw()
    # A table that is a hub over all its history may have few neighbours in one version.
    small = graph.meter.attempt(_VISITS_OF_A_PICTURE, draw) if timelines_of(graph, [node.uid]) else None
    return small or neighbourhood(graph, name_of(node.uid), directions, _NEIGHBOURS)._replace(is_whole=False)
