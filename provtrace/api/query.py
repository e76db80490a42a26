"""Where queries start."""

from enum import Enum
from typing import Any

import strawberry

from provtrace.api.cohort import Cohort
from provtrace.api.connection import Connection
from provtrace.api.fields import field
from provtrace.api.member import listing, present
from provtrace.api.questions import Questions
from provtrace.api.reading import Info, Reading
from provtrace.api.types import Activity, Agent, Entity, Node, Scenario, checked_walk
from provtrace.graph.lookup import lookup
from provtrace.graph.paging import DEFAULT_PAGE
from provtrace.graph.picture import picture
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span


@strawberry.enum
class Direction(Enum):
    UPSTREAM = (False,)
    DOWNSTREAM = (True,)
    BOTH = (False, True)


@strawberry.type(description="A PROV relation between two nodes, given by their uids.")
class Edge:
    source: str
    label: str
    target: str


@strawberry.type
class Graph:
    nodes: list[Node]
    edges: list[Edge]


@strawberry.type
class Query(Questions):
    @field
    def entity(self, info: Info, id: str) -> Entity | None:
        return _one(info.context, id, Kind.ENTITY)

    @field
    def activity(
        self, info: Info, id: str, scenario: str | None = None, service: str | None = None
    ) -> Activity | None:
        """An id that several activities share is an error that lists them."""
        return _one(info.context, id, Kind.ACTIVITY, scenario, service)

    @field
    def agent(self, info: Info, id: str) -> Agent | None:
        return _one(info.context, id, Kind.AGENT)

    @field
    def graph(
        self,
        info: Info,
        id: str,
        direction: Direction = Direction.BOTH,
        depth: int | None = None,
        scenario: str | None = None,
        service: str | None = None,
    ) -> Graph | None:
        """The lineage of an entity or activity, with the node itself and the edges."""
        reading = info.context
        start = lookup(reading.graph, id, (Kind.ENTITY, Kind.ACTIVITY), scenario, service)
        if start is None:
            return None
        walks = [checked_walk(way, depth) for way in direction.value]
        drawn = picture(reading.graph, [start.uid], walks, reading.nodes.limit)
        reading.nodes.spend(len(drawn.edges))
        return Graph(
            nodes=present(Cohort(reading, drawn.nodes), sorted(drawn.nodes)),
            edges=[Edge(source=s, label=label, target=t) for s, label, t in sorted(drawn.edges)],
        )

    @field
    def scenarios(
        self, info: Info, first: int = DEFAULT_PAGE, after: str | None = None
    ) -> Connection[Scenario]:
        return listing(info.context, Span.of(Kind.SCENARIO), first, after)

    @field
    def entities(self, info: Info, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection[Entity]:
        return listing(info.context, Span.of(Kind.ENTITY), first, after)

    @field
    def activities(
        self, info: Info, scenario: str | None = None, first: int = DEFAULT_PAGE, after: str | None = None
    ) -> Connection[Activity]:
        span = Span.of(Kind.ACTIVITY) if scenario is None else Span.of(Kind.ACTIVITY, "scenario", scenario)
        return listing(info.context, span, first, after)

    @field
    def agents(self, info: Info, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection[Agent]:
        return listing(info.context, Span.of(Kind.AGENT), first, after)


def _one(
    reading: Reading, id: str, kind: Kind, scenario: str | None = None, service: str | None = None
) -> Any | None:
    node = lookup(reading.graph, id, [kind], scenario, service)
    return node and present(Cohort(reading, [node.uid]), [node.uid])[0]
