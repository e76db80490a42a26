"""A lineage with its edges in memory, to find paths through it and to order its steps."""

import heapq
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from propcache.api import cached_property

from provtrace.graph.order import in_order
from provtrace.graph.relations import step_activity
from provtrace.graph.versions.rule import Links
from provtrace.graph.versions.timeline import versioned
from provtrace.graph.versions.writes import is_version, name_of, writer_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Step

Trails = dict[Uid, Uid | None]
"""For each node, the one before it on a shortest way from a start."""


class Subgraph:
    def __init__(self, graph: Graph, lineage: Lineage) -> None:
        self._graph = graph
        self.nodes = nodes = lineage.passed | lineage.steps
        # Links are read upstream even for a walk downstream: a node has few causes, but may have many effects.
        self._causes = {
            uid: {far: doubt for far, doubt in ends.items() if far in nodes}
            for uid, ends in lineage.flow.links(graph, nodes, downstream=False).items()
        }
        names = set() if lineage.flow.all_versions else versioned(graph, nodes)
        self._paired_by = graph.edges(Kind.ENTITY.among(nodes) - names, (Label.PAIRED_BY,))
        self._paired_outputs = defaultdict(list)
        for entity, steps in self._paired_by.items():
            for step in steps:
                self._paired_outputs[step].append(entity)
        self._effects = defaultdict(list)
        for uid, causes in self._causes.items():
            for cause in causes:
                self._effects[cause].append(uid)

    def trails(self, start: Collection[Uid], downstream: bool) -> Trails:
        """Search breadth first from the start, in which an activity stands for its steps."""
        seeds = self._seeds(start)
        trails: Trails = dict.fromkeys(sorted(seeds))
        if downstream:
            paired = ((entity, step) for step in seeds for entity in self._paired_outputs.get(step, ()))
            trails |= {entity: step for entity, step in sorted(paired) if entity not in trails}
        onward = self._effects if downstream else self._causes
        queue = deque(trails)
        while queue:
            uid = queue.popleft()
            for far in sorted(onward.get(uid, ())):
                if far not in trails:
                    trails[far] = uid
                    queue.append(far)
        return trails

    def causes(self, uid: Uid) -> Links:
        """With the step behind a paired output."""
        return dict.fromkeys(self._paired_by.get(uid, ())) | self._causes.get(uid, {})

    def paired_outputs(self, step: Uid) -> list[Uid]:
        return self._paired_outputs.get(step, [])

    @cached_property
    def has_doubts(self) -> bool:
        return any(any(links.values()) for links in self._causes.values())

    def doubt_on_way(self, start: Links) -> Links:
        """For each node downstream of the start, a doubt on a shortest way to it, if that way has any."""
        doubts: Links = {}
        for uid, before in self.trails(start, downstream=True).items():
            if before is None:
                doubts[uid] = next(filter(None, map(start.get, (uid, *self._paired_by.get(uid, ())))), None)
            else:
                doubts[uid] = doubts[before] or self.causes(uid)[before]
        return doubts

    def reached_from(
        self, starts: Sequence[Collection[Uid]], is_sure: bool = False, ends: Mapping[Uid, int] = {}
    ) -> dict[Uid, int]:
        """For each node, the starts that it is in or downstream of, as bits. One pass serves them all.

        With `is_sure`, only by links that are certain. `ends` has, for some nodes, the bits that do not enter them.
        """
        bits: dict[Uid, int] = defaultdict(int)
        for place, start in enumerate(starts):
            for seed in self._seeds(start):
                for uid in (seed, *self._paired_outputs.get(seed, ())):
                    bits[uid] |= 1 << place
        if not bits:
            return {}
        ordered = in_order({uid: self._causes.get(uid, ()) for uid in self.nodes}, str)
        rank = {uid: place for place, uid in enumerate(ordered)}
        waiting = {rank[uid] for uid in bits}
        queue = sorted(waiting)
        while queue:  # causes come first, so only a node in a cycle is taken twice
            waiting.remove(place := heapq.heappop(queue))
            for far in self._effects.get(uid := ordered[place], ()):
                if is_sure and self._causes[far][uid]:
                    continue
                passed = bits[uid] & ~ends[far] if far in ends else bits[uid]
                if (joined := bits[far] | passed if bits[far] else passed) != bits[far]:
                    bits[far] = joined
                    if rank[far] not in waiting:
                        waiting.add(rank[far])
                        heapq.heappush(queue, rank[far])
        return dict(bits)

    def path(self, trails: Trails, end: Uid, downstream: bool, hops: int | None = None) -> list[Uid]:
        """Entities and activities, from the start to `end`, or just the last so many derivations."""
        way = [end]
        while (before := trails[way[-1]]) is not None and hops != 0:
            effect, cause = (way[-1], before) if downstream else (before, way[-1])
            if is_version(effect) and is_version(cause) and name_of(effect) == name_of(cause):
                way.append(writer_of(effect))
            elif effect in self._paired_by:
                way += self._pairing_step(effect, cause)
            way.append(before)
            hops = hops and hops - before.startswith(Kind.ENTITY)
        steps = self._graph.load(Kind.STEP.among(way), Step)
        joining = {
            name_of(uid)
            for pair in pairwise(way)
            for uid in pair
            if name_of(uid) != uid and name_of(uid) in pair
        }
        shown = [steps[uid].activity if uid in steps else uid for uid in reversed(way) if uid not in joining]
        return [uid for uid, _ in groupby(shown)]

    def activities_in_order(self, among: Collection[Uid] | None = None) -> list[Activity]:
        """The activities of all its steps or of these, each after those whose outputs it reads."""
        steps = self._graph.load(Kind.STEP.among(self.nodes if among is None else among), Step)
        needs = {uid: self.causes(uid) for uid in self.nodes}
        ordered = in_order(needs, lambda uid: (steps[uid].time or 0) if uid in steps else -(2**63))
        # An activity takes the place of its first step that made something, or else of its last.
        places: dict[Uid, tuple[int, int]] = {}
        for place, step in enumerate(steps[uid] for uid in ordered if uid in steps):
            if not places.get(step.activity, (0, 0))[1]:
                places[step.activity] = place, len(step.outputs)
        uids = sorted(places, key=places.__getitem__)
        activities = self._graph.load(uids, Activity)
        return [activities[uid] for uid in uids]

    @cached_property
    def _steps_by_activity(self) -> dict[Uid, list[Uid]]:
        steps = defaultdict(list)
        for step, (activity,) in step_activity.of_each(self._graph, Kind.STEP.among(self.nodes)).items():
            steps[activity].append(step)
        return dict(steps)

    def _seeds(self, start: Collection[Uid]) -> set[Uid]:
        """Those that are in the subgraph. An activity stands for its steps."""
        activities = Kind.ACTIVITY.among(start)
        steps = {step for uid in activities for step in self._steps_by_activity.get(uid, ())}
        return (set(start) - activities | steps) & self.nodes

    def _pairing_step(self, effect: Uid, cause: Uid) -> list[Uid]:
        pairs = self._graph.derived(_pairs, self._paired_by.get(effect, ()))
        return [step for step in pairs if (name_of(effect), name_of(cause)) in pairs[step]][:1]


def _pairs(graph: Graph, uids: Collection[Uid]) -> dict[Uid, set[tuple[Uid, Uid]]]:
    """For each step, its outputs with the sources that they name."""
    pairs: dict[Uid, set[tuple[Uid, Uid]]] = {uid: set() for uid in uids}
    for uid, step in graph.load(uids, Step).items():
        pairs[uid] = {(port.entity, source) for port in step.outputs for source in port.derived_from}
    return pairs


def places_in(bits: int) -> Iterator[int]:
    """The places of the bits that are set, lowest first."""
    return (match.start() for match in re.finditer("1", f"{bits:b}"[::-1]))
