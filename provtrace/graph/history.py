"""Lists the versions of the entities at one place."""

from collections.abc import Collection

from provtrace.graph import exact
from provtrace.graph.versions.periods import NEVER
from provtrace.graph.versions.rule import every_version, writes_of
from provtrace.graph.versions.timeline import Timeline, timelines_of
from provtrace.graph.view import Graph
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Entity
from provtrace.schema.times import UNDATED, Time


def history(graph: Graph, entities: Collection[Uid], latest: int | None = None) -> list[Uid]:
    """Oldest first, with the attempts: all of them, or at least the latest so many."""
    timelines = timelines_of(graph, entities)
    uids = [uid for uid in entities if uid not in timelines]
    uids += (uid for timeline in {*timelines.values()} for uid in _versions_in(graph, timeline, latest))
    writes = writes_of(graph, uids)
    others = graph.load([uid for uid in uids if uid not in writes], Entity)

    def order(uid: Uid) -> tuple[Time, Time, Uid]:
        if uid in writes:
            return writes[uid][1].order
        entity = others[uid]  # a source's content may have come back to its path
        time = entity.listed_at() if entity.is_generated or entity.last_seen is None else entity.last_seen
        return time if uid in entities else UNDATED - 1, entity.is_generated, uid

    return sorted(uids, key=order)


def _versions_in(graph: Graph, timeline: Timeline, latest: int | None) -> list[Uid]:
    """The one from before the record is listed only if it was read."""
    if not timeline.is_written:
        return [timeline.entity.uid]
    writes = timeline.around(NEVER, NEVER)
    while latest and writes and not timeline.undated:
        if sum(write.is_version for write in writes) >= latest:
            return [write.uid for write in writes]
        if len(more := timeline.around(writes[0].end - 1, NEVER)) == len(writes):
            break
        writes = more
    return [uid for uid in every_version(timeline) if uid != timeline.before or exact.readers(graph, [uid])]
