"""The rule in docs/versions.md: which version of an entity a step read, and which stood at some time.

It is applied on reading, so a late message changes the answer and nothing that is stored. Where any version may be
meant, the answer is the entity's own uid.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from provtrace.graph import relations
from provtrace.graph.versions.periods import NEVER, Period, periods_of
from provtrace.graph.versions.timeline import Timeline, timelines_of
from provtrace.graph.versions.writes import Write, is_version, name_of, writer_of
from provtrace.graph.view import Graph
from provtrace.schema.facets import agree
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Step
from provtrace.schema.times import UNDATED, Time

Doubt = str | None
"""Why something is uncertain, or None if it is not."""
Links = dict[Uid, Doubt]
"""Some nodes, the likeliest first."""

_MOST_UNDATED = 16
OVERLAPPED = "{} was being written while it was read"
FAILED = "a write of {} failed, and may have touched it"
UNFINISHED = "a write of {} has not ended, and may have touched it"
TIED = "several writes of {} ended at the same time"
NO_TIME = "a time is missing, so any version of {} may be meant"
CHANGED = "{} changed at a time that is not recorded"
UNRECORDED = "no recorded write of {} has the version or checksum that was read"


class Use(NamedTuple):
    start: Time
    end: Time
    pins: tuple[str, ...] = ()
    step: Step | None = None
    run: Uid | None = None
    elsewhere: Collection[Uid] = ()
    """If it names one of a table's locations, the others."""

    def excludes(self, write: Write) -> bool:
        """A step never reads its own output, even if another of its messages tells of that."""
        if self.elsewhere and name_of(write.uid) in self.elsewhere:
            return True
        if self.step is None or write.run != self.run:
            return False
        return self.step.uid in write.steps or (not self.step.outputs and write.end >= self.start > UNDATED)


def reads_of(graph: Graph, steps: Collection[Uid]) -> dict[Uid, dict[Uid, Links]]:
    """For each step, and each of its inputs and setups that has versions, those that it read."""
    return graph.derived(_reads, steps)


def written_by(graph: Graph, writes: Collection[tuple[Uid, Uid]]) -> dict[tuple[Uid, Uid], Links]:
    """For each pair of a step and one of its outputs, the version or attempt that it left, or else the entity."""
    timelines = timelines_of(graph, {entity for _, entity in writes})
    periods_of(graph, {step for step, entity in writes if entity in timelines})  # fills the cache
    found: dict[tuple[Uid, Uid], Links] = {}
    for step, entity in writes:
        if (timeline := timelines.get(entity)) is None:
            found[step, entity] = {entity: None}
        else:
            write = timeline.write_by(step)
            found[step, entity] = {write.uid: doubt_about(timeline, write)} if write else {}
    return found


def writes_of(graph: Graph, uids: Collection[Uid]) -> dict[Uid, tuple[Timeline, Write]]:
    """For each of these that is a recorded version or attempt, the write that left it."""
    timelines = timelines_of(graph, [*filter(is_version, uids)])
    steps = {uid: step for uid in timelines if (step := writer_of(uid)).startswith(Kind.STEP)}
    periods_of(graph, steps.values())  # fills the cache
    writes = {uid: timelines[uid].write_by(step) for uid, step in steps.items()}
    return {uid: (timelines[uid], write) for uid, write in writes.items() if write}


def standing(graph: Graph, uids: Collection[Uid], moment: Time = NEVER) -> dict[Uid, Links]:
    """For each entity, the version that stood at the moment, with any others that may have. Other nodes stay."""
    timelines = timelines_of(graph, [uid for uid in uids if not is_version(uid)])
    found: dict[Uid, Links] = {uid: {uid: None} for uid in uids}
    for uid, timeline in timelines.items():
        elsewhere = _elsewhere(timeline, uid)
        found[uid] = (
            read_in(timeline, Use(moment, moment, elsewhere=elsewhere))
            if elsewhere
            else standing_in(timeline, moment)
        )
    return found


def standing_in(timeline: Timeline, moment: Time = NEVER) -> Links:
    if moment not in timeline.standing:
        timeline.standing[moment] = read_in(timeline, Use(moment, moment))
    return timeline.standing[moment]


def current(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Uid]:
    """For each entity, the likeliest of the versions that stand now. Other nodes stay."""
    timelines = timelines_of(graph, [uid for uid in uids if not is_version(uid)])
    return {uid: current_in(timelines[uid]) if uid in timelines else uid for uid in uids}


def current_in(timeline: Timeline) -> Uid:
    likeliest = first(standing_in(timeline))
    return likeliest if is_version(likeliest) else last_but(timeline, None) or likeliest


def last_but(timeline: Timeline, step: Uid | None) -> Uid | None:
    """The best guess where times do not tell: the last version that this step did not write."""
    others = (write for write in reversed(timeline.writes) if write.is_version and step not in write.steps)
    return next((write.uid for write in others), timeline.before if timeline.writes else None)


def every_version(timeline: Timeline) -> list[Uid]:
    """With the attempts, and with the one from before the record if there can be one."""
    is_alone = is_timeless(timeline, ()) and not timeline.writes[0].pins  # a reader may name other pins
    has_before = timeline.is_written and not timeline.names_content and not is_alone
    return [timeline.before] * has_before + [write.uid for write in timeline.writes]


def read_in(timeline: Timeline, use: Use) -> Links:
    if not timeline.is_written:
        return {timeline.entity.uid: None}
    if (only := timeline.only_write) and is_timeless(timeline, use.pins) and not use.excludes(only):
        return {only.uid: doubt_about(timeline, only)}

    def precedes(write: Write) -> bool:
        return write.is_version and not use.excludes(write) and not _is_rival(timeline, write, use)

    may_be_any = use.start == UNDATED or is_vague(timeline)
    near = [] if may_be_any else [*timeline.undated, *timeline.around(use.start, use.end, precedes)]
    writes = [write for write in near if not use.excludes(write)]
    if use.pins and (named := _named(timeline, writes, use)):
        return _choose(timeline, named, use, is_among_them=True)
    if may_be_any:
        return {timeline.entity.uid: None}
    if timeline.names_content and not any(write.end <= use.start for write in writes):
        writes = [write for write in timeline.writes if not use.excludes(write)]
    chosen = _choose(timeline, writes, use, is_among_them=timeline.names_content and bool(writes))
    likeliest = next((write for write in writes if write.uid == first(chosen)), None)
    if likeliest and agree(likeliest.pins, use.pins) is False:
        return dict.fromkeys(chosen, UNRECORDED.format(timeline.entity.id))
    if not timeline.entity.is_generated and use.step and (later := timeline.next_version(use.start)):
        return dict.fromkeys([*chosen, later.uid], CHANGED.format(timeline.entity.id))
    return chosen


def kept_by(timeline: Timeline, write: Write, unless_said: bool = False) -> Links:
    """What a write added to or edited. With `unless_said`, it is taken to unless it says that it replaces."""
    keeps = timeline.keeps(write)
    is_kept = keeps or (unless_said and keeps is None)
    if timeline.names_content:  # its writes are alike, so one keeps another only if they made it together
        is_kept = write.appends is True
    earlier = succeeded_by(timeline, write) if is_kept else {}
    return {uid: doubt for uid, doubt in earlier.items() if not timeline.is_empty(uid)}


def succeeded_by(timeline: Timeline, write: Write) -> Links:
    """What stood when a write was finished."""
    if is_timeless(timeline, ()):
        return {}
    if write.end == UNDATED or is_vague(timeline):
        return {timeline.entity.uid: None}
    near = timeline.around(write.end, write.end, lambda each: each.is_version and each.order < write.order)
    earlier = [
        each for each in near if each.order < write.order or not (each.is_version or each.uid == write.uid)
    ]
    return _choose(timeline, [*timeline.undated, *earlier], Use(write.end, write.end), is_among_them=False)


def is_vague(timeline: Timeline) -> bool:
    """Whether so many writes have no time that every use may have read any version. That takes just one link."""
    return len(timeline.undated) > _MOST_UNDATED


def doubt_about(timeline: Timeline, write: Write) -> Doubt:
    reason = {"failed": FAILED, "running": UNFINISHED}.get(write.status)
    return reason and reason.format(timeline.entity.id)


def first(links: Links) -> Uid:
    return next(iter(links))


def joined(several: Iterable[Links]) -> Links:
    """What is certain in any of them is certain."""
    whole: Links = {}
    for links in several:
        for uid, doubt in links.items():
            whole[uid] = whole.get(uid, doubt) if doubt else None
    return whole


def _reads(graph: Graph, uids: Collection[Uid]) -> dict[Uid, dict[Uid, Links]]:
    steps = graph.load(uids, Step).values()
    timelines = timelines_of(graph, {port.entity for step in steps for port in (*step.inputs, *step.setups)})
    readers = [
        step for step in steps if any(port.entity in timelines for port in (*step.inputs, *step.setups))
    ]
    periods, reads = periods_of(graph, [step.uid for step in readers]), dict[Uid, dict[Uid, Links]]()
    for step in readers:
        period, own = periods[step.uid], reads.setdefault(step.uid, {})
        end = _given_up(graph, period) if period.end == NEVER else period.end
        for port in (*step.inputs, *step.setups):
            if timeline := timelines.get(port.entity):
                use = Use(period.start, end, port.pins, step, period.run, _elsewhere(timeline, port.entity))
                read = read_in(timeline, use)
                own[port.entity] = joined([own[port.entity], read]) if port.entity in own else read
    return {uid: reads.get(uid, {}) for uid in uids}


def _elsewhere(timeline: Timeline, name: Uid) -> set[Uid]:
    return timeline.locations - {name} if name in timeline.locations else set()


def _given_up(graph: Graph, period: Period) -> Time:
    """A run that never ended counts as running until all that it was writing has a later version.

    If its activity has an end, as a process id that is used again does, it is not taken to outlast that.
    """
    interval = graph.load([period.run], Activity)[period.run].interval
    last = NEVER if interval is None or interval[1] is None else max(period.start, interval[1])
    outputs = (~relations.generators)(graph, [period.run])
    timelines = timelines_of(graph, outputs)
    later = [timelines[uid].next_version(period.start) if uid in timelines else None for uid in outputs]
    ends = (write.end if write and write.run != period.run else NEVER for write in later)
    return min(last, max(ends, default=NEVER))


def is_timeless(timeline: Timeline, pins: tuple[str, ...]) -> bool:
    """One step generated it and none rewrites it. Then times never cut its edges, since clocks differ."""
    only = timeline.only_write
    return not (only is None or only.is_event or timeline.keeps(only) or agree(only.pins, pins) is False)


def _is_rival(timeline: Timeline, write: Write, use: Use) -> bool:
    """Of two steps that read and write it in the same instant, neither is known to come first."""
    if use.step is None or not write.end == use.start == use.end:
        return False
    return timeline.is_written_by(use.step.uid)


def _named(timeline: Timeline, near: list[Write], use: Use) -> list[Write]:
    """The writes that have the version or checksum that a use names. As a rule, the nearest has."""
    named = [write for write in near if agree(write.pins, use.pins)]
    if any(write.is_version and UNDATED < write.end <= use.start for write in named):
        return named
    return [write for write in timeline.with_pins(use.pins) if not use.excludes(write)]


def _choose(timeline: Timeline, writes: list[Write], use: Use, is_among_them: bool) -> Links:
    """The last version finished when the use began, and perhaps any that was written beside it.

    If none was finished, it is the one from before the record or, if it `is_among_them`, the earliest.
    """
    if is_among_them and len(writes) == 1:
        return {writes[0].uid: None}
    id = timeline.entity.id
    if use.start == UNDATED:
        return dict.fromkeys((write.uid for write in reversed(writes)), NO_TIME.format(id))
    undated = [write for write in writes if write.end == UNDATED]
    dated = [write for write in writes if write.end != UNDATED]
    finished = [w for w in dated if w.is_version and w.end <= use.start and not _is_rival(timeline, w, use)]
    since = finished[-1].end if finished else UNDATED
    last = [write for write in reversed(finished) if write.end == since]
    doubt = TIED.format(id) if len(last) > 1 and not all(write.appends for write in last) else None
    guesses = [write for write in reversed(undated) if write.is_version]
    links: Links
    if last:
        links = dict.fromkeys((write.uid for write in last), NO_TIME.format(id) if guesses else doubt)
    elif is_among_them:
        links = {write.uid: NO_TIME.format(id) if undated else None for write in (*guesses, *dated[:1])}
    elif guesses and use.start == NEVER:
        links = {guesses[0].uid: NO_TIME.format(id) if len(guesses) > 1 else None}
    else:
        links = dict.fromkeys(
            [*(w.uid for w in guesses), timeline.before], NO_TIME.format(id) if guesses else None
        )
    for write in reversed(undated):
        links.setdefault(write.uid, doubt_about(timeline, write) or NO_TIME.format(id))
    for write in dated:
        if write.end >= since and (write.start < use.end or write.end <= use.start):
            links.setdefault(write.uid, doubt_about(timeline, write) or OVERLAPPED.format(id))
    return links
