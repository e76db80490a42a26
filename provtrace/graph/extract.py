"""The part of the graph that an export covers: everything, a scenario, or one result's lineage."""

from collections.abc import Collection
from typing import NamedTuple

from provtrace.graph import exact, relations, runs
from provtrace.graph.copies import copied_from
from provtrace.graph.ports import with_versions
from provtrace.graph.steps import RecordedStep, load_steps
from provtrace.graph.unidentified import possible_origins
from provtrace.graph.versions.rule import reads_of
from provtrace.graph.versions.timeline import timelines_of, versioned
from provtrace.graph.versions.writes import is_version, name_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Agent, Described, Entity, Statement
from provtrace.schema.terms import Span, term


class Extract(NamedTuple):
    entities: dict[Uid, Entity]
    activities: dict[Uid, Activity]
    agents: dict[Uid, Agent]
    steps: list[RecordedStep]
    statements: list[Statement]


def everything(graph: Graph) -> Extract:
    kinds = Kind.ENTITY, Kind.ACTIVITY, Kind.AGENT, Kind.STEP, Kind.STATEMENT
    return _extract(graph, _with_versions(graph, graph.within(map(Span.of, kinds))))


def of_scenario(graph: Graph, scenario: str) -> Extract:
    uids = graph.within(Span.of(kind, "scenario", scenario) for kind in (Kind.ACTIVITY, Kind.STATEMENT))
    steps = (~relations.step_activity)(graph, Kind.ACTIVITY.among(uids))
    data = set().union(
        *(q(graph, steps) for q in (relations.step_inputs, relations.step_setups, ~relations.generations))
    )
    data = data.union(copied_from(graph, data), *possible_origins(graph, data).values())
    return _extract(graph, _with_versions(graph, uids | steps | data))


def of_lineage(graph: Graph, start: Collection[Uid], walk: Walk) -> Extract:
    lineage = walk(graph, start, including=True)
    return of_nodes(graph, lineage.entities | lineage.steps | lineage.activities)


def of_nodes(graph: Graph, uids: set[Uid]) -> Extract:
    """With the imported records that speak of these alone."""
    part = _extract(graph, uids)
    nodes: list[Described] = [*part.entities.values(), *part.activities.values(), *part.agents.values()]
    iris = {node.value("iri") or node.id for node in nodes}
    about = graph.having([term(Kind.STATEMENT, "about", iri) for iri in iris])
    statements = graph.load({uid for found in about.values() for uid in found}, Statement).values()
    return part._replace(
        statements=[statement for statement in statements if iris.issuperset(statement.about)]
    )


def _with_versions(graph: Graph, uids: set[Uid]) -> set[Uid]:
    """And the versions that the steps read and wrote."""
    if not (names := versioned(graph, uids)):
        return uids
    steps = Kind.STEP.among(uids) & (
        (~relations.step_needs)(graph, names) | relations.generations(graph, names)
    )
    read = (uid for reads in reads_of(graph, steps).values() for links in reads.values() for uid in links)
    return uids.union(read, exact.step_outputs(graph, steps))


def _as_exported(graph: Graph, uids: set[Uid]) -> set[Uid]:
    """Each version comes with its entity. If it is the only one that there is, the entity alone stands for it."""
    timelines = timelines_of(graph, [*filter(is_version, uids)])
    only = {
        write.uid for each in timelines.values() if (write := each.only_write) and each.before not in uids
    }
    return uids - only | {*map(name_of, timelines)}


def _extract(graph: Graph, uids: set[Uid]) -> Extract:
    def load(kind: Kind, more: Collection[Uid] = ()) -> list[Uid]:
        return sorted(kind.among(uids).union(more))

    activities = graph.load(load(Kind.ACTIVITY), Activity)
    hidden = runs.placeholders(graph, activities)
    steps = sorted(load_steps(graph, load(Kind.STEP)), key=lambda each: each.step.uid)
    entities = graph.load(sorted(_as_exported(graph, Kind.ENTITY.among(uids))), Entity)
    steps = with_versions(graph, steps, entities)
    involved = [agent for step in steps for agent in step.agents]
    involved += relations.authors(graph, entities)
    return Extract(
        entities,
        {uid: activity for uid, activity in activities.items() if uid not in hidden},
        graph.load(load(Kind.AGENT, involved), Agent),
        steps,
        list(graph.load(load(Kind.STATEMENT), Statement).values()),
    )
