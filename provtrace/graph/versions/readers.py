"""Finds the steps that read a version, and the writes that kept it. The rule decides among a few candidates."""

from collections import Counter, defaultdict
from collections.abc import Collection

from provtrace.graph import relations
from provtrace.graph.versions.accesses import ALWAYS
from provtrace.graph.versions.periods import NEVER
from provtrace.graph.versions.rule import Links, is_vague, joined, kept_by, reads_of, writes_of
from provtrace.graph.versions.timeline import Timeline, timelines_of
from provtrace.graph.versions.writes import Write, is_version
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.times import UNDATED, Time

_MANY = 32


def readers_of(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Links]:
    """For each version, the steps that read it. For an entity itself, those that may have read any version."""
    return graph.derived(_readers, uids)


def keepers_of(timeline: Timeline, uid: Uid, write: Write | None, unless_said: bool) -> Links:
    """The later writes that added to a version or, given the entity itself, to any version."""
    if not is_version(uid):
        later = timeline.writes if timeline.undated else []
    elif is_vague(timeline):  # then all that keep anything keep any version
        later = []
    elif write and write.end == UNDATED:
        later = timeline.writes
    else:
        later = timeline.around(*_lifetime(timeline, write))
    kept = {each.uid: kept_by(timeline, each, unless_said) for each in later}
    return {keeper: links[uid] for keeper, links in kept.items() if uid in links}


def _readers(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Links]:
    timelines, writes = timelines_of(graph, uids), writes_of(graph, uids)
    if is_many := len({*timelines.values()}) > _MANY**2:
        reads_of(graph, _of_all(graph, {*timelines.values()}))  # fills the cache
    found: dict[Uid, Links] = {uid: {} for uid in uids}
    asked = Counter(timelines.values())
    for uid, timeline in timelines.items():
        write = writes[uid][1] if uid in writes else None
        if is_many or asked[timeline] > _MANY or (steps := _candidates(timeline, uid, write)) is None:
            found[uid] = graph.derived(_all_readers, timeline.names[:1])[timeline.names[0]].get(uid, {})
        else:
            found[uid] = _by_version(graph, timeline, steps).get(uid, {})
    return found


def _candidates(timeline: Timeline, uid: Uid, write: Write | None) -> set[Uid] | None:
    """None if it is any of the entity's readers."""
    if (
        not timeline.entity.is_generated
        or len(timeline.locations) > 1
        or timeline.undated
        or timeline.only_write
        or not timeline.readers.is_worth_searching()
    ):
        return None
    if not is_version(uid):
        return timeline.readers.during(NEVER, NEVER) | timeline.readers.undated
    since, until = _lifetime(timeline, write)
    if timeline.names_content and len(timeline.around(since - 1, since - 1)) <= 1:
        since = ALWAYS[0]  # the earliest also stands for the time before it
    return timeline.readers.during(since, until) | timeline.pinned(write.pins if write else ())


def _lifetime(timeline: Timeline, write: Write | None) -> tuple[Time, Time]:
    """From when its writing began until the next version was finished."""
    replaced = timeline.next_version(write.end if write else ALWAYS[0])
    return write.start if write else ALWAYS[0], replaced.end if replaced else NEVER


def _of_all(graph: Graph, timelines: set[Timeline]) -> set[Uid]:
    """The readers of those that have few."""
    readers = (~relations.step_needs).of_each(graph, {name for each in timelines for name in each.names})
    return Kind.STEP.among(step for steps in readers.values() if len(steps) <= _MANY for step in steps)


def _all_readers(graph: Graph, names: Collection[Uid]) -> dict[Uid, dict[Uid, Links]]:
    timelines = timelines_of(graph, names)
    return {name: _by_version(graph, each, each.readers.everything()) for name, each in timelines.items()}


def _by_version(graph: Graph, timeline: Timeline, steps: set[Uid]) -> dict[Uid, Links]:
    readers: dict[Uid, Links] = defaultdict(dict)
    for step, reads in reads_of(graph, steps).items():
        for version, doubt in joined(reads.get(name, {}) for name in timeline.names).items():
            readers[version][step] = doubt
    return readers
