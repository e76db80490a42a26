"""Summaries for the explorer: of the store, and of one scenario. Each reads only the latest records."""

from collections import Counter, defaultdict

from provtrace.errors import NotFound
from provtrace.graph import relations
from provtrace.graph.latest import latest, latest_activities, latest_failures
from provtrace.graph.plans import template_steps_of
from provtrace.graph.reading import Reading
from provtrace.graph.recalls.marks import standing
from provtrace.graph.recalls.targets import targets_of
from provtrace.questions.answers import (
    Activity,
    Answer,
    Entity,
    Node,
    Recall,
    Tally,
    describe,
    describe_recall,
)
from provtrace.questions.extent import Extent, in_time_order
from provtrace.questions.paged import Nodes
from provtrace.questions.rejected import RejectedMessage, with_body
from provtrace.questions.served import served
from provtrace.questions.sketch import Sketch, sketch_of_plan
from provtrace.questions.templates.infer import infer
from provtrace.schema import nodes
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span

_LISTED = 8
_SCENARIOS = 50
_REJECTED = 20
_RECALLS = 20
_ACTIVITIES_OF_A_SCENARIO = 4000


class Standing(Answer):
    recall: Recall
    targets: Nodes[Node]
    has_selection: bool


class Overview(Answer):
    recent: list[Activity]
    failed: list[Activity]
    recalls: list[Standing]
    recall_count: int
    scenarios: list[Tally]
    scenario_count: int
    rejected_count: int


class LatestRejected(Answer):
    messages: list[RejectedMessage]
    total: int


class Layer(Answer):
    """A workflow or template, with the number of runs of each step. One that is inferred has no name."""

    name: str
    layer: str
    description: str | None
    sketch: Sketch


class ScenarioSummary(Answer):
    total: int
    activities: list[Activity]
    """The latest, newest first."""
    layers: list[Layer]


@served()
def overview(reading: Reading) -> Overview:
    graph, count = reading.graph, reading.graph.store.count
    scenarios = sorted(each.id for each in latest(graph, Span.of(Kind.SCENARIO), _SCENARIOS, nodes.Scenario))
    recalls = standing(graph)
    return Overview(
        [describe(activity) for activity in latest_activities(graph, _LISTED)],
        [describe(activity) for activity in latest_failures(graph, _LISTED)],
        [
            Standing(
                describe_recall(r), in_time_order(reading, targets_of(graph, r), Extent()), bool(r.selection)
            )
            for r in recalls[:_RECALLS]
        ],
        len(recalls),
        [Tally(name, count(Span.of(Kind.ACTIVITY, "scenario", name))) for name in scenarios],
        count(Span.of(Kind.SCENARIO)),
        count(Span.of(Kind.REJECTED)),
    )


@served()
def latest_rejected(reading: Reading) -> LatestRejected:
    span = Span.of(Kind.REJECTED)
    messages = latest(reading.graph, span, _REJECTED, nodes.Rejected)
    return LatestRejected([*map(with_body, messages)], reading.graph.store.count(span))


@served()
def recent_result(reading: Reading) -> Entity | None:
    """Something that one of the latest activities made, to use in examples."""
    recent = [activity.uid for activity in latest_activities(reading.graph, 5)]
    made = reading.graph.hits([index for uid in recent for index in (~relations.generators).indexes(uid)], 1)
    return next(map(describe, reading.graph.load([hit.uid for hit in made], nodes.Entity).values()), None)


@served()
def scenario_summary(reading: Reading, name: str) -> ScenarioSummary:
    if not (total := reading.graph.store.count(Span.of(Kind.ACTIVITY, "scenario", name))):
        raise NotFound(f"No activity is recorded in the scenario {name!r:.200}.")
    activities = latest_activities(reading.graph, _ACTIVITIES_OF_A_SCENARIO, "scenario", name)
    return ScenarioSummary(
        total, [describe(activity) for activity in activities], _layers(reading, activities)
    )


def _layers(reading: Reading, activities: list[nodes.Activity]) -> list[Layer]:
    """The templates that these are runs of, under their workflows, or else one that is inferred."""
    plans = {plan.id: plan for plan in reading.plans}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for activity in activities:
        for plan, step in template_steps_of(activity, reading.plans):
            if plan.outline.refines in plans:
                counts[plan.outline.refines][plan.outline.step(step).refines or step] += 1
            counts[plan.id][step] += 1
    outlines = {name: plans[name].outline for name in counts}
    if not outlines:
        outlines[""] = infer(reading.graph, [activity.uid for activity in activities])
        counts[""] = Counter({name: step.count or 0 for name, step in outlines[""].steps})
    return [
        Layer(name, o.layer, o.description, sketch_of_plan(o, counts[name])) for name, o in outlines.items()
    ]
