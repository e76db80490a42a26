"""Where queries start."""

from enum import Enum
from typing import Any

import strawberry

from provtrace.api.connection import Connection
from provtrace.api.fields import DEFAULT_PAGE, Info, field
from provtrace.api.member import connection, present, window
from provtrace.api.order import Order
from provtrace.api.plans import Plans
from provtrace.api.questions import Questions
from provtrace.api.recalls import Recalls
from provtrace.api.types import Activity, Agent, Entity, Node, Scenario
from provtrace.schema.identity import Kind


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
class Query(Questions, Plans, Recalls):
    @field
    def entity(self, info: Info, id: str, as_of: str | None = None) -> Entity | None:
        """Its current version, that of a moment, or the one that a `ref` names."""
        return _one(info, id, Kind.ENTITY, as_of=as_of)

    @field
    def activity(
        self, info: Info, id: str, scenario: str | None = None, service: str | None = None
    ) -> Activity | None:
        """An id that several activities share is an error that lists them."""
        return _one(info, id, Kind.ACTIVITY, scenario, service)

    @field
    def agent(self, info: Info, id: str) -> Agent | None:
        return _one(info, id, Kind.AGENT)

    @field
    def graph(
        self,
        info: Info,
        id: str,
        direction: Direction = Direction.BOTH,
        depth: int | None = None,
        scenario: str | None = None,
        service: str | None = None,
        order: Order = Order.NEWEST,
        as_of: str | None = None,
        all_versions: bool = False,
    ) -> Graph | None:
        """The lineage of an entity or activity, with the node itself and the edges."""
        browser = info.context.browser
        if (start := browser.node(id, (Kind.ENTITY, Kind.ACTIVITY), scenario, service, as_of)) is None:
            return None
        members, edges = browser.picture(start, direction.value, depth, all_versions, order.value)
        return Graph(
            nodes=present(members), edges=[Edge(source=s, label=label, target=t) for s, label, t in edges]
        )

    @field
    def scenarios(
        self, info: Info, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Scenario]:
        return connection(info.context.browser.every(Kind.SCENARIO, window(first, after, order)))

    @field
    def entities(
        self, info: Info, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Entity]:
        return connection(info.context.browser.every(Kind.ENTITY, window(first, after, order)))

    @field
    def activities(
        self,
        info: Info,
        scenario: str | None = None,
        first: int = DEFAULT_PAGE,
        after: str | None = None,
        order: Order = Order.NEWEST,
    ) -> Connection[Activity]:
        return connection(info.context.browser.every(Kind.ACTIVITY, window(first, after, order), scenario))

    @field
    def agents(
        self, info: Info, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Agent]:
        return connection(info.context.browser.every(Kind.AGENT, window(first, after, order)))


def _one(
    info: Info,
    id: str,
    kind: Kind,
    scenario: str | None = None,
    service: str | None = None,
    as_of: str | None = None,
) -> Any | None:
    member = info.context.browser.node(id, [kind], scenario, service, as_of)
    return member and present([member])[0]
