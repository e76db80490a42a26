"""Finds the steps that wrote or read an entity during some time, without reading its whole history."""

from collections.abc import Collection

from propcache.api import cached_property

from provtrace.graph.periods import NEVER
from provtrace.graph.relations import Hop, step_activity
from provtrace.graph.view import Graph
from provtrace.schema.datasets import NO_RUN
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Uids
from provtrace.schema.terms import Span
from provtrace.schema.times import UNDATED, Time
from provtrace.store import Hit

ALWAYS = UNDATED + 1, NEVER
PAGE = 8
_STEPS_WORTH_A_SEARCH = 64


class Accesses:
    """The steps and the activities that two hops lead to from an entity, under any of its names."""

    def __init__(self, graph: Graph, names: Uids, to_steps: Hop, to_activities: Hop) -> None:
        self._graph, self._names, self._to_steps, self._to_activities = graph, names, to_steps, to_activities
        self._indexes = [index for name in names for index in to_steps.indexes(name)]
        self._searches, self._length, self._is_long = 0, 0, True

    def everything(self) -> set[Uid]:
        return Kind.STEP.among(self._to_steps(self._graph, self._names))

    def is_worth_searching(self) -> bool:
        """False once the searches so far have cost about as much as reading everything would."""
        enough = _STEPS_WORTH_A_SEARCH * self._searches if self._searches else PAGE + 1
        if self._is_long and self._length < enough:
            self._length = sum(self._graph.store.count(index, 4 * enough) for index in self._indexes)
            self._is_long = self._length >= enough
        self._searches += 1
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
        return self._listed(since, until, 2 * PAGE) | outside | self.undated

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
        steps = (~step_activity)(graph, self._touching(self._to_activities, running))
        return self._touching(self._to_steps, steps)

    def _touching(self, hop: Hop, uids: set[Uid]) -> set[Uid]:
        ends = (~hop).of_each(self._graph, uids)
        return {uid for uid, entities in ends.items() if not set(self._names).isdisjoint(entities)}


def _running(graph: Graph, moments: Collection[str]) -> dict[str, set[Uid]]:
    def at(moment: Time) -> set[Uid]:
        spans = (span for span in Span.overlapping(Kind.ACTIVITY, moment, moment) if graph.has_any(span.low))
        intervals = ((uid, each.interval) for uid, each in graph.load(graph.within(spans), Activity).items())
        return {uid for uid, times in intervals if times and (times[1] is None or times[1] >= moment)}

    return {moment: at(int(moment)) for moment in moments}
