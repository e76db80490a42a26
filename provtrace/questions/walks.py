"""upstream and downstream: what a result came from, and what depends on data, a step or a parameter."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from provtrace.errors import NotFound, UsageError
from provtrace.graph.plans import is_run_of, steps_depending_on
from provtrace.graph.reading import Reading
from provtrace.graph.references import ENTITY, ENTITY_OR_ACTIVITY, Reference, Start, resolve
from provtrace.graph.selection import Criteria, Selection
from provtrace.graph.subgraph import Subgraph
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage as Walked
from provtrace.graph.walk import Parts, Walk
from provtrace.questions.answers import Answer, Node, Tally, describe
from provtrace.questions.extent import Extent, in_time_order
from provtrace.questions.find import PARTS, Found
from provtrace.questions.served import served
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Described, Entity


class Changes(Answer):
    """What would have to be done and made again. A count of zero comes from a template."""

    steps: list[Tally]
    kinds: list[Tally]


class Lineage(Found, kw_only=True):
    """What a walk reached, without the nodes that it was asked about."""

    paths: list[list[Node]] | None = None
    """With `why`: the path to that entity, or the last derivation on the way to each."""
    changes: Changes | None = None
    """Downstream of selected steps: the kinds of step and data that would change."""


class _Shared(NamedTuple):
    entities: set[Uid]
    activities: set[Uid]
    agents: set[Uid]


@dataclass(frozen=True)
class Journey:
    """A walk, and where it starts: from nodes or, with none, from the steps that the criteria select."""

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
        criteria = Criteria.parse(reading.settings.zone, selection)
        if bool(references) == bool(
            replace(criteria, scenario=None, service=None) if references else criteria
        ):
            raise UsageError("Give either ids and paths, or options that select steps.")
        starts = (
            resolve(reading, each, ENTITY_OR_ACTIVITY, every_version=walk.downstream) for each in references
        )
        return cls(walk, tuple(starts), criteria, shared and len(references) > 1)

    def __call__(self, graph: Graph, _start: object = ()) -> Parts:
        if not self.shared:
            return self.from_any(graph)
        each = [self.walk(graph, start.uids, start.is_copy) for start in self.starts]
        return _Shared(*(set.intersection(*(getattr(one, part) for one in each)) for part in PARTS.values()))

    def from_any(self, graph: Graph) -> Walked:
        if not self.starts:
            return self.walk(graph, self.criteria(graph).steps, including=True)
        uids = [uid for start in self.starts for uid in start.uids]
        return self.walk(graph, uids, including=all(start.is_copy for start in self.starts))


@served()
def lineage(
    reading: Reading,
    references: list[Reference],
    selection: Selection,
    downstream: bool,
    depth: int | None,
    shared: bool,
    why: Reference | bool,
    extent: Extent,
) -> Lineage:
    graph = reading.graph
    journey = Journey.of(reading, Walk(downstream, depth), references, selection, shared)
    parts = journey(graph)
    answer = Lineage(*(in_time_order(reading, getattr(parts, part), extent) for part in PARTS.values()))
    if why:
        walked = parts if isinstance(parts, Walked) else journey.from_any(graph)
        if why is True:
            answer.paths = _paths(graph, walked, downstream, parts.entities, hops=1)
        elif ends := parts.entities.intersection(resolve(reading, why, ENTITY, every_version=True).uids):
            answer.paths = _paths(graph, walked, downstream, {min(ends)})
        else:
            raise NotFound("The walk does not reach the entity that --why names.")
    if downstream and isinstance(parts, Walked) and not references:
        answer.changes = changes(graph, journey.criteria, parts)
    return answer


@served()
def why(reading: Reading, cause: Reference, effect: Reference) -> list[Node]:
    causes = resolve(reading, cause, ENTITY, every_version=True).uids
    walked = Walk(downstream=False)(reading.graph, resolve(reading, effect, ENTITY).uids)
    paths = _paths(reading.graph, walked, False, set(causes))
    return paths[0][::-1] if paths else []


def changes(graph: Graph, criteria: Criteria, lineage: Walked) -> Changes:
    activities = Subgraph(graph, lineage).activities_in_order()
    steps = Counter(activity.step_name for activity in activities)
    entities = graph.load(lineage.entities, Entity).values()
    kinds = Counter(sorted(entity.value("type") or "(no type)" for entity in entities))
    parameters = {name for c in criteria.conditions if c.group == "parameters" for name in c.names}
    for plan, name in steps_depending_on(graph, parameters):
        planned = plan.outline.step(name)
        if not any(is_run_of(activity, plan, name) for activity in activities):
            steps[planned.type or planned.service or name] += 0
        kinds.update(dict.fromkeys(planned.outputs, 0))
    return Changes([Tally(*item) for item in steps.items()], [Tally(*item) for item in kinds.items()])


def _paths(
    graph: Graph, walked: Walked, downstream: bool, ends: Collection[Uid], hops: int | None = None
) -> list[list[Node]]:
    """A shortest path from the start to each end that was reached, nearest first, or just its last `hops`."""
    subgraph = Subgraph(graph, walked)
    trails = subgraph.trails(walked.seeds, downstream)
    paths = [subgraph.path(trails, uid, downstream, hops) for uid in trails if uid in ends]
    nodes = graph.load({uid for path in paths for uid in path}, Described)
    described = {uid: describe(node) for uid, node in nodes.items()}
    return [[described[uid] for uid in path if uid in described] for path in paths]
