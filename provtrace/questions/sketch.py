"""Folds a large lineage into its handful of steps, and says what it folded away."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from provtrace.graph.picture import Picture
from provtrace.graph.recalls.marks import recalled_among
from provtrace.graph.unwatched import why_unwatched
from provtrace.graph.view import Graph
from provtrace.questions.answers import describe
from provtrace.questions.labels import labels_for, minute_of
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Described, Entity, unstamped
from provtrace.schema.plans import Outline
from provtrace.wording import counted

UNFOLDED = 40
"""A picture of up to this many entities and activities is drawn in full."""
WITH_AGENTS = 12
OPENED_MEMBERS = (5, 20, 60)
"""How many members of a group are drawn after each click on it."""
MAX_SHAPES = 120
MAX_ARROWS = 400


@dataclass
class Shape:
    key: str
    kind: str
    title: str
    detail: str = ""
    members: list[Uid] = field(default_factory=list)
    """Of a group. A shape without any is the node whose uid is its key."""
    marks: list[str] = field(default_factory=list)
    """Any of `start`, `failed`, `recalled`, `uncertain` and `unwatched`."""
    group: str = ""
    """The key of the group that it is, or that it was taken out of."""
    opens: bool = False
    """Whether it is a group of which more members can be drawn."""


@dataclass
class Sketch:
    shapes: list[Shape]
    arrows: set[tuple[str, str, str]]
    remarks: list[str] = field(default_factory=list)


def sketch(
    graph: Graph,
    picture: Picture,
    start: Collection[Uid],
    opened: Collection[str] = (),
    agents: bool | None = None,
    fold: bool = True,
) -> Sketch:
    nodes = graph.load(picture.nodes, Described)
    people = Kind.AGENT.among(nodes) - set(start)
    size, remarks = len(nodes) - len(people), []
    if people and not (agents if agents is not None else not fold or size <= WITH_AGENTS):
        nodes = {uid: node for uid, node in nodes.items() if uid not in people}
        if agents is None:
            remarks.append(
                f"{len(people):,} agents are not drawn." if len(people) > 1 else "1 agent is not drawn."
            )
    edges = [edge for edge in picture.edges if edge[0] in nodes and edge[2] in nodes]

    is_large = size > (OPENED_MEMBERS[0] if Kind.AGENT.among(start) else UNFOLDED)
    groups, group_of = _groups(nodes, edges, start, opened) if fold and is_large else ([], {})
    shape_of = {member: group for group in groups for member in group.members}
    if groups:
        remarks.insert(
            0, f"{len(shape_of):,} of {len(nodes):,} nodes are folded into {counted(len(groups), 'group')}."
        )
    shape_of |= _singles([node for uid, node in nodes.items() if uid not in shape_of], group_of)
    runs = [node for node in nodes.values() if isinstance(node, Activity)]
    marked = {
        "start": start,
        "failed": [run.uid for run in runs if run.status == "failed"],
        "unwatched": [run.uid for run in runs if why_unwatched(unstamped(run.attributes))],
        "recalled": recalled_among(graph, nodes),
    }
    for mark, uids in marked.items():
        for shape in {id(shape_of[uid]): shape_of[uid] for uid in uids if uid in shape_of}.values():
            shape.marks.append(mark)

    for shape in {id(shape): shape for shape in shape_of.values()}.values() if picture.doubts else ():
        if all(map(picture.doubts.get, shape.members or [shape.key])):
            shape.marks.append("uncertain")

    arrows = {(shape_of[source].key, label, shape_of[target].key) for source, label, target in edges}
    shapes = sorted(
        {shape.key: shape for shape in shape_of.values()}.values(), key=lambda s: (s.title, s.key)
    )
    whole = Sketch(shapes, {arrow for arrow in arrows if arrow[0] != arrow[2]}, remarks)
    return _nearest(whole) if fold else whole


def sketches_of_plan(outline: Outline, counts: dict[str, int] | None) -> list[Sketch]:
    """One for each set of steps that pass data among them, the largest first. Lone steps share the last."""
    shapes = {
        name: Shape(name, "activity", name, counted(counts[name], "run") if counts else "")
        for name, _ in outline.steps
    }
    arrows: set[tuple[str, str, str]] = {
        (name, Label.USED, before) for name in shapes for before in outline.before(name)
    }
    neighbours, parts, lone = _neighbours(arrows), list[list[str]](), []
    for name in shapes:
        if not neighbours[name]:
            lone.append(name)
        elif not any(name in part for part in parts):
            parts.append(_reached([name], neighbours))
    return [
        _nearest(Sketch([shapes[name] for name in part], {arrow for arrow in arrows if arrow[0] in part}))
        for part in [*sorted(parts, key=len, reverse=True), lone]
        if part
    ]


def _singles(nodes: list[Described], group_of: dict[Uid, str]) -> dict[Uid, Shape]:
    described = {node.uid: describe(node) for node in nodes}
    labels, shapes = labels_for(described.values()), {}
    for uid, node in described.items():
        title, note = labels[node.key]
        group = (
            node.group
            if node.group and node.group.strip("-") and node.group not in title and title not in node.group
            else ""
        )
        detail = note or (minute_of(node) if getattr(node, "version", None) else "") or group
        shapes[uid] = Shape(uid, node.kind, title, detail, group=group_of.get(uid, ""))
    return shapes


def _groups(
    nodes: dict[Uid, Described],
    edges: list[tuple[Uid, str, Uid]],
    start: Collection[Uid],
    opened: Collection[str],
) -> tuple[list[Shape], dict[Uid, str]]:
    """Group activities by their step, and entities by their type and the step that made or else used them.

    Also returns the key of each node's group, whether or not it has been taken out.
    """
    context: dict[Uid, tuple[int, str]] = {}
    for source, label, target in edges:
        entity, activity, rank = (source, target, 0) if label == Label.GENERATED_BY else (target, source, 1)
        if isinstance(step := nodes[activity], Activity) and isinstance(nodes[entity], Entity):
            found = rank, f"{'for' if rank else 'from'} {step.step_name}"
            context[entity] = min(context.get(entity, found), found)

    members = defaultdict(list)
    for uid, node in nodes.items():
        if uid not in start:
            what = node.step_name if isinstance(node, Activity) else node.value("type") or ""
            members[node.kind, what, context.get(uid, (0, ""))[1]].append(node)
    groups, group_of, clicks = [], dict[Uid, str](), Counter(opened)
    for (kind, what, where), inside in members.items():
        key = f"group{kind.uid(what, where)[2:15]}"
        group_of |= {node.uid: key for node in inside}
        shown = (0, *OPENED_MEMBERS)[min(clicks[key], len(OPENED_MEMBERS))]
        if len(rest := [uid for _, uid in sorted((node.id, node.uid) for node in inside)][shown:]) > 1:
            name = f"× {what}" if what else {Kind.ENTITY: "entities", Kind.AGENT: "agents"}[kind]
            title, opens = f"{len(rest):,}{' more' if shown else ''} {name}", shown < OPENED_MEMBERS[-1]
            groups.append(Shape(key, kind.name.lower(), title, where, rest, group=key, opens=opens))
    return groups, group_of


def _neighbours(arrows: set[tuple[str, str, str]]) -> dict[str, list[str]]:
    neighbours = defaultdict(list)
    for source, _, target in sorted(arrows):
        neighbours[source].append(target)
        neighbours[target].append(source)
    return neighbours


def _reached(start: list[str], neighbours: dict[str, list[str]]) -> list[str]:
    """Nearest first."""
    queue, seen = [*start], {*start}
    for key in queue:
        queue += (fresh := [far for far in dict.fromkeys(neighbours[key]) if far not in seen])
        seen.update(fresh)
    return queue


def _nearest(whole: Sketch) -> Sketch:
    """Keep only the part around the start, if the whole is too large to lay out and read."""
    neighbours = _neighbours(whole.arrows)
    queue = _reached([shape.key for shape in whole.shapes if "start" in shape.marks][:MAX_SHAPES], neighbours)
    kept: set[str] = set()
    arrows = 0
    for key in dict.fromkeys(queue + [shape.key for shape in whole.shapes]):
        arrows += sum(far in kept for far in neighbours[key])
        if len(kept) == MAX_SHAPES or arrows > MAX_ARROWS:
            left_out = sum(len(shape.members) or 1 for shape in whole.shapes if shape.key not in kept)
            return Sketch(
                [shape for shape in whole.shapes if shape.key in kept],
                {arrow for arrow in whole.arrows if arrow[0] in kept and arrow[2] in kept},
                [*whole.remarks, f"{left_out:,} nodes further away are not drawn."],
            )
        kept.add(key)
    return whole
