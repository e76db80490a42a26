"""An entity's writes in the order of time. Only the stretches that a question needs are read."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import accumulate

from propcache.api import cached_property

from provtrace.graph import relations
from provtrace.graph.versions.accesses import ALWAYS, READING, WRITING, Accesses
from provtrace.graph.versions.periods import NEVER, periods_of
from provtrace.graph.versions.writes import (
    BEFORE,
    Write,
    found_in,
    in_order,
    inputs_of,
    is_version,
    name_of,
    outputs_of,
    writer_of,
    written_in,
)
from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.facets import agree
from provtrace.schema.files import names_content
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity, Uids, distinct, pin_term
from provtrace.schema.terms import VERSIONED, Span
from provtrace.schema.times import UNDATED, Time
from provtrace.store.protocol import closure

_MANY = 32
"""For more entities than this, one call for all their writes beats a few calls for each."""
_SHORT = 64
"""Then a history of up to so many steps is read whole."""


class _Stretch:
    """All the writes that were under way at some time from `since` to `until`."""

    def __init__(self, since: Time, until: Time, writes: list[Write]) -> None:
        self.since, self.until, self.writes = since, until, writes
        self._ends = [write.end for write in writes]
        self._first_starts = [*accumulate((write.start for write in reversed(writes)), min)][::-1]

    def back_to(self, moment: Time, is_enough: Callable[[Write], bool]) -> Time | None:
        """The end of the last write up to the moment that is enough. None if that may be before this stretch."""
        first, beyond = bisect_left(self._ends, self.since), bisect_left(self._ends, moment + 1)
        for place in reversed(range(first, beyond)):
            if is_enough(self.writes[place]):
                return self._ends[place]
        return self.since if self.since == ALWAYS[0] else None

    def between(self, since: Time, until: Time) -> Iterator[Write]:
        for place in range(bisect_left(self._ends, since), len(self.writes)):
            if self._first_starts[place] > until:
                return
            if self.writes[place].start <= until:
                yield self.writes[place]


class Timeline:
    def __init__(self, graph: Graph, entities: list[Entity], locations: set[Uid], is_short: bool) -> None:
        self._graph, self._is_whole = graph, False
        self.locations = locations
        """The names that give the others as theirs. If there are several, the table has moved between them."""
        self.names: Uids = distinct(entity.uid for entity in entities)
        self.entity = max(entities, key=lambda each: (each.is_generated, bool(each.values), each.id))
        has_undated = any(each.has_undated_write for each in entities)
        self._is_short = is_short or has_undated or not self.entity.is_generated
        self.before = f"{self.entity.uid}@{BEFORE}"
        self.names_content = names_content(self.entity.id, self.entity.value("checksum"))
        self._writers = Accesses(graph, self.names, WRITING)
        self.readers = Accesses(graph, self.names, READING)
        self.standing: dict[Time, dict[Uid, str | None]] = {}
        """What the rule has found to stand at some moments."""
        self._stretches: list[_Stretch] = []
        self._by_step: dict[Uid, Write] = {}
        self._by_pins: dict[tuple[str, ...], list[Write]] = {}

    @property
    def is_written(self) -> bool:
        """Whether a step wrote it, or its readers show that it has changed."""
        return self.entity.is_generated or bool(self.writes)

    @property
    def writes(self) -> list[Write]:
        """All of them, oldest first. Those without a time come before the others."""
        if not self._is_whole:
            self._read_all()
        return self._stretches[0].writes

    @cached_property
    def undated(self) -> list[Write]:
        self.around(NEVER, NEVER)  # which reads all the writes, if any of them may have no time
        return [write for write in self.writes if write.end == UNDATED] if self._is_whole else []

    @cached_property
    def only_write(self) -> Write | None:
        latest = self.around(NEVER, NEVER)
        if len(latest) == 1:  # then look for one before it
            latest = self.around(latest[0].end - 1, NEVER)
        writes = latest + self.undated
        return writes[0] if len(writes) == 1 else None

    def around(self, start: Time, end: Time, is_enough: Callable[[Write], bool] | None = None) -> list[Write]:
        """The dated writes up to `end`, from the last one that was finished at `start` and is enough.

        By default, a version is enough.
        """
        pages = 1
        while True:
            for stretch in self._stretches:
                if stretch.since <= start and end <= stretch.until:
                    since = stretch.back_to(start, is_enough or (lambda write: write.is_version))
                    if since is not None:
                        return [*stretch.between(since, end)]
            self._read_more(start, end, pages)
            pages *= 4

    def next_version(self, moment: Time) -> Write | None:
        """The first that was finished after the moment."""
        pages = 1
        while True:
            for stretch in self._stretches:
                if stretch.since <= moment <= stretch.until:
                    later = (write for write in stretch.between(moment + 1, NEVER) if write.is_version)
                    found = next(later, None)
                    if stretch.until == NEVER or (found and found.end <= stretch.until):
                        return found
            self._read_more(moment, moment, pages)
            pages *= 4

    def write_by(self, step: Uid) -> Write | None:
        """None if the step did not write it, or only declared that it would."""
        if step not in self._by_step and (period := periods_of(self._graph, [step])[step]).run:
            self.around(*(NEVER, NEVER) if period.start == UNDATED else (period.start, period.start))
        return self._by_step.get(step)

    def is_written_by(self, step: Uid) -> bool:
        return not outputs_of(self._graph, [step])[step].keys().isdisjoint(self.names)

    def keeps(self, write: Write) -> bool | None:
        """Whether a write kept what was there: it says so, or its step read that too. None if nothing tells."""
        if write.appends is not None:
            return write.appends
        return (
            any(not each.isdisjoint(self.names) for each in inputs_of(self._graph, write.steps).values())
            or None
        )

    def is_empty(self, version: Uid) -> bool:
        """Whether its write dropped it, or truncated it and read just that. One with no inputs may also load it."""
        step = writer_of(version)
        if not step.startswith(Kind.STEP) or (write := self.write_by(step)) is None or not write.is_version:
            return False
        if not write.ports[-1][1].truncates:
            return write.drops
        read = set[Uid]().union(*inputs_of(self._graph, write.steps).values())
        return bool(read) and read.issubset(self.names)

    def with_pins(self, pins: tuple[str, ...]) -> list[Write]:
        """The writes that have this version or checksum, oldest first. Thousands of readers may ask the same."""
        if pins not in self._by_pins:
            outputs_of(self._graph, steps := self.pinned(pins))  # fills the cache
            writers = (step for step in steps if self.is_written_by(step) or step in self._by_step)
            writes = {write.uid: write for write in map(self.write_by, writers) if write}.values()
            self._by_pins[pins] = in_order(write for write in writes if agree(write.pins, pins))
        return self._by_pins[pins]

    def pinned(self, pins: Iterable[str]) -> set[Uid]:
        """The steps that read or wrote it, and said any of this of the version."""
        terms = [pin_term(name, pin) for name in self.names for pin in pins]
        return set[Uid]().union(*self._graph.having(terms).values())

    def _read_more(self, start: Time, end: Time, pages: int) -> None:
        if not self._is_short and self._writers.is_worth_searching():
            since, until, steps = self._writers.around(start, end, pages)
            writes = written_in(self._graph, steps, self.names, self.names_content)
            if writes and (since, until) != ALWAYS:
                self._add(_Stretch(since, until, writes))
                return
        self._read_all()

    def _read_all(self) -> None:
        if self.entity.is_generated:
            writes = written_in(
                self._graph, self._writers.everything(), self.names, self.names_content, is_all=True
            )
        else:
            writes = found_in(self._graph, self.readers.everything(), self.names)
        self._stretches, self._is_whole = [], True
        self._add(_Stretch(*ALWAYS, writes))

    def _add(self, stretch: _Stretch) -> None:
        self._stretches.append(stretch)
        self._by_step |= {step.uid: write for write in stretch.writes for step, _ in write.ports}


def versioned(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    """Those of these entities whose ids may stand for several versions. PROV's own entities never change."""
    if not (graph.has_any(VERSIONED) and (entities := Kind.ENTITY.among(uids))):
        return set()
    enough = 4 * len(entities)  # the index is read that much faster than they are loaded
    if len(entities) > _MANY**2 and graph.store.count(Span(VERSIONED, VERSIONED), enough) < enough:
        entities.intersection_update(graph.having([VERSIONED])[VERSIONED])
    stored = graph.load([uid for uid in entities if not is_version(uid)], Entity)
    return {uid for uid, entity in stored.items() if entity.has_versions and not entity.value("iri")}


def timelines_of(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Timeline]:
    """For each of these that has versions, or is one. The names of one table share their timeline."""
    found = graph.derived(_timelines, versioned(graph, {*map(name_of, uids)}))
    return {uid: found[name] for uid in uids if (name := name_of(uid)) in found}


def _timelines(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Timeline]:
    others: dict[Uid, set[Uid]] = defaultdict(set)
    frontier, giving, given = set(uids), set[Uid](), set[Uid]()
    while frontier:
        known = {*others, *frontier}
        for reverse in (False, True):
            for uid, names in graph.edges(frontier, (Label.ALSO_NAMED,), reverse).items():
                others[uid].update(names)
                (given if reverse else giving).add(uid)
        frontier = {name for uid in frontier for name in others[uid]} - known
    entities, short = graph.load([*others], Entity), set[Uid]()
    if len(uids) > _MANY:
        writers = relations.generations.of_each(graph, entities)
        short = {uid for uid in entities if len(writers.get(uid, ())) <= _SHORT}
        periods_of(graph, {step for uid in short for step in writers.get(uid, ())})  # fills the cache
    timelines: dict[Uid, Timeline] = {}
    locations = giving - given
    for uid in uids:
        if uid not in timelines:
            group = sorted({uid} | closure([uid], lambda level: set().union(*map(others.__getitem__, level))))
            members = [entities[name] for name in group if name in entities]
            timelines |= dict.fromkeys(
                group, Timeline(graph, members, locations.intersection(group), short.issuperset(group))
            )
    return timelines
