"""Holds runs to a template. A run is one result's lineage, across jobs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from provtrace.graph import plans as layers
from provtrace.graph import relations
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.questions.templates.profiles import Traits, traits_of
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Entity, Plan


@dataclass
class Fault:
    """One way in which runs depart from the template."""

    step: str
    missing: str
    """`step`, `input` or `parameter`."""
    name: str
    activities: list[Activity]
    """The activities of `step` that lack it."""
    results: list[Entity]
    """The results whose runs pass through them."""


@dataclass
class Conformance:
    """How a template's runs compare with it."""

    template: str
    runs: int
    conforming: int
    faults: list[Fault]
    unfinished: list[Activity]
    """Activities of earlier steps that have led to no result so far."""


def results_of(graph: Graph, plan: Plan) -> set[Uid]:
    """What the plan's last steps have made."""
    last = set().union(*(layers.runs_of(graph, plan, name) for name in _last_steps(plan)))
    return (~relations.generators)(graph, last)


def conformance(graph: Graph, plan: Plan) -> Conformance:
    """Each activity is checked once, and what it lacks is carried downstream to the results."""
    lacking: dict[tuple[str, str, str], list[Activity]] = defaultdict(list)
    earlier: set[Uid] = set()
    for name in layers.steps_in_order(plan):
        runs = layers.runs_of(graph, plan, name)
        earlier |= set() if name in _last_steps(plan) else runs
        for traits in traits_of(graph, runs):
            for missing, what in _missing(traits, plan, name):
                lacking[name, missing, what].append(traits.activity)

    results = results_of(graph, plan)
    faults = []
    for lack, activities in lacking.items():
        touched = results & Walk(downstream=True)(graph, [activity.uid for activity in activities]).entities
        entities = sorted(graph.load(touched, Entity).values(), key=lambda entity: entity.id)
        faults.append(Fault(*lack, sorted(activities, key=lambda activity: activity.id), entities))
    faulty = {entity.uid for fault in faults for entity in fault.results}
    unfinished = graph.load(earlier - Walk(downstream=False)(graph, results).activities, Activity).values()
    return Conformance(
        plan.id, len(results), len(results - faulty), faults, sorted(unfinished, key=lambda a: a.id)
    )


def _missing(traits: Traits, plan: Plan, name: str) -> Iterator[tuple[str, str]]:
    step = plan.outline.step(name)
    required_inputs = [kind for kind in step.inputs if kind not in step.optional]
    for before in sorted(plan.outline.before(name) - set(step.optional)):
        is_required = before in step.after or set(plan.outline.step(before).outputs) & set(required_inputs)
        if is_required and not any(layers.is_run_of(maker, plan, before) for maker in traits.after):
            yield "step", before
    yield from (("input", kind) for kind in required_inputs if kind not in traits.inputs)
    yield from (
        ("parameter", p) for p in step.parameters if p not in step.optional and p not in traits.parameters
    )


def _last_steps(plan: Plan) -> set[str]:
    names = {name for name, _ in plan.outline.steps}
    return names.difference(*map(plan.outline.before, names)) or {layers.steps_in_order(plan)[-1]}
