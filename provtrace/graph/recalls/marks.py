"""What standing recalls affect. Worked out on reading, so they cover results that are recorded later."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

from provtrace.graph import relations
from provtrace.graph.chronology import Order, by_time
from provtrace.graph.flow import Flow
from provtrace.graph.recalls.targets import recalled, touched_by
from provtrace.graph.subgraph import Subgraph, places_in
from provtrace.graph.versions import rule
from provtrace.graph.versions.rule import Doubt, Links, first, joined, written_by
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage, Walk
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Described, Recall, Step
from provtrace.schema.terms import Span

_MANY_STEPS = 2000
_FEW_STEPS = 50


class Mark(NamedTuple):
    """A recall that affects a node."""

    recall: Recall
    doubt: Doubt = None
    is_partial: bool = False
    """The node is an activity, and has results that are clean."""


def all_recalls(graph: Graph, order: Order = "newest") -> list[Recall]:
    return by_time(graph.scan(Span.of(Kind.RECALL), Recall), order)


def standing(graph: Graph, order: Order = "newest") -> list[Recall]:
    return [recall for recall in all_recalls(graph, order) if recall.withdrawn is None]


def marks_of(graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Mark]]:
    """The recalls that affect each of these entities, versions and activities, newest first."""
    marks: dict[Uid, list[Mark]] = {}
    for spread in _spreads(graph, uids):
        for uid, found in spread.marks():
            marks[uid] = (
                sorted(marks[uid] + found, key=lambda mark: -mark.recall.time) if uid in marks else found
            )
    return marks


def recalls_of(graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Recall]]:
    """Likewise, leaving out those that affect only some of an activity's results."""
    whole = (
        (uid, [m.recall for m in marks if not m.is_partial]) for uid, marks in marks_of(graph, uids).items()
    )
    return {uid: recalls for uid, recalls in whole if recalls}


def recalled_among(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return {
        uid for spread in _spreads(graph, uids) for uid, bits in spread.bits() if bits.any & ~bits.partial
    }


def way_from(graph: Graph, recall: Recall, uid: Uid) -> list[Described]:
    """A shortest path from what was recalled to a node that it affects."""
    path = _Spread(graph, [recall], {uid}).path_to(uid)
    nodes = graph.load(path, Described)
    return [nodes[each] for each in path if each in nodes]


def _spreads(graph: Graph, uids: Collection[Uid]) -> Iterator["_Spread"]:
    asked = Kind.ENTITY.among(uids) | Kind.ACTIVITY.among(uids)
    recalls = standing(graph) if asked else []
    groups = defaultdict(list)
    for recall in recalls:  # each recall of a column takes ways of its own
        groups[recall.is_lasting, recall.column and recall.uid].append(recall)
    return (_Spread(graph, group, asked) for group in groups.values())


class _Bits(NamedTuple):
    """The recalls that may affect a node, those that surely do, and those that leave some of its results clean."""

    any: int
    sure: int
    partial: int


class _Spread:
    """How far some recalls reach towards some nodes. For each node there is a bit for each recall."""

    def __init__(self, graph: Graph, recalls: list[Recall], asked: set[Uid]) -> None:
        self._graph, self._recalls, self._flow = graph, recalls, Flow(lasting=recalls[0].is_lasting)
        self._activities = Kind.ACTIVITY.among(asked)
        self._parts = _as_they_stand(graph, asked - self._activities)
        targets = {name_of(uid) for recall in recalls for uid in recall.targets}
        graph.load(targets, Described)  # fills the cache
        self._steps: dict[Uid, list[Uid]] = {}
        self._doubts: dict[int, Links] = {}
        if recalls[0].column:
            self._follow_column(touched_by(graph, recalls[0]))
        else:
            self._follow(Subgraph(graph, self._between()))
        activities = relations.step_activity.of_each(graph, Kind.STEP.among(self._reached))
        for step, (activity,) in activities.items():
            if activity in self._activities:
                self._parts.setdefault(activity, {})[step] = None

    def bits(self) -> Iterator[tuple[Uid, _Bits]]:
        for uid, parts in self._parts.items():
            bits = sure = 0
            for part, doubt in parts.items():
                bits |= self._reached.get(part, 0)
                sure |= 0 if doubt else self._sure.get(part, 0)
            if bits:
                partial = bits & ~self._on_every_result(uid, bits) if uid in self._activities else 0
                yield uid, _Bits(bits, sure, partial)

    def marks(self) -> Iterator[tuple[Uid, list[Mark]]]:
        shared: dict[_Bits, list[Mark]] = {}  # a million nodes may have the same
        for uid, bits in self.bits():
            if bits.any != bits.sure or bits not in shared:
                doubts = {at: self._doubt(self._parts[uid], at) for at in places_in(bits.any & ~bits.sure)}
                shared[bits] = [
                    Mark(self._recalls[at], doubts.get(at), bool(bits.partial >> at & 1))
                    for at in places_in(bits.any)
                ]
            yield uid, shared[bits]

    def path_to(self, uid: Uid) -> list[Uid]:
        trails = self._subgraph.trails(self._starts[0], downstream=True)
        ends = trails.keys() & self._parts.get(uid, ())
        return self._subgraph.path(trails, min(ends), downstream=True) if ends else []

    def _follow(self, subgraph: Subgraph) -> None:
        self._subgraph, among = subgraph, subgraph.nodes | {*map(name_of, subgraph.nodes)}
        self._starts = [recalled(self._graph, recall, among) for recall in self._recalls]
        self._reached = self._sure = subgraph.reached_from(self._starts)
        if subgraph.has_doubts or any(any(start.values()) for start in self._starts):
            sure = [[uid for uid, doubt in start.items() if not doubt] for start in self._starts]
            self._sure = subgraph.reached_from(sure, is_sure=True)

    def _follow_column(self, touched: Lineage) -> None:
        self._subgraph, self._starts = Subgraph(self._graph, touched), [touched.seeds]
        self._reached, self._doubts[0] = dict.fromkeys(touched.reached, 1), touched.reached
        self._sure = {uid: 1 for uid, doubt in touched.reached.items() if not doubt}

    def _doubt(self, parts: Links, place: int) -> Doubt:
        if place not in self._doubts:
            self._doubts[place] = self._subgraph.doubt_on_way(self._starts[place])
        doubts = self._doubts[place]
        return min(filter(None, (parts[uid] or doubts[uid] for uid in parts if uid in doubts)), default=None)

    def _on_every_result(self, activity: Uid, bits: int) -> int:
        """Of a long-lived activity, enough steps are read to find a clean one."""
        graph, hop, affected = self._graph, ~relations.step_activity, self._parts[activity]
        if (steps := self._steps.get(activity)) is None:
            steps = [hit.uid for hit in graph.hits(hop.indexes(activity), len(affected) + _FEW_STEPS)]
        for step in graph.load(steps, Step).values():
            written = written_by(graph, [(step.uid, port.entity) for port in step.outputs])
            for port in step.outputs:  # a version may have been reached by way of another of its steps
                own = 0 if port.derived_from else self._reached.get(step.uid, 0)
                for version in written[step.uid, port.entity] if bits & ~own else ():
                    bits &= own | self._reached.get(version, 0)
        return bits

    def _between(self) -> Lineage:
        """A lineage with every way from the recalls to the nodes: what is upstream of those, as a rule.

        A long-lived activity has much upstream of it, so then what the recalls affect is tried first.
        """
        graph, flow = self._graph, self._flow
        their_steps = partial((~relations.step_activity).of_each, graph, self._activities)
        budget = 2 * (len(self._parts) + len(self._activities)) + _MANY_STEPS
        if graph.meter.attempt(budget, their_steps) is None and (
            lineage := graph.meter.attempt(_MANY_STEPS, self._affected)
        ):
            return lineage
        self._steps = their_steps()
        graph.load(steps := set[Uid]().union(*self._steps.values()), Step)  # fills the cache
        ends = self._activities.union(*self._parts.values(), flow.paired_outputs(graph, steps))
        return Walk(False, flow=flow)(graph, ends)

    def _affected(self) -> Lineage:
        start = joined(recalled(self._graph, recall) for recall in self._recalls)
        return Walk(True, flow=self._flow)(self._graph, start)


def _as_they_stand(graph: Graph, uids: set[Uid]) -> dict[Uid, Links]:
    """The current version stands for the data as it is now, of which attempts and rival versions may be part."""
    now = rule.standing(graph, {*map(name_of, uids)})
    is_now = {uid for uid in uids if uid in (name_of(uid), first(now[name_of(uid)]))}
    return {uid: now[name_of(uid)] if uid in is_now else {uid: None} for uid in uids}
