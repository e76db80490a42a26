"""find: the entities, activities and agents that meet some criteria."""

from provtrace.errors import UsageError
from provtrace.graph.reading import Reading
from provtrace.graph.selection import Criteria, Selection
from provtrace.questions.answers import Activity, Agent, Entity, Report
from provtrace.questions.paged import Nodes, by_id
from provtrace.questions.served import served

PARTS = {"entity": "entities", "activity": "activities", "agent": "agents"}


class Found(Report):
    """Nodes by kind, each list in the order of their ids."""

    entities: Nodes[Entity]
    activities: Nodes[Activity]
    agents: Nodes[Agent]


@served()
def find(reading: Reading, selection: Selection, kind: str | None) -> Found:
    if kind not in (None, *PARTS):
        raise UsageError("A kind is entity, activity or agent.")
    found = Criteria.parse(reading.settings.zone, selection)(reading.graph)
    return Found(
        *(by_id(reading, getattr(found, PARTS[each]) if kind in (None, each) else ()) for each in PARTS)
    )
