"""Folds a large lineage into its handful of steps, and says what it folded away."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from provtrace.graph.picture import Picture
from provtrace.graph.recalls.marks import recalled_among
from provtrace.graph.view import Graph
from provtrace.questions.answers import describe
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Described, Entity
from provtrace.schema.plans import Outline

UNFOLDED = 40
"""A picture of up to this many entities and activities is drawn in full."""
WITH_AGENTS = 12
OPENED_MEMBERS = 5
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
    """Any of `start`, `failed`, `recalled` and `uncertain`."""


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
        remarks.append(
            f"{len(people):,} agents are not drawn." if len(people) > 1 else "1 agent is not drawn."
        )
    edges = [edge for edge in picture.edges if edge[0] in nodes and edge[2] in nodes]

    groups = (
        _groups(nodes, edges, start, opened)
        if fold and size > (OPENED_MEMBERS if Kind.AGENT.among(start) else UNFOLDED)
        else []
    )
    shape_of = {member: group for group in groups for member in group.members}
    if groups:
        remarks.insert(
            0, f"{len(shape_of):,} of {len(nodes):,} nodes are folded into {len(groups):,} groups."
        )
    shape_of |= {uid: _single(node) for uid, node in nodes.items() if uid not in shape_of}
    failed = [uid for uid, node in nodes.items() if isinstance(node, Activity) and node.status == "failed"]
    for mark, uids in {"start": start, "failed": failed, "recalled": recalled_among(graph, nodes)}.items():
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


def sketch_of_plan(outline: Outline, counts: dict[str, int]) -> Sketch:
    shapes = [
        Shape(name, "activity", name, f"{counts[name]:,} runs" if counts[name] != 1 else "1 run")
        for name, _ in outline.steps
    ]
    return _nearest(
        Sketch(shapes, {(s.key, Label.USED, before) for s in shapes for before in outline.before(s.key)})
    )


def _single(node: Described) -> Shape:
    shown = describe(node)
    return Shape(node.uid, shown.kind, shown.title, "" if shown.group == shown.title else shown.group or "")


def _groups(
    nodes: dict[Uid, Described],
    edges: list[tuple[Uid, str, Uid]],
    start: Collection[Uid],
    opened: Collection[str],
) -> list[Shape]:
    """Group activities by their step, and entities by their type and the step that made or else used them."""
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
    groups = []
    for (kind, what, where), inside in members.items():
        key = f"group{kind.uid(what, where)[2:15]}"
        shown = min(len(inside), OPENED_MEMBERS * Counter(opened)[key], MAX_SHAPES // 2)
        if len(rest := [uid for _, uid in sorted((node.id, node.uid) for node in inside)][shown:]) > 1:
            name = f"× {what}" if what else {Kind.ENTITY: "entities", Kind.AGENT: "agents"}[kind]
            groups.append(
                Shape(key, kind.name.lower(), f"{len(rest):,}{' more' if shown else ''} {name}", where, rest)
            )
    return groups


def _nearest(whole: Sketch) -> Sketch:
    """Keep only the part around the start, if the whole is too large to lay out and read."""
    neighbours = defaultdict(list)
    for source, _, target in sorted(whole.arrows):
        neighbours[source].append(target)
        neighbours[target].append(source)
    queue = [shape.key for shape in whole.shapes if "start" in shape.marks][:MAX_SHAPES]
    seen = set(queue)
    for key in queue:
        queue += (fresh := [far for far in dict.fromkeys(neighbours[key]) if far not in seen])
        seen.update(fresh)
    kept: set[str] = set()
    arrows = 0
    for key in queue + [shape.key for shape in whole.shapes if shape.key not in seen]:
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
