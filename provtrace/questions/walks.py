"""upstream and downstream: what a result came from, and what depends on data, a step or a parameter."""

from collections import ChainMap, Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from msgspec import structs

from provtrace.errors import NotFound, UsageError
from provtrace.graph.chronology import by_time
from provtrace.graph.columns import ColumnWalk, check_column
from provtrace.graph.flow import Flow
from provtrace.graph.lists import Doubts
from provtrace.graph.plans import is_run_of, steps_depending_on
from provtrace.graph.reading import Reading
from provtrace.graph.references import ENTITY, ENTITY_OR_ACTIVITY, Reference, Start, resolve
from provtrace.graph.selection import Criteria, Selection
from provtrace.graph.selection_checks import criteria_for
from provtrace.graph.starts import callees_left_out, selected_steps
from provtrace.graph.subgraph import Subgraph
from provtrace.graph.unwatched import remarks_on_walk
from provtrace.graph.versions.rule import joined
from provtrace.graph.versions.timeline import timelines_of
from provtrace.graph.versions.writes import is_version, name_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage as Walked
from provtrace.graph.walk import Parts, Walk
from provtrace.questions.answers import Answer, Entity, Node, Tally, describe, doubted
from provtrace.questions.extent import Extent, in_time_order
from provtrace.questions.find import PARTS, Found
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.identity import Uid
from provtrace.wording import counted


class Changes(Answer):
    """What would have to be done and made again. A count of zero comes from a template."""

    steps: list[Tally]
    kinds: list[Tally]


class Column(Answer):
    """A column of an entity or a version."""

    entity: Entity
    name: str | None
    """None if it may be any of them."""
    uncertain: str | None = None


class Lineage(Found, kw_only=True):
    """What a walk reached, without the nodes that it was asked about."""

    paths: list[list[Node]] | None = None
    """With `why`: the path to that entity, or the last derivation on the way to each."""
    changes: Changes | None = None
    """Downstream of selected steps: the kinds of step and data that would change."""
    columns: list[Column] | None = None
    """Of a walk from a column: those that it reached."""


class _Shared(NamedTuple):
    entities: set[Uid]
    activities: set[Uid]
    agents: set[Uid]
    doubts: Doubts


@dataclass(frozen=True)
class Journey:
    """A walk, and where it starts: from nodes, or from the steps that meet the criteria and read any nodes."""

    walk: Walk
    starts: tuple[Start, ...] = ()
    criteria: Criteria = field(default_factory=Criteria)
    shared: bool = False
    """Keep only what is reached from every start."""

    @classmethod
    def of(
        cls,
        reading: Reading,
        walk: Walk,
        references: list[Reference],
        selection: Selection,
        shared: bool = False,
    ) -> Self:
        criteria = criteria_for(reading, selection)
        if walk.flow.all_versions and any(each.as_of for each in references):
            raise UsageError("Ask either for the version of one moment, or for all versions.")
        if not (references or criteria):
            raise UsageError("Give ids and paths, or options that select steps.")
        if isinstance(walk, ColumnWalk):
            if criteria:
                raise UsageError(
                    "A column goes with the id of its table, and with no options that select steps."
                )
            tables = tuple(resolve(reading, each, ENTITY, walk.downstream) for each in references)
            for table in tables:
                check_column(reading.graph, table.uids, walk.column)
            return cls(walk, tables, criteria, shared and len(tables) > 1)
        if references and not replace(criteria, scenario=None, service=None):
            is_whole = walk.downstream or walk.flow.all_versions
            starts = [resolve(reading, each, ENTITY_OR_ACTIVITY, is_whole) for each in references]
            if called := sum(len(start.callees) for start in starts):
                reading.remarks.append(
                    f"A run with no data of its own stands for what it called: {counted(called, 'run')}."
                )
            return cls(walk, tuple(starts), Criteria(), shared and len(references) > 1)
        if references and not walk.downstream:
            raise UsageError("Give either ids and paths, or options that select steps.")
        read = (structs.replace(each, scenario=None, service=None) for each in references)
        if not references and (left_out := callees_left_out(reading.graph, criteria)):
            reading.remarks.append(
                f"Some selected runs only called others, of which the selection leaves out {len(left_out):,}. "
                "Name such a run to take in all that it called."
            )
        return cls(walk, tuple(resolve(reading, each, ENTITY, every_version=True) for each in read), criteria)

    def __call__(self, graph: Graph, _start: object = ()) -> Parts:
        if not self.shared:
            return self.from_any(graph)
        each = [self.walk(graph, start.links, start.is_copy) for start in self.starts]
        parts = (set.intersection(*(getattr(one, part) for one in each)) for part in PARTS.values())
        return _Shared(next(parts), next(parts), next(parts), dict(ChainMap(*(one.doubts for one in each))))

    def remarks(self, graph: Graph, walked: Parts | None = None) -> list[str]:
        """What may be missing. Give what the walk found, if that is at hand."""
        return remarks_on_walk(
            graph,
            lambda: walked if isinstance(walked, Walked) else self.from_any(graph),
            [uid for start in self.starts for uid in start.uids],
        )

    def from_any(self, graph: Graph) -> Walked:
        """Of several starts it gives all that each would, so one of them is in it if another leads there."""
        links = joined(start.links for start in self.starts)
        if self.criteria:
            return self.walk(graph, selected_steps(graph, self.criteria, links), including=True)
        if len(self.starts) == 1:
            return self.walk(graph, links, including=self.starts[0].is_copy)
        copied = self.walk.flow.starts(
            graph, [u for s in self.starts if s.is_copy for u in s.uids], self.walk.downstream
        )
        return self.walk(graph, links).showing(joined(copied.values()))


@served()
def lineage(
    reading: Reading,
    references: list[Reference],
    selection: Selection,
    downstream: bool,
    depth: int | None,
    all_versions: bool,
    column: str | None,
    shared: bool,
    why: Reference | bool,
    extent: Extent,
) -> Lineage:
    graph = reading.graph
    journey = Journey.of(
        reading, walk_for(downstream, depth, all_versions, column), references, selection, shared
    )
    parts = journey(graph)
    reading.remarks += journey.remarks(graph, parts)
    answer = Lineage(
        *(
            in_time_order(reading, getattr(parts, part), extent).doubting(parts.doubts)
            for part in PARTS.values()
        )
    )
    if column is not None or why:
        walked = parts if isinstance(parts, Walked) else journey.from_any(graph)
    if column is not None:
        answer.columns = described_columns(graph, walked, parts.entities)
    if why:
        if why is True:
            answer.paths = _paths(graph, walked, downstream, parts.entities, hops=1)
        elif ends := _among(reading, why, parts.entities):
            answer.paths = _paths(graph, walked, downstream, ends)[:1]
        else:
            raise NotFound("The walk does not reach the entity that --why names.")
    if downstream and isinstance(parts, Walked) and journey.criteria:
        answer.changes = changes(graph, journey.criteria, parts)
    return answer


@served()
def why(reading: Reading, cause: Reference, effect: Reference) -> list[Node]:
    walked = Walk(downstream=False)(reading.graph, resolve(reading, effect, ENTITY).links)
    reading.remarks += remarks_on_walk(reading.graph, lambda: walked)
    paths = _paths(reading.graph, walked, False, _among(reading, cause, walked.passed))
    return paths[0][::-1] if paths else []


def walk_for(downstream: bool, depth: int | None, all_versions: bool, column: str | None = None) -> Walk:
    flow = Flow(all_versions=all_versions)
    return (
        Walk(downstream, depth, flow)
        if column is None
        else ColumnWalk(downstream, depth, flow, column=column)
    )


def described_columns(graph: Graph, walked: Walked, entities: set[Uid]) -> list[Column]:
    """Newest first."""
    found = by_time(graph.load(walked.columns.keys() & entities, nodes.Entity).values())
    return [
        Column(describe(entity), name, doubt)
        for entity in found
        for name, doubt in sorted(walked.columns[entity.uid].items(), key=lambda each: each[0] or "")
    ]


def changes(graph: Graph, criteria: Criteria, lineage: Walked) -> Changes:
    activities = Subgraph(graph, lineage).activities_in_order()
    steps = Counter(activity.step_name for activity in activities)
    entities = graph.load(lineage.entities, nodes.Entity).values()
    kinds = Counter(sorted(entity.value("type") or "(no type)" for entity in entities))
    parameters = {name for c in criteria.conditions if c.group == "parameters" for name in c.names}
    for plan, name in steps_depending_on(graph, parameters):
        planned = plan.outline.step(name)
        if not any(is_run_of(activity, plan, name) for activity in activities):
            steps[planned.type or planned.service or name] += 0
        kinds.update(dict.fromkeys(planned.outputs, 0))
    return Changes([Tally(*item) for item in steps.items()], [Tally(*item) for item in kinds.items()])


def _among(reading: Reading, reference: Reference, uids: set[Uid]) -> set[Uid]:
    """Those that are the entity, or a version of it."""
    named = {*resolve(reading, reference, ENTITY, every_version=True).uids}
    timelines = timelines_of(reading.graph, [uid for uid in named if not is_version(uid)])
    named.update(name for timeline in timelines.values() for name in timeline.names)
    return {uid for uid in uids if uid in named or name_of(uid) in named}


def _paths(
    graph: Graph, walked: Walked, downstream: bool, ends: Collection[Uid], hops: int | None = None
) -> list[list[Node]]:
    """A shortest path from the start to each end that was reached, nearest first, or just its last `hops`."""
    subgraph = Subgraph(graph, walked)
    trails = subgraph.trails(walked.seeds, downstream)
    paths = [subgraph.path(trails, uid, downstream, hops) for uid in trails if uid in ends]
    passed = graph.load({uid for path in paths for uid in path}, nodes.Described)
    described = {uid: doubted(describe(node), walked.doubts) for uid, node in passed.items()}
    return [[described[uid] for uid in path if uid in described] for path in paths]
