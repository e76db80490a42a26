"""What one recall has touched, how much of that has been rebuilt, and what is left to run again."""

import heapq
from collections.abc import Collection

from propcache.api import cached_property

from provtrace.graph import exact, relations
from provtrace.graph.lists import Doubts
from provtrace.graph.recalls.checks import Checks
from provtrace.graph.recalls.targets import named_by, touched_by
from provtrace.graph.subgraph import Subgraph
from provtrace.graph.versions.places import emptied, left_by_failures, overwrites, present
from provtrace.graph.versions.rule import Links, first, joined, writes_of
from provtrace.graph.versions.timeline import timelines_of
from provtrace.graph.versions.writes import BEFORE, name_of, writer_of
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Recall
from provtrace.schema.times import UNDATED
from provtrace.store.protocol import closure


class Consequences:
    def __init__(self, graph: Graph, recall: Recall) -> None:
        self._graph, self._recall = graph, recall
        self.touched = touched_by(graph, recall)

    @cached_property
    def entities(self) -> set[Uid]:
        """The data that is affected as it stands now, without what the recall names."""
        return self._standing - self._named

    @property
    def unreplaced(self) -> set[Uid]:
        """The data that the recall names, as far as it still stands."""
        return self._standing & self._named

    @cached_property
    def activities(self) -> set[Uid]:
        return self.touched.activities - self._named

    @property
    def agents(self) -> set[Uid]:
        return self.touched.agents

    @cached_property
    def doubts(self) -> Doubts:
        """Also of what may no longer stand, and of those that made what may be recalled."""
        standing = {uid: doubt for uid in self._standing if (doubt := self._present[uid].get(uid))}
        seeds = Kind.ENTITY.among(self.touched.seeds)
        makers = relations.generators.of_each(self._graph, seeds if any(self.touched.seeds.values()) else ())
        of_makers = joined({maker: self.touched.seeds[uid]} for uid in makers for maker in makers[uid])
        others = {
            uid: doubt for uid, doubt in of_makers.items() if doubt and uid not in self.touched.activities
        }
        standing |= dict.fromkeys(self._half_replaced, "the run that wrote over it failed")
        return standing | others | self.touched.doubts

    @cached_property
    def rebuilt(self) -> set[Uid]:
        """The affected versions in whose place there is now clean data."""
        touched = self.touched.passed - self._emptied
        replaced = {uid for uid, there in self._present.items() if touched.isdisjoint(there)} - self._standing
        unread = {
            uid for uid in replaced if writer_of(uid) == BEFORE and not exact.readers(self._graph, [uid])
        }
        return replaced - unread

    @cached_property
    def replacements(self) -> set[Uid]:
        """The clean versions that follow an affected one, and whose writers did not say that they replace it."""
        graph, touched = self._graph, self.touched.passed
        writes = writes_of(graph, self.touched.entities)
        ends = {uid: writes[uid][1].end if uid in writes else UNDATED for uid in self.touched.entities}
        timelines = timelines_of(graph, ends).items()
        later = (
            each.next_version(max(ends[uid], UNDATED + 1))
            for uid, each in timelines
            if not each.names_content
        )
        files = overwrites(graph, self.rebuilt, later=True).values()
        return (
            {write.uid for write in later if write and write.appends is None}.union(files)
            - touched
            - {*map(name_of, touched)}
        )

    @cached_property
    def to_rerun(self) -> list[Activity]:
        """In order. Each that made bad data comes before what was done with that."""
        graph, subgraph = self._graph, self._subgraph
        # What has been dropped is to be made again, if a step that read it is to run.
        rebuilt = self.rebuilt - self._gone

        def causes(uids: Collection[Uid]) -> set[Uid]:
            return {cause for uid in uids for cause in subgraph.causes(uid)} - rebuilt

        needed = self._standing | closure(self._standing, causes) | self.checks.unrepeated
        makers = relations.latest_generator(graph, needed & self.touched.seeds.keys() & self.touched.entities)
        earliest = sorted(graph.load(makers, Activity).values(), key=lambda each: (each.listed_at(), each.id))
        later = (each for each in subgraph.activities_in_order(needed) if each.uid not in makers)
        return [*heapq.merge(earliest, later, key=Activity.listed_at)]

    @cached_property
    def checks(self) -> Checks:
        replaced = {uid: first(there) for uid, there in self._present.items() if uid not in self._standing}
        return Checks(self._graph, self.touched, self._subgraph, replaced)

    @cached_property
    def _subgraph(self) -> Subgraph:
        return Subgraph(self._graph, self.touched)

    @cached_property
    def _gone(self) -> set[Uid]:
        empty = emptied(self._graph, {*map(first, self._present.values())})
        return {uid for uid, there in self._present.items() if first(there) in empty}

    @cached_property
    def _named(self) -> set[Uid]:
        return set() if self._recall.selection else set(named_by(self._graph, self._recall))

    @cached_property
    def _present(self) -> dict[Uid, Links]:
        return present(self._graph, self.touched.entities - self._emptied)

    @cached_property
    def _emptied(self) -> set[Uid]:
        return emptied(self._graph, self.touched.entities)

    @cached_property
    def _half_replaced(self) -> set[Uid]:
        """The files that only a failed run has written over. That is no rebuild."""
        others = {first(there) for there in self._present.values()} - self.touched.passed
        failed = left_by_failures(self._graph, others)
        return {uid for uid, there in self._present.items() if first(there) in failed}

    @cached_property
    def _standing(self) -> set[Uid]:
        there = {uid for uid, there in self._present.items() if uid in there or name_of(uid) in there}
        return there | self._half_replaced
