"""What a harvest needs to know of the runs and files that are already recorded."""

from typing import Any

from provtrace.graph import relations
from provtrace.graph.reading import Reading
from provtrace.questions.served import served
from provtrace.schema.harvested import HARVESTED_FROM, RecordedRun
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Entity
from provtrace.schema.terms import Span


@served()
def last_version(reading: Reading, uri: str) -> dict[str, Any] | None:
    """The latest version recorded at a URI, as a message describes it."""
    versions = reading.graph.scan(Span.of(Kind.ENTITY, "uri", uri), Entity)
    last = max(versions, key=Entity.recency, default=None)
    return last.reference() if last else None


@served()
def recorded_run(
    reading: Reading, service: str, parameter_files: list[str], outputs: list[str], scenario: str, id: str
) -> RecordedRun | None:
    """The activity that made these outputs or, unfinished, is running the service on these parameter files.

    If no wrapper recorded one, it is the activity of an earlier harvest, with this scenario and id.
    """
    graph = reading.graph

    def not_harvested(uids: set[Uid]) -> list[Activity]:
        found = (
            each for each in graph.load(uids, Activity).values() if HARVESTED_FROM not in each.attributes
        )
        return sorted(found, key=lambda activity: (activity.start or 0, activity.id))

    users = not_harvested((~relations.used)(graph, [*map(Kind.ENTITY.uid, parameter_files)]))
    running = [activity for activity in users if (activity.service, activity.status) == (service, "running")]
    generators = relations.generators(graph, [*map(Kind.ENTITY.uid, outputs)])
    harvested = [
        each
        for each in graph.load(generators, Activity).values()
        if (each.scenario, each.service, each.id) == (scenario, service, id)
    ]
    if (run := next(reversed(not_harvested(generators) or running or harvested), None)) is None:
        return None
    made = (~relations.generators)(graph, [run.uid])
    return RecordedRun(
        run.scenario, run.service, run.id, {id for id in outputs if Kind.ENTITY.uid(id) in made}
    )
