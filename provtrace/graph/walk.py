"""Walks upstream or downstream, along derivations, setups and copies, and notes what is uncertain."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Literal, Protocol

from propcache.api import cached_property

from provtrace.errors import UsageError
from provtrace.graph.flow import Flow
from provtrace.graph.lists import Doubts
from provtrace.graph.relations import step_activity
from provtrace.graph.runs import members
from provtrace.graph.steps import RecordedStep, load_steps
from provtrace.graph.versions.rule import Doubt, Links, joined, reads_of
from provtrace.graph.versions.timeline import versioned
from provtrace.graph.versions.writes import is_version, name_of
from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.store import ALL

_DEEP = 100
"""After so many derivations, a call to the store for each costs more than reading too much would."""
_LEAP = 256
"""How many nodes the engine may read ahead, for each that the walk has passed."""

Columns = dict[Uid, dict[str | None, Doubt]]
"""For each entity or version, some of its columns. None is any of them."""
PartName = Literal["entities", "activities", "agents"]


class Parts(Protocol):
    """The uids that a walk or a search has found, by kind."""

    @property
    def entities(self) -> set[Uid]: ...
    @property
    def activities(self) -> set[Uid]: ...
    @property
    def agents(self) -> set[Uid]: ...
    @property
    def doubts(self) -> Doubts: ...


class Lineage:
    """What a walk found, leaving out where it started. Each part costs nothing until it is read."""

    def __init__(
        self, graph: Graph, flow: Flow, hidden: set[Uid], seeds: Links, reached: Links, left: set[Uid] | None
    ) -> None:
        """`left` are the entities whose causes were followed, or None for a walk downstream."""
        self._graph, self.flow, self._hidden, self.reached, self._left = graph, flow, hidden, reached, left
        self.seeds = seeds
        self.columns: Columns = {}

    def showing(self, uids: Collection[Uid]) -> "Lineage":
        """The same, with these of its seeds, and with any start that another leads to."""
        reached = joined([self.reached, {uid: self.seeds[uid] for uid in uids}])
        own = Kind.ACTIVITY.among(self._hidden)  # one with several steps is reached from itself
        others = step_activity(self._graph, Kind.STEP.among(self.reached)) - Kind.ACTIVITY.among(self.reached)
        shown = Lineage(self._graph, self.flow, own - others, self.seeds, reached, self._left)
        shown.columns = self.columns
        return shown

    @property
    def is_downstream(self) -> bool:
        return self._left is None

    @property
    def passed(self) -> set[Uid]:
        """Every node on the way, of any kind, with those that the walk set out from."""
        return {*self.seeds, *self.reached}

    @cached_property
    def entities(self) -> set[Uid]:
        entities = Kind.ENTITY.among(self.reached) - self._hidden
        if not self.flow.tells_versions_apart(self._graph):
            return entities
        # An entity's own uid means any of its versions. Upstream it stands for those, and downstream only joins them.
        names = self.reached.keys() & {name_of(uid) for uid in self.passed if is_version(uid)}
        if self.is_downstream:
            return entities - names
        return {
            uid for uid in entities if not (is_version(uid) and self.reached[uid] and name_of(uid) in names)
        }

    @cached_property
    def steps(self) -> set[Uid]:
        return set(self._steps)

    @cached_property
    def activities(self) -> set[Uid]:
        return step_activity(self._graph, self.steps) - self._hidden

    @cached_property
    def agents(self) -> set[Uid]:
        return {agent for step in self._recorded() for agent in step.agents}

    @cached_property
    def doubts(self) -> Doubts:
        """Why each is uncertain, of the entities, steps, activities and agents that are."""
        if not (any(self.reached.values()) or any(self.seeds.values())):
            return {}
        steps: Iterable[Links] = (
            {uid: self._steps[s.step.uid]} for s in self._recorded() for uid in (s.activity.uid, *s.agents)
        )
        return {uid: doubt for uid, doubt in (self.reached | self._steps | joined(steps)).items() if doubt}

    @cached_property
    def _steps(self) -> Links:
        """The step behind a paired output is on the way, though the walk does not pass through it."""
        steps = {uid: doubt for uid, doubt in self.reached.items() if uid.startswith(Kind.STEP)}
        outputs = (self._left or set()) - (
            set() if self.flow.all_versions else versioned(self._graph, self._left or ())
        )
        if not (pairing := self._graph.edges(outputs, (Label.PAIRED_BY,))):
            return steps
        known = joined([self.seeds, self.reached])
        paired: Iterable[Links] = ({step: known[uid]} for uid in sorted(pairing) for step in pairing[uid])
        return joined([steps, *paired])

    def _recorded(self) -> list[RecordedStep]:
        return [
            step
            for step in load_steps(self._graph, sorted(self.steps))
            if step.activity.uid not in self._hidden
        ]


@dataclass(frozen=True)
class Walk:
    downstream: bool
    depth: int | None = None
    """How many derivations to follow. None is all of them."""
    flow: Flow = field(default_factory=Flow)

    def __post_init__(self) -> None:
        if self.depth is not None and self.depth < 0:
            raise UsageError("`depth` cannot be negative. Leave it out to walk all the way.")

    def __call__(self, graph: Graph, start: Collection[Uid], including: bool = False) -> Lineage:
        """Walk from entities, versions, steps or activities. With `including`, the start is part of the answer."""
        seeds = self.flow.seeds(graph, start, self.downstream)
        first = self._paired_outputs(graph, seeds) if self.downstream else {}
        reached, left = self._spread(graph, seeds, first)
        if any(reached.values()):  # something may have been reached by a certain way too
            certain = self._spread(graph, _certain(seeds), _certain(first), is_sure=True)[0]
            reached |= certain
        entities = None if self.downstream else Kind.ENTITY.among(left)
        if including:
            return Lineage(graph, self.flow, set(), seeds, joined([reached, seeds]), entities)
        hidden = {*start, *seeds, *members(graph, Kind.ACTIVITY.among(start))}
        return Lineage(graph, self.flow, hidden, seeds, reached, entities)

    def _paired_outputs(self, graph: Graph, seeds: Links) -> Links:
        by_doubt = defaultdict(list)
        for step in Kind.STEP.among(seeds):
            by_doubt[seeds[step]].append(step)
        outputs = {doubt: self.flow.paired_outputs(graph, steps) for doubt, steps in by_doubt.items()}
        return joined({uid: doubt or own for uid, own in links.items()} for doubt, links in outputs.items())

    def _spread(
        self, graph: Graph, seeds: Links, first: Links, is_sure: bool = False
    ) -> tuple[Links, set[Uid]]:
        """What is reached, each with a doubt on the first way to it, and the nodes whose links were followed."""
        reached: Links = {}
        left: set[Uid] = set()
        frontier, is_exact = seeds, self.flow.tells_versions_apart(graph)
        for depth in count() if self.depth is None else range(self.depth):
            level, first = dict(first), {}
            if self.depth is None and (
                _is_worth_a_leap(depth, chain(frontier, left)) if is_exact else depth == 0
            ):
                limit = _LEAP * len(left) if is_exact else ALL
                if (rest := self._the_rest(graph, frontier | level, limit)) is not None:
                    return dict.fromkeys(rest) | reached | level, left.union(frontier, level, rest)
            while frontier:  # pass through steps and activities, as far as the next entities
                left.update(frontier)
                links, within = self.flow.links(graph, frontier, self.downstream), {}
                for near in sorted(links):
                    for far, doubt in links[near].items():
                        if not (doubt and is_sure):
                            level.setdefault(far, frontier[near] or doubt)
                            if far not in left and not _is_derivation(near, far):
                                within[far] = level[far]
                frontier = within
            reached |= {uid: doubt for uid, doubt in level.items() if uid not in reached}
            if not (frontier := {uid: doubt for uid, doubt in level.items() if uid not in left}):
                break
        return reached, left

    def _the_rest(self, graph: Graph, start: Links, limit: int) -> set[Uid] | None:
        """All that lies beyond, by the engine's walk. That knows no versions or doubts, and then only reads ahead."""
        is_exact = self.flow.tells_versions_apart(graph)
        stored = replace(self.flow, all_versions=True) if is_exact else self.flow
        reached, frontier, has_doubts = set[Uid](), {*map(name_of, start)}, any(start.values())
        while frontier:  # once, and again beyond each copy
            if len(found := graph.reach(frontier, stored.labels, self.downstream, limit)) >= limit:
                return None
            found -= reached
            reached |= found
            links = stored.inferred(graph, frontier | found, self.downstream).values()
            inferred = set[Uid]().union(*links)
            has_doubts |= any(any(each.values()) for each in links)
            frontier = inferred - reached - start.keys()
            reached |= inferred
        if not (has_doubts or (is_exact and versioned(graph, reached.union(map(name_of, start))))):
            return reached
        graph.edges(reached, stored.labels, self.downstream)
        reads_of(graph, Kind.STEP.among(reached))
        return None


def _is_worth_a_leap(depth: int, passed: Iterable[Uid]) -> bool:
    """The engine walks much faster, but through every version. So it is tried ever more rarely, within a limit."""
    is_due = depth.bit_count() == 1 and depth.bit_length() % 2 == 0  # 2, 8, 32...
    return is_due and (depth > _DEEP or not any(map(is_version, passed)))


def _certain(links: Links) -> Links:
    return {uid: None for uid, doubt in links.items() if not doubt}


def _is_derivation(near: Uid, far: Uid) -> bool:
    """Whether a link completes one. That between an entity and its version does not."""
    return far.startswith(Kind.ENTITY) and far != name_of(near) and near != name_of(far)


@dataclass(frozen=True)
class Part:
    """One part of a walk's answer, as a `Question`."""

    whole: Callable[[Graph, Collection[Uid]], Parts]
    name: str

    def __call__(self, graph: Graph, start: Collection[Uid]) -> set[Uid]:
        uids: set[Uid] = getattr(self.whole(graph, start), self.name)
        return uids

    def doubts(self, graph: Graph, start: Uid) -> Doubts:
        return self.whole(graph, [start]).doubts
