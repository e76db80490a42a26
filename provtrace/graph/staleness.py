"""Finds the results to which some path runs through an outdated version, or through a failed step's output."""

from collections import defaultdict
from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

from provtrace.graph import relations
from provtrace.graph.flow import Flow
from provtrace.graph.parameter_files import read_for_values, still_has_values
from provtrace.graph.subgraph import Subgraph, places_in
from provtrace.graph.unidentified import may_be_one
from provtrace.graph.versions.places import dropped, left_by_failures, pipes, present, same_as_present
from provtrace.graph.versions.rule import Doubt, Links, first
from provtrace.graph.versions.timeline import versioned
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity, Step
from provtrace.schema.terms import VERSIONED, Span, term

_SOME_VALUES = "it took only some of the values in that file"


class Staleness(NamedTuple):
    newer: list[Uid]
    partial: list[Uid]
    doubt: Doubt


class _ByContent(Flow):
    """A version that has been written again with the same content takes the history of the new one."""

    def links(self, graph: Graph, uids: Collection[Uid], downstream: bool) -> dict[Uid, Links]:
        same = {old: dict.fromkeys([new]) for old, new in same_as_present(graph, uids).items()}
        links = super().links(graph, uids, downstream) | same
        has_dvc = graph.has_any(term(Kind.ACTIVITY, "service", "dvc"))  # no other source tells of such reads
        for step in graph.load(Kind.STEP.among(uids) if has_dvc else (), Step).values():
            for file in read_for_values(step):
                if (holds := still_has_values(graph, step, file)) is not False:
                    others = {uid: doubt for uid, doubt in links[step.uid].items() if name_of(uid) != file}
                    links[step.uid] = others | {
                        first(present(graph, [file])[file]) if holds else file: _SOME_VALUES
                    }
        return links


def suspects(graph: Graph, files: set[Uid]) -> set[Uid]:
    """All that is downstream of these, of anything that has versions, or of a failed run's outputs."""
    failed = (~relations.generators)(graph, graph.within([Span.of(Kind.ACTIVITY, "status", "failed")]))
    start = files | failed | graph.within([Span(VERSIONED, VERSIONED)])
    return Walk(downstream=True)(graph, start, including=True).entities


def stale_among(graph: Graph, uids: set[Uid], changed: set[Uid]) -> dict[Uid, Staleness]:
    """Of those that still stand. `changed` are files that are no longer as they were recorded."""
    results = {uid for uid, there in present(graph, uids).items() if uid == first(there)} - dropped(
        graph, uids
    )
    results -= pipes(graph, results)
    subgraph = Subgraph(graph, Walk(False, flow=_ByContent())(graph, results))
    entities = Kind.ENTITY.among(subgraph.nodes)
    entities -= versioned(graph, entities) & {name_of(uid) for uid in entities if uid != name_of(uid)}
    entities -= same_as_present(graph, entities).keys()
    partial = sorted(left_by_failures(graph, entities))
    outdated = defaultdict(list)
    places = present(graph, entities)
    gone = dropped(graph, {*map(first, places.values())})  # dropping a staging table outdates nothing
    for uid, there in places.items():
        if (uid not in there and first(there) not in gone) or name_of(uid) in changed:
            outdated[first(there)].append(uid)
    newer = [entity.uid for entity in sorted(graph.load(outdated, Entity).values(), key=lambda each: each.id)]
    starts = [*(outdated[uid] for uid in newer), *([uid] for uid in partial)]
    # What was edited in place, or appended to, is not stale for having come from its own past.
    ends = {uid: 1 << place for place, uid in enumerate(newer) if name_of(uid) not in changed}
    # Nor is the rest of what that step wrote, such as the result beside a checkpoint that it continued.
    for uid, writers in relations.generations.of_each(graph, [*ends]).items():
        ends |= {step: ends.get(step, 0) | ends[uid] for step in writers}
    reached = subgraph.reached_from(starts, ends=ends)
    files = graph.load({*newer, *chain(*outdated.values())}, Entity)
    same = {
        old
        for new in newer
        for old in outdated[new]
        if name_of(old) not in changed and may_be_one(files[old], files[new])
    }
    surely = [[uid for uid in start if uid not in same] for start in starts]
    sure = subgraph.reached_from(surely, is_sure=True, ends=ends) if subgraph.has_doubts or same else reached
    causes, stale = [*newer, *partial], {}
    for uid in results:
        if found := [place for place in places_in(reached.get(uid, 0)) if causes[place] != uid]:
            is_sure = any(sure.get(uid, 0) >> place & 1 for place in found)
            stale[uid] = Staleness(
                [causes[place] for place in found if place < len(newer)],
                [causes[place] for place in found if place >= len(newer)],
                None if is_sure else "the record does not tell for sure which version was read",
            )
    return stale
