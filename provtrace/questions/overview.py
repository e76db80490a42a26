"""Sums up a store for the explorer's first page, from its latest records alone."""

from provtrace.graph import relations
from provtrace.graph.latest import latest, latest_activities, latest_failures
from provtrace.graph.lists import rough_length
from provtrace.graph.reading import Reading
from provtrace.questions.answers import Activity, Answer, Entity, Tally, describe
from provtrace.questions.recalls import Standing, standing_recalls
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span

LISTED = 8


class Overview(Answer):
    """Each list has the latest `LISTED`, and one more if there is one. Counts are rough."""

    recent: list[Activity]
    failed: list[Activity]
    recalls: list[Standing]
    scenarios: list[Tally]
    templates: list[str]
    rejected_count: int


@served()
def overview(reading: Reading) -> Overview:
    graph, size = reading.graph, LISTED + 1
    scenarios = [each.id for each in latest(graph, Span.of(Kind.SCENARIO), size, nodes.Scenario)]
    return Overview(
        [describe(activity) for activity in latest_activities(graph, size)],
        [describe(activity) for activity in latest_failures(graph, size)],
        standing_recalls(reading, 0, size),
        [Tally(name, rough_length(graph, [Span.of(Kind.ACTIVITY, "scenario", name)])) for name in scenarios],
        [plan.id for plan in latest(graph, Span.of(Kind.PLAN), size, nodes.Plan)],
        rough_length(graph, [Span.of(Kind.REJECTED)]),
    )


@served()
def recent_result(reading: Reading) -> Entity | None:
    """Something that one of the latest activities made, to use in examples."""
    recent = [activity.uid for activity in latest_activities(reading.graph, 5)]
    made = reading.graph.hits([index for uid in recent for index in (~relations.generators).indexes(uid)], 1)
    return next(map(describe, reading.graph.load([hit.uid for hit in made], nodes.Entity).values()), None)
