"""Collects the parameters of the steps upstream of each run, visiting each step once for all the runs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from provtrace import turn
from provtrace.graph.order import in_order
from provtrace.graph.origins import Origins
from provtrace.graph.steps import RecordedStep
from provtrace.questions.table.runs import Run
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import encode
from provtrace.schema.terms import flattened

Inherited = dict[tuple[str, str], dict[str, Any]]
"""For each kind of step and each of its parameters, the distinct values, under their JSON."""


def inherited_by(origins: Origins, runs: Sequence[Run]) -> list[Inherited]:
    """Along a chain of one kind of step, the nearest gives the value. Branches may give several."""
    # A key stands for a step or, since a paired output has sources of its own, for a step and that output.
    makers: dict[str, tuple[RecordedStep, Uid]] = {}
    pending: list[str] = []

    def makers_for(user: RecordedStep, output: Uid | None) -> Iterator[str]:
        turn.check()
        for source, _ in origins.sources(user.step, output):
            entity = source if origins.generations(source) else origins.original(source) or source
            for maker in origins.makers(entity, user):
                key = maker.step.uid + (entity if entity in origins.pairs(maker.step) else "")
                if key not in makers:
                    makers[key] = maker, entity
                    pending.append(key)
                yield key

    nearest = [{key for step in run.steps for key in makers_for(step, None)} for run in runs]
    needs: dict[str, set[str]] = {}
    while pending:
        key = pending.pop()
        needs[key] = set(makers_for(*makers[key]))

    passed_on: dict[str, Inherited] = {}
    for key in in_order(needs, lambda key: makers[key][0].began or 0):
        maker = makers[key][0]
        own = flattened(maker.values("parameters"), whole_lists=True)
        passed_on[key] = _joined(passed_on[need] for need in needs[key] if need in passed_on) | {
            (maker.activity.step_name, name): {encode(value): value} for name, value in own
        }
    return [_joined(passed_on[key] for key in keys) for keys in nearest]


def _joined(branches: Iterable[Inherited]) -> Inherited:
    turn.check()
    joined: Inherited = {}
    for branch in branches:
        for column, values in branch.items():
            joined.setdefault(column, {}).update(values)
    return joined
