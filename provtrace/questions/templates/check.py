"""template check: compares runs with a template. A run is one result's lineage, across jobs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from provtrace.graph import exact, plans
from provtrace.graph.chronology import Order, by_time
from provtrace.graph.reading import Reading
from provtrace.graph.view import CachedGraph, Graph
from provtrace.graph.walk import Walk
from provtrace.questions.answers import Activity, Answer, Entity, Report, describe
from provtrace.questions.served import served
from provtrace.questions.templates.profiles import Profile, profiles_of
from provtrace.schema import nodes
from provtrace.schema.identity import Uid


class Fault(Answer):
    """One way in which runs depart from the template."""

    step: str
    missing: str
    """`step`, `input` or `parameter`."""
    name: str
    activities: list[Activity]
    """The activities of `step` that lack it."""
    results: list[Entity]
    """The results whose runs pass through them."""


class Conformance(Report):
    """How a template's runs compare with it."""

    template: str
    runs: int
    conforming: int
    faults: list[Fault]
    unfinished: list[Activity]
    """Activities of earlier steps that have led to no result so far."""


def results_of(graph: Graph, plan: nodes.Plan) -> set[Uid]:
    """What the plan's last steps have made."""
    last = set().union(*(plans.runs_of(graph, plan, name) for name in _last_steps(plan)))
    return exact.generated(graph, last)


@served()
def check_template(reading: Reading, template: str, order: Order = "newest") -> Conformance:
    return conformance(reading.graph, plans.plan_named(reading.graph, template), order)


def conformance(graph: CachedGraph, plan: nodes.Plan, order: Order = "newest") -> Conformance:
    """Check each activity once, and carry what it lacks downstream to the results."""
    lacking: dict[tuple[str, str, str], set[Uid]] = defaultdict(set)
    earlier: set[Uid] = set()
    for name in plans.steps_in_order(plan):
        runs = plans.runs_of(graph, plan, name)
        earlier |= set() if name in _last_steps(plan) else runs
        for profile in profiles_of(graph, runs):
            for missing, what in _missing(profile, plan, name):
                lacking[name, missing, what].add(profile.activity.uid)

    def described(uids: set[Uid]) -> list[Any]:
        return [*map(describe, by_time(graph.load(uids, nodes.Described).values(), order))]

    results = results_of(graph, plan)
    faults = [
        Fault(*lack, described(runs), described(results & Walk(downstream=True)(graph, runs).entities))
        for lack, runs in lacking.items()
    ]
    faulty = {entity.uid for fault in faults for entity in fault.results}
    unfinished = earlier - Walk(downstream=False)(graph, results).activities
    return Conformance(plan.id, len(results), len(results - faulty), faults, described(unfinished))


def _missing(profile: Profile, plan: nodes.Plan, name: str) -> Iterator[tuple[str, str]]:
    step = plan.outline.step(name)
    required_inputs = [kind for kind in step.inputs if kind not in step.optional]
    for before in sorted(plan.outline.before(name) - set(step.optional)):
        is_required = before in step.after or set(plan.outline.step(before).outputs) & set(required_inputs)
        if is_required and not any(plans.is_run_of(maker, plan, before) for maker in profile.after):
            yield "step", before
    yield from (("input", kind) for kind in required_inputs if kind not in profile.inputs)
    yield from (
        ("parameter", p) for p in step.parameters if p not in step.optional and p not in profile.parameters
    )


def _last_steps(plan: nodes.Plan) -> set[str]:
    names = {name for name, _ in plan.outline.steps}
    return names.difference(*map(plan.outline.before, names)) or {plans.steps_in_order(plan)[-1]}
