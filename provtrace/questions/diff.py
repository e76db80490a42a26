"""diff: lines up two results' histories by kind of step, and says where they differ."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from provtrace.graph.reading import Reading
from provtrace.graph.references import Reference
from provtrace.questions.answers import Answer, Entity, Report
from provtrace.questions.recipe import Recipe, RecipeStep, recipe
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.terms import flattened


class Difference(Answer):
    """One thing in which the runs of a step differ."""

    aspect: str
    """`parameter`, `code`, `input`, `setup` or `command`."""
    name: str | None
    a: list[Any]
    """The values in the first history, from its start to its result. For inputs, those that the other lacks."""
    b: list[Any]


class StepDiff(Answer):
    """A kind of step, and how often each history has it."""

    step: str
    runs_a: int
    runs_b: int
    differences: list[Difference]


class Diff(Report):
    """Two histories side by side."""

    a: Entity
    b: Entity
    steps: list[StepDiff]
    regenerated: list[Entity]
    """Data that other steps generated too. The generation that came last before its use was taken."""


@served()
def diff(reading: Reading, a: Reference, b: Reference) -> Diff:
    first, second = _Side(recipe(reading, a)), _Side(recipe(reading, b))
    steps = []
    for name in first.runs | second.runs:
        runs_a, runs_b = first.runs.get(name, []), second.runs.get(name, [])
        steps.append(StepDiff(name, len(runs_a), len(runs_b), list(_differences(first, second, name))))
    regenerated = {entity.uid: entity for side in (first, second) for entity in side.recipe.regenerated}
    return Diff(first.recipe.result, second.recipe.result, steps, list(regenerated.values()))


class _Side:
    def __init__(self, history: Recipe) -> None:
        self.recipe = history
        self._sources = {entity.uid for entity in history.sources}
        self.runs: dict[str, list[tuple[int, RecipeStep]]] = defaultdict(list)
        for level, step in history.by_level():
            self.runs[step.activity.step_name].append((level, step))

    def values(self, name: str) -> dict[tuple[str, str | None], list[Any]]:
        stated: dict[tuple[str, str | None], dict[tuple[int, str], Any]] = defaultdict(dict)
        for level, step in self.runs.get(name, ()):
            aspects: dict[tuple[str, str | None], Any]
            aspects = {
                ("parameter", key): value for key, value in flattened(step.parameters, whole_lists=True)
            }
            others = {"code": step.code, "command": step.attributes.get("command")}
            aspects |= {(aspect, None): value for aspect, value in others.items() if value}
            for aspect, value in aspects.items():
                stated[aspect][level, nodes.encode(value)] = value
        return {
            aspect: [v for v, _ in groupby(seen[key] for key in sorted(seen))]
            for aspect, seen in stated.items()
        }

    def data(self, name: str, aspect: str) -> dict[str, str]:
        """Source inputs, or setups, by content where that is known: a file is the same wherever it lies."""
        runs = [step for _, step in self.runs.get(name, ())]
        sources = (entity for step in runs for entity in step.inputs if entity.uid in self._sources)
        entities = sources if aspect == "input" else (entity for step in runs for entity in step.setups)
        return {entity.checksum or entity.id: entity.id for entity in entities}


def _differences(first: _Side, second: _Side, name: str) -> Iterator[Difference]:
    a, b = first.values(name), second.values(name)
    keys = sorted(a | b, key=lambda key: (("parameter", "code", "command").index(key[0]), key[1]))
    yield from (Difference(*key, a.get(key, []), b.get(key, [])) for key in keys if a.get(key) != b.get(key))
    for aspect in ("input", "setup"):
        mine, theirs = first.data(name, aspect), second.data(name, aspect)
        if mine.keys() != theirs.keys():
            only = (
                [ids[key] for key in ids.keys() - others] for ids, others in ((mine, theirs), (theirs, mine))
            )
            yield Difference(aspect, None, *map(sorted, only))
