"""Sums up a scenario or a template: its steps, their latest runs, and the runs that break the template."""

from collections import Counter, defaultdict
from functools import partial

from msgspec.structs import replace

from provtrace.errors import UnknownName, UsageError
from provtrace.graph import plans
from provtrace.graph.latest import latest_activities
from provtrace.graph.lists import rough_length
from provtrace.graph.reading import Reading
from provtrace.questions.answers import Activity, Answer, describe
from provtrace.questions.extent import Extent, in_time_order
from provtrace.questions.paged import Nodes
from provtrace.questions.served import served
from provtrace.questions.sketch import Sketch, sketches_of_plan
from provtrace.questions.templates.check import Conformance, conformance
from provtrace.questions.templates.infer import infer
from provtrace.schema import nodes
from provtrace.schema.identity import Kind
from provtrace.schema.plans import Outline
from provtrace.schema.terms import Span

_SUMMED_UP = 2000
_SUMMED_UP_WHOLE = 3000
_VISITS_OF_A_CHECK = 50_000


class Layer(Answer):
    """A workflow or template, with the number of runs of each step. One that is inferred has no name."""

    name: str
    outline: Outline
    sketches: list[Sketch]
    check: Conformance | None
    """Of a named template, unless that has too many runs to check them unasked."""


class ScenarioSummary(Answer):
    total: int
    """It is rough."""
    activities: list[Activity]
    """The latest, newest first."""
    layers: list[Layer]


@served()
def scenario_summary(reading: Reading, name: str, checks_all: bool) -> ScenarioSummary:
    graph = reading.graph
    if not (total := rough_length(graph, [Span.of(Kind.ACTIVITY, "scenario", name)])):
        raise no_scenario(name)
    activities = latest_activities(
        graph, total if total <= _SUMMED_UP_WHOLE else _SUMMED_UP, "scenario", name
    )
    named = {plan.id: replace(plan, outline=replace(plan.outline, scenario=name)) for plan in reading.plans}
    layers = [
        _layer(reading, named[each], counts, checks_all)
        for each, counts in _counts(reading, activities).items()
    ]
    if unplanned := [each.uid for each in activities if not plans.template_steps_of(each, reading.plans)]:
        outline = infer(graph, unplanned)
        counts = {name: step.count or 0 for name, step in outline.steps}
        layers.append(Layer("", outline, sketches_of_plan(outline, counts), None))
    return ScenarioSummary(total, [describe(activity) for activity in activities], layers)


@served()
def template_summary(reading: Reading, name: str, checks_all: bool) -> Layer:
    return _layer(reading, plans.plan_named(reading.graph, name), None, checks_all)


@served()
def planned_runs(reading: Reading, template: str, step: str, scenario: str | None) -> Nodes[Activity]:
    plan = plans.plan_named(reading.graph, template)
    if step not in dict(plan.outline.steps):
        raise UsageError(f"{template!r:.200} has no step {step!r:.200}.")
    runs = reading.graph.load(plans.runs_of(reading.graph, plan, step), nodes.Activity).values()
    return in_time_order(reading, [run.uid for run in runs if scenario in (None, run.scenario)], Extent())


def no_scenario(name: str) -> UnknownName:
    return UnknownName(f"No activity is recorded in the scenario {name!r:.200}.", name, [Kind.SCENARIO])


def _counts(reading: Reading, activities: list[nodes.Activity]) -> dict[str, Counter[str]]:
    """The runs of each step of the templates that these are runs of, and before each of its workflow."""
    names, counts = {plan.id for plan in reading.plans}, defaultdict[str, Counter[str]](Counter)
    for activity in activities:
        for plan, step in plans.template_steps_of(activity, reading.plans):
            if plan.outline.refines in names:
                counts[plan.outline.refines][plan.outline.step(step).refines or step] += 1
            counts[plan.id][step] += 1
    return counts


def _layer(reading: Reading, plan: nodes.Plan, counts: Counter[str] | None, checks_all: bool) -> Layer:
    layer = Layer(plan.id, plan.outline, sketches_of_plan(plan.outline, counts), None)
    if plan.outline.layer == "template":
        check = partial(conformance, reading.graph, plan)
        layer.check = check() if checks_all else reading.graph.meter.attempt(_VISITS_OF_A_CHECK, check)
    return layer
