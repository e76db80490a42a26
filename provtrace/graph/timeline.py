"""An entity's writes in the order of time. Only the stretches that a question needs are read."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain

from propcache.api import cached_property

from provtrace.graph import relations
from provtrace.graph.accesses import ALWAYS, READING, WRITING, Accesses
from provtrace.graph.periods import NEVER, Period, periods_of
from provtrace.graph.runs import twins
from provtrace.graph.view import Graph
from provtrace.schema.edges import MAX_PAIRS, Label
from provtrace.schema.facets import agree
from provtrace.schema.files import names_content
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Entity, Port, Status, Step, Uids, distinct, pin_term
from provtrace.schema.terms import VERSIONED, Span
from provtrace.schema.times import UNDATED, Time
from provtrace.store.protocol import closure

BEFORE = "before"
"""Stands for the step, in the uid of the version from before the record."""
_MANY = 32
"""For more entities than this, one call for all their writes beats a few calls for each."""
_SHORT = 64


def is_version(uid: Uid) -> bool:
    """A version's uid is its entity's, an `@`, and that of a step that wrote it. No store holds it."""
    return "@" in uid


def name_of(uid: Uid) -> Uid:
    """The entity that this is a version of, or else the node itself."""
    return uid.partition("@")[0]


def writer_of(version: Uid) -> Uid:
    return version.partition("@")[2]


@dataclass(frozen=True, eq=False)
class Write:
    """One write of an entity, however many messages tell of it."""

    uid: Uid
    """That of the version, or the attempt, that it left."""
    start: Time
    end: Time
    """For one that has not ended, its start."""
    status: Status
    """`succeeded` if it left a version."""
    run: Uid
    is_event: bool
    """Whether an OpenLineage run made it. Its data sets may be older than the record."""
    ports: list[tuple[Step, Port]]
    """In the order of time."""
    is_found: bool = False
    """No write is recorded. Its one port is that of the first step to read data with its pins."""

    @property
    def is_version(self) -> bool:
        return self.status == "succeeded"

    @property
    def order(self) -> tuple[Time, Time, Uid]:
        return self.end, self.start, self.uid

    @cached_property
    def steps(self) -> set[Uid]:
        return set() if self.is_found else {step.uid for step, _ in self.ports}

    @cached_property
    def pins(self) -> tuple[str, ...]:
        """The last that were stated, since a run's first event may name the version that it found."""
        return next((port.pins for _, port in reversed(self.ports) if port.pins), ())

    @property
    def drops(self) -> bool:
        return self.is_version and self.ports[-1][1].drops

    @cached_property
    def appends(self) -> bool | None:
        return next((port.appends for _, port in reversed(self.ports) if port.appends is not None), None)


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
        self._graph, self._is_whole, self.locations = graph, False, locations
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
        """What graph/versions.py has found to stand at some moments."""
        self._stretches: list[_Stretch] = []
        self._by_step: dict[Uid, Write] = {}

    @property
    def is_written(self) -> bool:
        """Or else its readers show that it has changed."""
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
        return not self._graph.derived(_outputs, [step])[step].keys().isdisjoint(self.names)

    def keeps(self, write: Write) -> bool | None:
        """Whether a write kept what was there: it says so, or its step read that too. None if nothing tells."""
        if write.appends is not None:
            return write.appends
        inputs = self._graph.derived(_inputs, write.steps).values()
        return any(not each.isdisjoint(self.names) for each in inputs) or None

    def with_pins(self, pins: tuple[str, ...]) -> list[Write]:
        """The writes that have this version or checksum, oldest first."""
        writers = (step for step in self.pinned(pins) if self.is_written_by(step) or step in self._by_step)
        writes = {write.uid: write for write in map(self.write_by, writers) if write}.values()
        return sorted((write for write in writes if agree(write.pins, pins)), key=lambda write: write.order)

    def pinned(self, pins: Iterable[str]) -> set[Uid]:
        """The steps that read or wrote it, and said any of this of the version."""
        terms = [pin_term(name, pin) for name in self.names for pin in pins]
        self._graph.derived(_outputs, steps := set[Uid]().union(*self._graph.having(terms).values()))
        return steps

    def _read_more(self, start: Time, end: Time, pages: int) -> None:
        if not self._is_short and self._writers.is_worth_searching():
            since, until, steps = self._writers.around(start, end, pages)
            if (since, until) != ALWAYS and (writes := self._read(steps, is_all=False)):
                self._stretches.append(_Stretch(since, until, writes))
                return
        self._read_all()

    def _read_all(self) -> None:
        writes = (
            self._read(self._writers.everything(), is_all=True) if self.entity.is_generated else self._found()
        )
        self._stretches, self._is_whole = [_Stretch(*ALWAYS, writes)], True

    def _found(self) -> list[Write]:
        """A source gets a version when it is read with new pins. An old checksum may come back, but no old version."""
        steps = self._graph.load(uids := self.readers.everything(), Step).values()
        periods, writes, seen = periods_of(self._graph, uids), list[Write](), set[tuple[str, ...]]()
        for step in sorted(steps, key=lambda step: (periods[step.uid].start, step.uid)):
            port = next(
                (each for each in READING.ports(step) if each.entity in self.names and each.pins), None
            )
            if port is None or any(agree(write.pins, port.pins) is not False for write in writes[-1:]):
                continue
            if port.pins in seen and (
                port.pins[0].startswith("version:") or periods[step.uid].start == UNDATED
            ):
                continue
            time = periods[step.uid].start
            writes.append(
                Write(f"{port.entity}@{step.uid}", time, time, "succeeded", "", False, [(step, port)], True)
            )
            seen.add(port.pins)
        if len(writes) < 2:
            return []
        self._by_step = {writer_of(write.uid): write for write in writes}
        return sorted(writes, key=lambda write: write.order)

    def _read(self, uids: set[Uid], is_all: bool) -> list[Write]:
        graph = self._graph
        periods, outputs = periods_of(graph, uids), graph.derived(_outputs, uids)
        steps = graph.load([uid for uid in uids if periods[uid].run], Step)
        real = [step for step in steps.values() if periods[step.uid].told_by != "definition"]
        by_run = defaultdict(list)
        for step in real or (steps.values() if is_all else ()):  # a definition counts until there is a run
            by_run[periods[step.uid].run].append(step)
        writes = []
        for group in chain(*(_together(own, periods, self.names_content) for own in by_run.values())):
            ports = [(s, port) for s in group for name in self.names for port in outputs[s.uid].get(name, ())]
            writes.append(write := self._write(ports, [periods[step.uid] for step in group]))
            self._by_step |= dict.fromkeys(write.steps, write)
        return sorted(writes, key=lambda write: write.order)

    def _write(self, ports: list[tuple[Step, Port]], periods: list[Period]) -> Write:
        ports.sort(key=lambda each: (each[0].listed_at(), each[0].status != "running", each[0].uid))
        periods = [each for each in periods if each.start != UNDATED] or periods
        start, last = min(each.start for each in periods), max(periods, key=_finality)
        status: Status = "succeeded" if self.names_content else last.status
        end = start if last.end == NEVER else last.end
        uid = f"{ports[0][1].entity}@{ports[0][0].uid}"
        return Write(uid, start, end, status, last.run, last.told_by == "event", ports)


def versioned(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    """Those of these entities whose ids may stand for several versions. PROV's own entities never change."""
    if not (graph.has_any(VERSIONED) and (entities := Kind.ENTITY.among(uids))):
        return set()
    if len(entities) > _MANY**2 and graph.store.count(
        Span(VERSIONED, VERSIONED), 4 * len(entities)
    ) < 4 * len(entities):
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


def _outputs(graph: Graph, uids: Collection[Uid]) -> dict[Uid, dict[Uid, list[Port]]]:
    """For each step, its ports by their entities. One step may have thousands."""
    ports: dict[Uid, dict[Uid, list[Port]]] = {uid: {} for uid in uids}
    for step in graph.load(uids, Step).values():
        for port in step.outputs:
            ports[step.uid].setdefault(port.entity, []).append(port)
    return ports


def _inputs(graph: Graph, uids: Collection[Uid]) -> dict[Uid, set[Uid]]:
    """For each step, its inputs or, if it has none, those that it draws on."""
    steps = graph.load(uids, Step).values()
    drawn_on = graph.derived(_lone_inputs, {step.activity for step in steps if not step.inputs})
    return {step.uid: {port.entity for port in step.inputs} or drawn_on[step.activity] for step in steps}


def _lone_inputs(graph: Graph, uids: Collection[Uid]) -> dict[Uid, set[Uid]]:
    activities, runs = graph.load(uids, Activity), twins(graph, uids)

    def of(activity: Activity) -> Collection[Uid]:
        if len(activity.lone_inputs) <= MAX_PAIRS:  # then it has them all
            return activity.lone_inputs
        return relations.step_inputs(graph, graph.follow([activity.uid], Label.FED_BY))

    return {uid: set[Uid]().union(*map(of, runs.get(uid, [activities[uid]]))) for uid in uids}


def _together(steps: list[Step], periods: dict[Uid, Period], is_one_content: bool) -> Iterator[list[Step]]:
    """Group the steps of one run that tell of one write. They end together or, as ranks do, overlap."""
    group: list[Step] = []
    for step in sorted(steps, key=lambda step: (periods[step.uid].end, step.status != "running", step.uid)):
        period, end = periods[step.uid], periods[group[-1].uid].end if group else None
        if end == UNDATED:
            is_part = group[-1].status == "running" or period.told_by != "message"
        else:
            overlaps = end is not None and period.start < end and period.end != NEVER
            is_part = period.end == end or (overlaps and (is_one_content or not step.inputs))
        if group and not is_part:
            yield group
            group = []
        group.append(step)
    yield group


def _finality(period: Period) -> tuple[Time, bool]:
    return period.end, period.status == "failed"
