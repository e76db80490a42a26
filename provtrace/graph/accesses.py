"""Finds the steps that wrote or read an entity during some time, without reading its whole history."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from propcache.api import cached_property

from provtrace.graph import relations
from provtrace.graph.periods import NEVER
from provtrace.graph.relations import Hop
from provtrace.graph.view import Graph
from provtrace.schema.datasets import NO_RUN
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Port, Step, Uids
from provtrace.schema.terms import Span
from provtrace.schema.times import UNDATED, Time
from provtrace.store import Hit

ALWAYS = UNDATED + 1, NEVER
PAGE = 8
_STEPS_WORTH_A_SEARCH = 64


class Side(NamedTuple):
    """How an entity's writers, or its readers, are reached."""

    to_steps: Hop
    to_activities: Hop
    ports: Callable[[Step], list[Port]]


WRITING = Side(relations.generations, relations.generators, lambda step: step.outputs)
READING = Side(~relations.step_needs, ~relations.needs, lambda step: step.inputs + step.setups)


class Accesses:
    """The steps on one side of an entity, under any of its names."""

    def __init__(self, graph: Graph, names: Uids, side: Side) -> None:
        self._graph, self._names, self._side = graph, names, side
        self._indexes = [index for name in names for index in side.to_steps.indexes(name)]
        self._spent, self._length, self._is_long = 0, 0, True

    def everything(self) -> set[Uid]:
        return Kind.STEP.among(self._side.to_steps(self._graph, self._names))

    def is_worth_searching(self) -> bool:
        """False once the searches so far have cost about as much as reading everything would."""
        enough = max(self._spent, PAGE + 1)
        if self._is_long and self._length < enough:
            counts = {index: self._graph.store.count(index, 4 * enough) for index in self._indexes}
            self._indexes, self._length = [index for index in counts if counts[index]], sum(counts.values())
            self._is_long = self._length >= enough
        return self._is_long

    @cached_property
    def undated(self) -> set[Uid]:
        return self._listed(UNDATED, UNDATED, size=1)

    def time_before(self, moment: Time, pages: int) -> Time:
        """A time so many pages of steps before the moment or, if there are not so many, the beginning of time."""
        count = pages * PAGE
        hits = self._graph.hits(self._indexes, count, None if moment == NEVER else Hit(moment + 1, 0, ""))
        return max(hits[-1].time, ALWAYS[0]) if len(hits) == count else ALWAYS[0]

    def time_after(self, moment: Time, pages: int = 1) -> Time:
        count = pages * PAGE
        hits = (
            []
            if moment == NEVER
            else self._graph.hits(self._indexes, count, Hit(moment + 1, 0, ""), "oldest")
        )
        return hits[-1].time if len(hits) == count else NEVER

    def during(self, since: Time, until: Time) -> set[Uid]:
        """At least those that were running at some time from `since` to `until`, and those without a time.

        A step is listed at just one time. If that is outside, its activity was running at one of the two ends.
        """
        ends = [moment for moment in (since, until) if moment not in ALWAYS]
        outside: set[Uid] = self._graph.meter.cheapest([lambda: self._running_at(ends), self.everything])
        found = self._listed(since, until, 2 * PAGE) | outside | self.undated
        self._spent += _STEPS_WORTH_A_SEARCH + len(found)
        return found

    def _listed(self, since: Time, until: Time, size: int) -> set[Uid]:
        found: set[Uid] = set()
        after = None if since == UNDATED else Hit(since, 0, "")
        while hits := self._graph.hits(self._indexes, size, after, "oldest"):
            found.update(hit.uid for hit in hits if hit.time <= until)
            if len(hits) < size or hits[-1].time > until:
                break
            after, size = hits[-1], 4 * size
        return Kind.STEP.among(found)

    def _running_at(self, moments: list[Time]) -> set[Uid]:
        graph = self._graph
        running = set[Uid]().union(*graph.derived(_running, [*map(str, moments)]).values())
        if graph.has_any((declared := Span.of(Kind.ACTIVITY, "id", NO_RUN)).low):  # these hold at any time
            running |= graph.within([declared])
        entities = (~self._side.to_activities).of_each(graph, running)
        activities = [uid for uid in entities if not set(self._names).isdisjoint(entities[uid])]
        steps = graph.load((~relations.step_activity)(graph, activities), Step).values()
        return {
            step.uid for step in steps if any(port.entity in self._names for port in self._side.ports(step))
        }


def _running(graph: Graph, moments: Collection[str]) -> dict[str, set[Uid]]:
    def at(moment: Time) -> set[Uid]:
        spans = (span for span in Span.overlapping(Kind.ACTIVITY, moment, moment) if graph.has_any(span.low))
        intervals = ((uid, each.interval) for uid, each in graph.load(graph.within(spans), Activity).items())
        return {uid for uid, times in intervals if times and (times[1] is None or times[1] >= moment)}

    return {moment: at(int(moment)) for moment in moments}
