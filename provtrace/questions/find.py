"""find: the entities, activities and agents that meet some criteria."""

from provtrace.graph.lookup import kinds_named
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
    wanted = {PARTS[each.name.lower()] for each in kinds_named(kind)}
    found = Criteria.parse(reading.settings.zone, selection)(reading.graph)
    return Found(*(by_id(reading, getattr(found, part) if part in wanted else ()) for part in PARTS.values()))
