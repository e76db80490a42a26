"""Groups steps into runs. A job is one run, and a long-lived service has one for each piece of work."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from propcache.api import cached_property

from provtrace.graph import relations
from provtrace.graph.steps import Group, RecordedStep, load_steps
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, encode, unstamped
from provtrace.schema.terms import flattened
from provtrace.schema.times import Time

_ODD_DECIMAL = re.compile(
    r"[-+]?(\.\d+|\d{1,99}\.)([de][-+]?\d\d?)?"
    r"|\+\d{1,99}\.\d+(e[-+]?\d\d?)?"
    r"|[-+]?\d{1,99}\.\d+d[-+]?\d\d?",
    re.I | re.A,
)


@dataclass(frozen=True, eq=False)
class Run:
    activity: Activity
    steps: list[RecordedStep]
    is_whole_activity: bool

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return self.values("parameters")

    @cached_property
    def results(self) -> dict[str, Any]:
        return self.values("results")

    @cached_property
    def task(self) -> str:
        """What it was asked to do. An array job's tasks differ, although their commands may not."""
        attributes = self.steps[-1].values("attributes", ["job", "command"])
        job = attributes.get("job")
        index = job.get("arrayTask") if isinstance(job, dict) else None
        inputs = sorted({port.entity for each in self.steps for port in each.step.inputs})
        return encode([self.activity.step_name, attributes.get("command"), index, self.parameters, inputs])

    @cached_property
    def outputs(self) -> set[Uid]:
        """Without its pipe, which no rerun replaces."""
        pipe = Kind.ENTITY.uid(f"pipe:{self.activity.id}")
        return {port.entity for each in self.steps for port in each.step.outputs} - {pipe}

    @property
    def status(self) -> str | None:
        return self.activity.status if self.is_whole_activity else self.steps[-1].step.status

    @cached_property
    def times(self) -> tuple[Time | None, Time | None]:
        if self.is_whole_activity:
            return self.activity.start, self.activity.end
        return self.steps[0].began, self.steps[-1].step.time

    def values(self, group: Group) -> dict[str, Any]:
        if self.is_whole_activity:
            stated = unstamped(getattr(self.activity, group))
        else:  # another piece of work's results say nothing of this one
            stated = self.steps[-1].step.results if group == "results" else self.steps[-1].values(group)
        return cells_of(stated)


def cells_of(values: dict[str, Any]) -> dict[str, Any]:
    """Nested names are joined with dots. A decimal that JSON does not know, such as `.5` or `1.0D-3`, is a number."""
    return {
        name: float(value.lower().replace("d", "e"))
        if isinstance(value, str) and _ODD_DECIMAL.fullmatch(value)
        else value
        for name, value in flattened(values, whole_lists=True)
    }


def runs_with(graph: Graph, steps: Collection[Uid]) -> list[Run]:
    """The runs that have any of these steps, oldest first."""
    by_activity = defaultdict(list)
    siblings = load_steps(graph, (~relations.step_activity)(graph, relations.step_activity(graph, steps)))
    for each in sorted(siblings, key=lambda each: (each.step.time or 0, each.step.uid)):
        by_activity[each.activity.uid].append(each)
    runs = [run for own in by_activity.values() for run in _runs_of(own)]
    selected = [run for run in runs if any(each.step.uid in steps for each in run.steps)]
    return sorted(selected, key=lambda run: (run.times[0] or 0, run.activity.id, run.steps[0].step.uid))


def _runs_of(steps: list[RecordedStep]) -> list[Run]:
    """The activity as one run, unless one row could not hold its steps' parameters and results."""
    activity, pieces, rest = steps[0].activity, defaultdict(list), list[RecordedStep]()
    for each in steps:
        step = each.step
        if step.outputs or ((step.results or step.status == "failed") and (step.inputs or step.parameters)):
            is_paired = any(port.derived_from for port in step.outputs)  # a large step is split by its pairs
            inputs = frozenset(port.entity for port in step.inputs if not is_paired)
            pieces[inputs, encode(each.values("parameters")), encode(step.results)].append(each)
        elif step.results:
            rest.append(each)
    with_results = sum(bool(piece[0].step.results) for piece in pieces.values())
    if with_results < 2 and len({parameters for _, parameters, _ in pieces}) < 2:
        return [Run(activity, steps, is_whole_activity=True)]
    return [Run(activity, piece, is_whole_activity=False) for piece in (*pieces.values(), rest) if piece]
