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
from provtrace.graph.versions.periods import NEVER
from provtrace.graph.versions.rule import NO_TIME, Links, every_version, joined, writes_of
from provtrace.graph.versions.timeline import Timeline, timelines_of
from provtrace.graph.versions.writes import Write, is_version, name_of, writer_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage, Walk
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity, Recall, Step
from provtrace.schema.terms import VERSIONED
from provtrace.schema.times import UNDATED, Time

_SAME_CONTENT = "{} has the checksum that the recalled run gave it"


def up_to_now(graph: Graph, recall: Recall) -> Recall:
    """A new recall, noting how far each entity's versions go. Its own time would not do, since clocks differ."""
    names = [uid for uid in Kind.ENTITY.among(recall.targets) if not is_version(uid)]
    timelines, until, undated = timelines_of(graph, names), {}, list[Uid]()
    first_read = {uid: each.seen for uid, each in graph.load(names, Entity).items() if each.seen}
    for uid in names:
        if timeline := timelines.get(uid):
            until[uid] = max((write.end for write in timeline.around(NEVER, NEVER)), default=UNDATED)
            undated += (step for write in timeline.undated for step in write.steps)
        else:
            writers = graph.load(relations.generations(graph, [uid]), Step).values()
            until[uid] = max((step.interval[1] for step in writers), default=first_read.get(uid, UNDATED))
            undated += (step.uid for step in writers if step.time is None)
    return replace(recall, until=until, undated=sorted(undated))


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
    """Its targets. An entity stands for its versions up to the recall."""
    timelines, writes = timelines_of(graph, recall.targets), writes_of(graph, recall.targets)
    named: Links = {}
    for uid in recall.targets:
        if uid in writes:
            named[writes[uid][1].uid] = None
        elif is_version(uid):  # its writer, or all the other writers, may have been removed
            named |= dict.fromkeys(filter(None, [version_labelled(graph, name_of(uid), writer_of(uid))]))
        elif uid not in timelines:
            named[uid] = None
        elif _concerns(timelines[uid], among):
            named |= _so_far(timelines[uid], recall, recall.until.get(uid, recall.time))
    return named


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
