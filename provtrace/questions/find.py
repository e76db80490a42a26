"""find: the entities, activities and agents that meet some criteria."""

from typing import Any

from provtrace.graph.chronology import Order
from provtrace.graph.lookup import KINDS, kinds_named
from provtrace.graph.reading import Reading
from provtrace.graph.selection import Selection
from provtrace.graph.selection_checks import check_applies, criteria_for
from provtrace.questions.answers import Activity, Agent, Entity, Node, Report
from provtrace.questions.extent import Extent, front_of
from provtrace.questions.paged import Again, Nodes
from provtrace.questions.served import served
from provtrace.schema.identity import Kind

PARTS = {"entity": "entities", "activity": "activities", "agent": "agents"}


class Found(Report):
    """Nodes by kind."""

    entities: Nodes[Entity]
    activities: Nodes[Activity]
    agents: Nodes[Agent]


@served()
def find(reading: Reading, selection: Selection, kind: str | None, extent: Extent) -> Found:
    wanted = kinds_named(kind)
    if kind:
        check_applies(reading.graph, selection, wanted[0])
    return Found(*(_matches(reading, selection, k, extent) if k in wanted else Nodes.of([]) for k in KINDS))


@served()
def more_matches(reading: Reading, selection: Selection, kind: str, order: Order, size: int) -> Nodes[Node]:
    return _matches(reading, selection, kinds_named(kind)[0], Extent(order), size)


def _matches(
    reading: Reading, selection: Selection, kind: Kind, extent: Extent, size: int | None = None
) -> Nodes[Any]:
    listed = criteria_for(reading, selection)(reading.graph).listed(kind)
    arguments = {"selection": selection, "kind": kind.name.lower(), "order": extent.order}
    return front_of(reading, listed, extent, Again(more_matches.__name__, arguments), size)
