"""What a recall declares to be bad: versions, activities and steps. All the rest follows from those."""

from collections.abc import Collection
from datetime import UTC

from msgspec.structs import replace

from provtrace.graph import relations
from provtrace.graph.calls import delegated_to
from provtrace.graph.columns import ColumnWalk
from provtrace.graph.copies import same_sources
from provtrace.graph.flow import Flow
from provtrace.graph.runs import members
from provtrace.graph.selection import Criteria
from provtrace.graph.starts import selected_steps
from provtrace.graph.versions.nodes import version_labelled
from provtrace.graph.versions.periods import NEVER, periods_of
from provtrace.graph.versions.rule import NO_TIME, Links, every_version, is_timeless, joined, writes_of
from provtrace.graph.versions.timeline import Timeline, timelines_of
from provtrace.graph.versions.writes import Write, is_version, name_of, outputs_of, writer_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage, Walk
from provtrace.schema.files import names_content
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity, Recall, Step, pin_term
from provtrace.schema.terms import VERSIONED
from provtrace.schema.times import UNDATED, Time

_readers = ~relations.step_needs

_AMONG_EARLIER = "the recalled version of {} is among those from before its first recorded write"
_SAME_CONTENT = "{} has the checksum that the recalled run gave it"


def up_to_now(graph: Graph, recall: Recall) -> Recall:
    """A new recall, noting how far each entity's versions go. Its own time would not do, since clocks differ."""
    names = [uid for uid in Kind.ENTITY.among(recall.targets) if not is_version(uid)]
    timelines, until, undated = timelines_of(graph, names), {}, list[Uid]()
    graph.load(relations.generations(graph, set(names) - timelines.keys()), Step)  # fills the cache
    for uid, entity in graph.load(names, Entity).items():
        if timeline := timelines.get(uid):
            until[uid] = max((write.end for write in timeline.around(NEVER, NEVER)), default=UNDATED)
            undated += (step for write in timeline.undated for step in write.steps)
        elif writers := graph.load(relations.generations(graph, [uid]), Step).values():
            until[uid] = max(step.interval[1] for step in writers)
            undated += (step.uid for step in writers if step.time is None)
        elif names_content(entity.id, entity.value("checksum")):
            until[uid] = entity.listed_at()
        else:
            until[uid] = max((hit.time for hit in graph.hits(_readers.indexes(uid), 1)), default=UNDATED)
    pins = {uid: write.pins for uid, (_, write) in writes_of(graph, recall.targets).items() if write.is_found}
    return replace(recall, until=until, undated=sorted(undated), pins=pins)


def recalled(graph: Graph, recall: Recall, among: Collection[Uid] | None = None) -> Links:
    """With `among`, it need give only what is among those nodes and the entities that they are versions of."""
    if recall.selection:
        return selected_steps(graph, Criteria.parse(UTC, recall.selection), recall.targets, among)
    runs = members(graph, Kind.ACTIVITY.among(recall.targets))
    runs |= delegated_to(graph, runs)
    alike = (uid for uids in same_sources(graph, recall.targets).values() for uid in uids)
    named = named_by(graph, recall, among)
    return joined([named, dict.fromkeys([*runs, *alike]), *_same_content(graph, named, runs, among)])


def touched_by(graph: Graph, recall: Recall) -> Lineage:
    """All that it has ever reached, with what it names."""
    flow = Flow(lasting=recall.is_lasting)
    walk = ColumnWalk(True, flow=flow, column=recall.column) if recall.column else Walk(True, flow=flow)
    return walk(graph, recalled(graph, recall), including=True)


def named_by(graph: Graph, recall: Recall, among: Collection[Uid] | None = None) -> Links:
    """Its targets. An entity stands for its versions up to the recall or, where none is told apart, for readers."""
    timelines, named = timelines_of(graph, recall.targets), list[Links]()
    periods_of(graph, relations.generations(graph, recall.until.keys() - timelines.keys()))  # fills the cache
    for uid in recall.targets:
        timeline, until = timelines.get(uid), recall.until.get(uid, recall.time)
        if is_version(uid):
            named.append(_version(graph, uid, recall.pins.get(uid, ())))
        elif timeline and not is_timeless(timeline, ()):
            named.append(_so_far(timeline, recall, until) if _concerns(timeline, among) else {})
        elif (readers := _read_before_repair(graph, uid, until, recall.is_lasting)) is not None:
            named.append(dict.fromkeys(readers))
        else:
            named.append(dict.fromkeys([*timeline.names, *every_version(timeline)] if timeline else [uid]))
    return joined(named)


def targets_of(graph: Graph, recall: Recall) -> set[Uid]:
    """Under the uids that they have now."""
    versions = (_version(graph, uid, recall.pins.get(uid, ())) for uid in filter(is_version, recall.targets))
    return {uid for uid in recall.targets if not is_version(uid)} | Kind.ENTITY.among(joined(versions))


def _version(graph: Graph, uid: Uid, pins: tuple[str, ...]) -> Links:
    """Steps may have come and gone since it was given this uid."""
    name = name_of(uid)
    if not pins:
        return dict.fromkeys(filter(None, [version_labelled(graph, name, writer_of(uid))]))
    timeline = timelines_of(graph, [name]).get(name)
    if timeline is None or not timeline.is_written:
        return {name: None} if graph.having([pin_term(name, pin) for pin in pins]) else {}
    if writes := timeline.with_pins(pins):
        return dict.fromkeys(write.uid for write in writes)
    readers: Links = dict.fromkeys(timeline.pinned(pins))
    return readers and readers | {timeline.before: _AMONG_EARLIER.format(timeline.entity.id)}


def _read_before_repair(graph: Graph, uid: Uid, until: Time, is_lasting: bool) -> set[Uid] | None:
    """The steps that had read a source when its only write replaced it. None if that may be what is recalled."""
    writers = periods_of(graph, relations.generations(graph, Kind.ENTITY.among([uid])))
    if not (writers and all(UNDATED < until < each.start for each in writers.values())):
        return None
    entity, ports = graph.load([uid], Entity)[uid], outputs_of(graph, writers).values()
    written = [port for own in ports for port in own[uid]]
    pinning = graph.having([pin_term(uid, pin) for port in written for pin in port.pins])
    end = max(each.end for each in writers.values())
    readers = {step for step, each in periods_of(graph, _readers(graph, [uid])).items() if each.start < end}
    may_be_the_same = (
        names_content(entity.id, entity.value("checksum"))
        or any(not readers.isdisjoint(steps) for steps in pinning.values())
        or any(each.status != "succeeded" for each in writers.values())
        or (is_lasting and all(port.appends is not False for port in written))
    )
    return None if may_be_the_same else Kind.STEP.among(readers) - writers.keys()


def _so_far(timeline: Timeline, recall: Recall, until: Time) -> Links:
    versions: Links = dict.fromkeys(every_version(timeline))
    for write in timeline.writes:
        if write.end > until and write.start >= until:
            del versions[write.uid]
        elif write.end == UNDATED and recall.until and write.steps.isdisjoint(recall.undated):
            versions[write.uid] = NO_TIME.format(timeline.entity.id)
    is_whole = len(versions) == len(every_version(timeline)) and not any(versions.values())
    return versions | dict.fromkeys(timeline.names if is_whole else ())


def _same_content(graph: Graph, named: Links, runs: set[Uid], among: Collection[Uid] | None) -> list[Links]:
    """The versions with the checksum of one that is recalled, or that a recalled run wrote."""
    if not graph.has_any(VERSIONED):
        return []
    outputs = (~relations.generators)(graph, runs)
    found = []
    for timeline in {*timelines_of(graph, {*named, *outputs}).values()}:
        if (timeline.names_content or timeline.entity.value("checksum")) and _concerns(timeline, among):
            by_run = {_content(timeline, write) for write in timeline.writes if write.run in runs}
            doubts = dict.fromkeys(by_run, _SAME_CONTENT.format(timeline.entity.id))
            bad = doubts | {
                _content(timeline, write): named[write.uid] for write in timeline.writes if write.uid in named
            }
            writes = (write for write in timeline.writes if write.run not in runs)
            found.append(
                {w.uid: bad[content] for w in writes if (content := _content(timeline, w)) and content in bad}
            )
    return found


def _content(timeline: Timeline, write: Write) -> str | None:
    checksums = (pin for pin in write.pins if not pin.startswith("version:"))
    return timeline.entity.id if timeline.names_content else next(checksums, None)


def _concerns(timeline: Timeline, among: Collection[Uid] | None) -> bool:
    return among is None or any(name in among for name in timeline.names)
