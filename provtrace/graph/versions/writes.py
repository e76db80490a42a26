"""Writes, each of which leaves a version or an attempt, and how the steps of messages make them up."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from propcache.api import cached_property

from provtrace.graph import relations
from provtrace.graph.runs import twins
from provtrace.graph.versions.periods import NEVER, Period, in_turn, periods_of
from provtrace.graph.view import Graph
from provtrace.schema.edges import MAX_PAIRS, Label
from provtrace.schema.facets import agree
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Port, Status, Step, Uids
from provtrace.schema.times import UNDATED, Time

BEFORE = "before"
"""Stands for the step, in the uid of the version from before the record."""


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


def in_order(writes: Iterable[Write]) -> list[Write]:
    return sorted(writes, key=lambda write: write.order)


def written_in(
    graph: Graph, uids: set[Uid], names: Uids, is_one_content: bool, is_all: bool = False
) -> list[Write]:
    """An entity's writes, from some or all of the steps that wrote it."""
    periods, outputs = periods_of(graph, uids), outputs_of(graph, uids)
    steps = graph.load([uid for uid in uids if periods[uid].run], Step).values()
    real = [step for step in steps if periods[step.uid].told_by != "definition"]
    by_run = defaultdict(list)
    for step in real or (steps if is_all else ()):  # a definition counts until there is a run
        by_run[periods[step.uid].run].append(step)
    groups = [*chain(*(_together(own, periods, is_one_content) for own in by_run.values()))]
    writes = []
    for group, callers in (
        _with_callers(groups, periods) if is_one_content else ((group, []) for group in groups)
    ):
        ports = [
            (step, port)
            for step in group + callers
            for name in names
            for port in outputs[step.uid].get(name, ())
        ]
        writes.append(_write(ports, [periods[step.uid] for step in group], is_one_content))
    return in_order(writes)


def found_in(graph: Graph, readers: set[Uid], names: Uids) -> list[Write]:
    """A source gets a version when it is read with new pins. An old checksum may come back, but no old version."""
    periods, writes, seen = periods_of(graph, readers), list[Write](), set[tuple[str, ...]]()
    for step in sorted(
        graph.load(readers, Step).values(), key=lambda step: (periods[step.uid].start, step.uid)
    ):
        ports = [port for port in step.inputs + step.setups if port.entity in names and port.pins]
        if not ports or (writes and agree(writes[-1].pins, ports[0].pins) is not False):
            continue
        port, time = ports[0], periods[step.uid].start
        may_come_back = time != UNDATED and not port.pins[0].startswith("version:")
        if may_come_back or port.pins not in seen:
            uid = f"{port.entity}@{step.uid}"
            writes.append(Write(uid, time, time, "succeeded", "", False, [(step, port)], is_found=True))
            seen.add(port.pins)
    return in_order(writes) if len(writes) > 1 else []


def outputs_of(graph: Graph, steps: Collection[Uid]) -> dict[Uid, dict[Uid, list[Port]]]:
    """For each step, its ports by their entities. One step may have thousands."""
    return graph.derived(_outputs, steps)


def inputs_of(graph: Graph, steps: Collection[Uid]) -> dict[Uid, set[Uid]]:
    """For each step, its inputs or, if it has none, those that it draws on."""
    return graph.derived(_inputs, steps)


def _write(ports: list[tuple[Step, Port]], periods: list[Period], is_one_content: bool) -> Write:
    ports.sort(key=lambda each: in_turn(each[0]))
    periods = [each for each in periods if each.start != UNDATED] or periods
    start, last = min(each.start for each in periods), max(periods, key=_finality)
    status: Status = "succeeded" if is_one_content else last.status
    end = start if last.end == NEVER else last.end
    uid = f"{ports[0][1].entity}@{ports[0][0].uid}"
    return Write(uid, start, end, status, last.run, last.told_by == "event", ports)


def _outputs(graph: Graph, uids: Collection[Uid]) -> dict[Uid, dict[Uid, list[Port]]]:
    ports: dict[Uid, dict[Uid, list[Port]]] = {uid: {} for uid in uids}
    for step in graph.load(uids, Step).values():
        for port in step.outputs:
            ports[step.uid].setdefault(port.entity, []).append(port)
    return ports


def _inputs(graph: Graph, uids: Collection[Uid]) -> dict[Uid, set[Uid]]:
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


def _with_callers(
    groups: list[list[Step]], periods: dict[Uid, Period]
) -> Iterator[tuple[list[Step], list[Step]]]:
    """A wrapper around a workflow's engine reports the outputs of the engine's steps too. That is no later write."""
    called = {step.caller: group for group in groups for step in group if step.caller}
    inner, outer = [], defaultdict[Uid, list[Step]](list)
    for group in groups:
        callee = called.get(periods[group[0].uid].run)
        if callee and callee is not group and periods[callee[0].uid].run not in called:
            outer[callee[0].uid] += group
        else:
            inner.append(group)
    return ((group, outer[group[0].uid]) for group in inner)


def _finality(period: Period) -> tuple[Time, bool]:
    return period.end, period.status == "failed"
