"""Finds the steps that wrote or read an entity during some time, without reading its whole history."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from propcache.api import cached_property

from provtrace.graph import relations
from provtrace.graph.relations import Hop
from provtrace.graph.versions.periods import NEVER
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
        return Kind.STEP.among(hit.uid for hit in self._listed(None, UNDATED, size=1) if hit.time == UNDATED)

    def around(self, start: Time, end: Time, pages: int) -> tuple[Time, Time, set[Uid]]:
        """A time that goes some pages of steps beyond this one either way, and the dated steps `during` it."""
        size, cursor = pages * PAGE, None if start == NEVER else Hit(start + 1, 0, "")
        before = self._graph.hits(self._indexes, size, cursor)
        after = self._listed(cursor, end, size) if cursor else []
        since = max(before[-1].time, ALWAYS[0]) if len(before) == size else ALWAYS[0]
        until = after[-1].time if len(after) >= size and after[-1].time > end else NEVER
        return since, until, self._with_those_running(before + after, since, until)

    def during(self, since: Time, until: Time) -> set[Uid]:
        """At least the dated steps that were running at some time from `since` to `until`."""
        listed = [] if since == NEVER else self._listed(Hit(since, 0, ""), until, PAGE)
        return self._with_those_running([hit for hit in listed if hit.time <= until], since, until)

    def _listed(self, after: Hit | None, until: Time, size: int) -> list[Hit]:
        """Oldest first, in growing pages, as far as one that ends beyond `until`."""
        found: list[Hit] = []
        while hits := self._graph.hits(self._indexes, size, after, "oldest"):
            found += hits
            if len(hits) < size or hits[-1].time > until:
                break
            after, size = hits[-1], 4 * size
        return found

    def _with_those_running(self, listed: list[Hit], since: Time, until: Time) -> set[Uid]:
        """A step is listed at just one time. If that is not within, its activity was running at one of the ends."""
        ends = [moment for moment in (since, until) if moment not in ALWAYS]
        found: set[Uid] = self._graph.meter.cheapest([lambda: self._running_at(ends), self.everything])
        found = found | Kind.STEP.among(hit.uid for hit in listed)
        self._spent += _STEPS_WORTH_A_SEARCH + len(found)
        return found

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
