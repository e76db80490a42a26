"""The picture of one node's lineage, as much of it as can be drawn."""

from contextlib import suppress
from functools import partial

from provtrace.errors import UsageError
from provtrace.graph.lookup import KINDS
from provtrace.graph.picture import Picture, TooLarge, is_hub, may_exceed, neighbourhood, picture
from provtrace.graph.reading import Reading
from provtrace.graph.references import ENTITY, Reference, Sighting, resolve, resolve_one
from provtrace.graph.unwatched import remarks_on_runs, remarks_on_walk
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
    describe,
)
from provtrace.questions.extent import GLANCE, in_time_order
from provtrace.questions.paged import Nodes
from provtrace.questions.served import served
from provtrace.questions.sketch import Sketch, sketch
from provtrace.schema import nodes
from provtrace.schema.identity import Kind, Uid

_DIRECTIONS = {"up": (False,), "down": (True,), "both": (False, True)}
_NEIGHBOURS = 200
_FEW_STARTS = 5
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
    other_versions: Nodes[Entity]
    """The other files that a picture downstream starts from, unless it is of `one_version`."""


@served()
def drawn(reading: Reading, reference: Reference, view: View) -> Drawn:
    graph, node = reading.graph, resolve_one(reading, reference)
    if reference.as_of:
        reading.remarks += (f"Uncertain: {doubt}." for doubt in resolve(reading, reference).doubts if doubt)
    others = other_versions(reading, node, view)
    also = [] if view.one_version else others
    shown, is_agent = picture_for(reading, node, also, view), isinstance(node, nodes.Agent)
    for uid in (node.uid, current(graph, [node.uid])[node.uid], name_of(node.uid)):
        if uid in shown.nodes:
            node = graph.load([uid], nodes.Described)[uid]
            break
    folded = sketch(
        graph, shown, [node.uid, *([] if also[_FEW_STARTS:] else also)], view.opened, is_agent or view.agents
    )
    doubts = {uid: doubt for uid, doubt in shown.doubts.items() if doubt}
    entities, activities, agents = (
        in_time_order(reading, kind.among(shown.nodes - {node.uid, *also}), GLANCE).doubting(doubts)
        for kind in KINDS
    )
    return Drawn(
        describe(node),
        folded,
        entities,
        activities,
        agents,
        shown.is_whole,
        in_time_order(reading, others, GLANCE),
    )


def picture_for(reading: Reading, node: nodes.Described, also: list[Uid], view: View) -> Picture:
    """`also` are the other versions to start from."""
    graph, shown = reading.graph, _picture(reading, node, also, view)
    if view.direction == "down" and shown.is_whole and not isinstance(node, nodes.Agent):
        reading.remarks += remarks_on_walk(graph, lambda: Walk(True, view.depth)(graph, [node.uid, *also]))
    else:
        reading.remarks += remarks_on_runs(graph, lambda: Kind.ACTIVITY.among(shown.nodes))
    return shown


def other_versions(reading: Reading, node: nodes.Described, view: View) -> list[Uid]:
    """What `downstream` starts from, given the path of this file."""
    if view.direction != "down" or not (node.id.startswith("file:") and "?" in node.id and node.value("uri")):
        return []
    at_path = resolve(
        reading, Reference("", Sighting(node.value("uri"), "unknown")), ENTITY, every_version=True
    )
    return [uid for uid in at_path.uids if uid != name_of(node.uid)]


def _picture(reading: Reading, node: nodes.Described, also: list[Uid], view: View) -> Picture:
    """All of the lineage or, if that is too large, the few nearest steps, or else the latest neighbours."""
    if view.direction not in _DIRECTIONS:
        raise UsageError("`direction` is up, down or both.")
    graph, directions, name = reading.graph, _DIRECTIONS[view.direction], name_of(node.uid)
    most = reading.nodes.limit // 2 if view.whole else min(_DRAWN_UNASKED, reading.nodes.limit // 2)
    if isinstance(node, nodes.Agent):
        return neighbourhood(graph, name, _DIRECTIONS["both"], most if view.whole else _NEIGHBOURS)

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
