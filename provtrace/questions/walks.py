"""Q1 and Q2: what an error touched, what bad results have in common, and what a parameter would change."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from provtrace.graph.plans import is_run_of, steps_depending_on
from provtrace.graph.selection import Criteria
from provtrace.graph.subgraph import Subgraph
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage, Walk
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Described, Entity


@dataclass(frozen=True)
class Selected:
    """A walk from the steps that meet some criteria, with those steps."""

    criteria: Criteria
    walk: Walk

    def __call__(self, graph: Graph, _start: Collection[Uid] = ()) -> Lineage:
        return self.walk(graph, self.criteria(graph).steps, including=True)


class Common(NamedTuple):
    entities: set[Uid]
    activities: set[Uid]
    agents: set[Uid]


def in_common(lineages: Iterable[Lineage]) -> Common:
    parts = zip(*((each.entities, each.activities, each.agents) for each in lineages), strict=True)
    return Common(*(set.intersection(*part) for part in parts))


def why(graph: Graph, lineage: Lineage, downstream: bool, end: Uid) -> list[Described]:
    """A shortest way from the walk's start to an entity. Empty if the walk does not reach it."""
    subgraph = Subgraph(graph, lineage)
    trails = subgraph.trails(lineage.seeds, downstream)
    if end not in trails:
        return []
    nodes = graph.load(path := subgraph.path(trails, end, downstream), Described)
    return [nodes[uid] for uid in path]


@dataclass
class Tally:
    """A kind of step or data, and how many recorded ones there are."""

    name: str
    count: int


@dataclass
class Changes:
    """What would have to be done and made again. A count of zero comes from a template."""

    steps: list[Tally]
    kinds: list[Tally]


def changes(graph: Graph, criteria: Criteria, lineage: Lineage) -> Changes:
    activities = Subgraph(graph, lineage).activities_in_order()
    steps = Counter(activity.step_name for activity in activities)
    kinds = Counter(
        entity.value("type") or "(no type)" for entity in graph.load(lineage.entities, Entity).values()
    )
    kinds = Counter(dict(sorted(kinds.items())))
    parameters = {name for c in criteria.conditions if c.group == "parameters" for name in c.names}
    for plan, name in steps_depending_on(graph, parameters):
        planned = plan.outline.step(name)
        if not any(is_run_of(activity, plan, name) for activity in activities):
            steps[planned.type or planned.service or name] += 0
        kinds.update(dict.fromkeys(planned.outputs, 0))
    return Changes([Tally(*item) for item in steps.items()], [Tally(*item) for item in kinds.items()])
