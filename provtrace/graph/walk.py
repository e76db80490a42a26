"""Walks upstream or downstream, along derivations, setups and copies."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Literal, Protocol

from propcache.api import cached_property

from provtrace.errors import UsageError
from provtrace.graph.copies import copied_from, copies
from provtrace.graph.lists import NodeList
from provtrace.graph.relations import step_activity
from provtrace.graph.steps import load_steps
from provtrace.graph.view import Graph
from provtrace.schema.edges import DEPENDENCE, DERIVATION, Label, Labels
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.terms import Span

PartName = Literal["entities", "activities", "agents"]


class Parts(Protocol):
    """The uids that a walk or a search has found, by kind."""

    @property
    def entities(self) -> set[Uid]: ...
    @property
    def activities(self) -> set[Uid]: ...
    @property
    def agents(self) -> set[Uid]: ...


class Lineage:
    """What a walk found, leaving out where it started. Each part costs nothing until it is read."""

    def __init__(
        self, graph: Graph, start: Collection[Uid], seeds: set[Uid], reached: set[Uid], left: set[Uid]
    ) -> None:
        self._graph, self.seeds, self._reached, self._left = graph, seeds, reached, left
        self.start = set(start)

    @property
    def passed(self) -> set[Uid]:
        """Every node on the way, of any kind, with those that the walk set out from."""
        return self.seeds | self._reached

    @cached_property
    def entities(self) -> set[Uid]:
        return Kind.ENTITY.among(self._reached) - self.start

    @cached_property
    def steps(self) -> set[Uid]:
        # The step behind a paired output is on the way, though the walk does not pass through it.
        return Kind.STEP.among(self._reached) | self._graph.follow(self._left, Label.PAIRED_BY)

    @cached_property
    def activities(self) -> set[Uid]:
        return step_activity(self._graph, self.steps) - self.start

    @cached_property
    def agents(self) -> set[Uid]:
        steps = load_steps(self._graph, self.steps)
        return {agent for step in steps if step.activity.uid not in self.start for agent in step.agents}


@dataclass(frozen=True)
class Walk:
    downstream: bool
    depth: int | None = None
    """How many derivations to follow. None is all of them."""
    labels: Labels = DEPENDENCE

    def __post_init__(self) -> None:
        if self.depth is not None and self.depth < 0:
            raise UsageError("`depth` cannot be negative. Leave it out to walk all the way.")

    def __call__(self, graph: Graph, start: Collection[Uid], including: bool = False) -> Lineage:
        """Walk from entities, steps or activities. With `including`, the start is part of the answer."""
        activities = Kind.ACTIVITY.among(start)
        seeds = set(start) - activities | (~step_activity)(graph, activities)
        first = (
            graph.follow(Kind.STEP.among(seeds), Label.PAIRED_BY, reverse=True) if self.downstream else set()
        )
        if self.depth is None:
            reached = left = self._all_the_way(graph, seeds, first)
        else:
            reached, left = self._by_levels(graph, seeds, first, self.depth)
        left = set() if self.downstream or self.depth == 0 else Kind.ENTITY.among(seeds | left)
        if including:
            return Lineage(graph, (), seeds, reached | seeds, left)
        return Lineage(graph, start, seeds, reached, left)

    def _all_the_way(self, graph: Graph, seeds: set[Uid], first: set[Uid]) -> set[Uid]:
        reached, frontier = set(first), seeds | first
        while frontier:  # once, and again beyond each copy
            found = graph.reach(frontier, self.labels, self.downstream)
            found -= reached
            reached |= found
            copied = self._across_copies(graph, frontier) | self._across_copies(graph, found)
            frontier = copied - reached - seeds
            reached |= copied
        return reached

    def _by_levels(
        self, graph: Graph, seeds: set[Uid], first: set[Uid], depth: int
    ) -> tuple[set[Uid], set[Uid]]:
        """What is reached, and the nodes whose edges were followed."""
        reached, left, frontier = set[Uid](), set[Uid](), seeds
        for _ in range(depth):
            level, first = first | self._across_copies(graph, frontier), set()
            while frontier:  # pass through steps and activities, as far as the next entities
                left |= frontier
                found = graph.follow(frontier, *self.labels, reverse=self.downstream)
                level |= found
                frontier = found - Kind.ENTITY.among(found) - left
            reached |= level
            if not (frontier := level - left):
                break
        return reached, left

    def _across_copies(self, graph: Graph, uids: set[Uid]) -> set[Uid]:
        return (copies if self.downstream else copied_from)(graph, uids)


@dataclass(frozen=True)
class Part:
    """One part of a walk's answer, as a `Question`."""

    whole: Callable[[Graph, Collection[Uid]], Parts]
    name: PartName

    def __call__(self, graph: Graph, start: Collection[Uid]) -> set[Uid]:
        uids: set[Uid] = getattr(self.whole(graph, start), self.name)
        return uids


@dataclass(frozen=True)
class Derivation:
    """The entities that are one derivation away, as a `Question`."""

    downstream: bool

    def __call__(self, graph: Graph, start: Collection[Uid]) -> set[Uid]:
        return Walk(self.downstream, depth=1, labels=DERIVATION)(graph, start).entities

    def listed(self, graph: Graph, uid: Uid) -> NodeList:
        """No index has them, but if they are many, the latest entities are soon tested from the other end."""
        back = Derivation(not self.downstream)

        def keep(uids: Collection[Uid]) -> set[Uid]:
            back(graph, uids)  # fills the cache
            return {each for each in uids if uid in back(graph, [each])}

        return NodeList(graph, partial(self, graph, [uid]), [Span.of(Kind.ENTITY)], keep)


sources, derivatives = Derivation(downstream=False), Derivation(downstream=True)
