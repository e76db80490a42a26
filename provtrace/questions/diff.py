"""diff: lines up two results' histories by kind of step, and says where they differ."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, get_args

from provtrace.graph.reading import Reading
from provtrace.graph.references import Reference
from provtrace.questions.answers import Activity, Answer, Entity, Report
from provtrace.questions.aspects import Aspect, Data, Key, Run, runs_in
from provtrace.questions.recipe import recipe
from provtrace.questions.served import served
from provtrace.schema.nodes import encode

_INCIDENTAL = re.compile(
    r"activity (scenario|name|id|start|end)|caller id"
    r"|output renamedFrom|(attribute job\.|job )(id|jobid|step|arrayId|arrayTask|elapsed|maxrss)"
    r"|attribute (process|newFolders|fromCaller|submitted\.id"
    r"|harvestedFrom|runtimeInSeconds|\w*[eE]xecutedAt|externalQuery\.externalQueryId)"
)
_TIME_OR_UUID = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.Z+-]*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_IN_CODE = {("attribute", f"code.{key}") for key in ("name", "version", "checksum", "commit", "dirty")}


class Difference(Answer):
    """One thing in which the runs of a step differ."""

    aspect: str
    """`runs`, `status`, `parameter`, `code`, `command`, `ranks`, `input`, `setup`, `attribute`, `job`, `agent`,
    `caller`, `calls`, `result`, `output`, `activity` or `combination`."""
    name: str | None
    a: list[Any]
    """The values in the first history, from its start to its result, with None where some runs have no value.
    For data, the ids of those that the other lacks."""
    b: list[Any]
    counts_a: list[int] = []
    """How many runs have each value, if nothing else differs."""
    counts_b: list[int] = []
    shared: list[str] = []
    """For data, the ids of those that both have."""

    @property
    def title(self) -> str:
        """Its aspect and name. A parameter or attribute goes by its name alone."""
        is_plain = self.aspect in ("parameter", "attribute")
        return " ".join(filter(None, (None if is_plain else self.aspect, self.name)))


class StepDiff(Answer):
    """A kind of step, and how often each history has it."""

    step: str
    runs_a: int
    runs_b: int
    differences: list[Difference]
    incidental: list[Difference]
    """What differs between any two runs: times, ids and job numbers."""

    @property
    def verdict(self) -> str | None:
        """A few words for a step that has no `differences`."""
        if self.differences:
            return None
        return "differing only in times and ids" if self.incidental else "alike"


class Diff(Report):
    """Two histories side by side."""

    a: Entity | None
    """None if that side is a run."""
    b: Entity | None
    steps: list[StepDiff]
    regenerated: list[Entity]
    """The data in them that has other versions too."""
    run_a: Activity | None = None
    run_b: Activity | None = None

    @property
    def subjects(self) -> list[Entity | Activity]:
        return [side for side in (self.a or self.run_a, self.b or self.run_b) if side]


@served()
def diff(reading: Reading, a: Reference, b: Reference) -> Diff:
    first, second = recipe(reading, a), recipe(reading, b)
    runs_a, runs_b = runs_in(reading.graph, first), runs_in(reading.graph, second)
    steps = [_compared(name, runs_a.get(name, []), runs_b.get(name, [])) for name in runs_a | runs_b]
    regenerated = {entity.uid: entity for side in (first, second) for entity in side.regenerated}
    return Diff(first.result, second.result, steps, list(regenerated.values()), first.run, second.run)


def _compared(name: str, a: list[Run], b: list[Run]) -> StepDiff:
    step = StepDiff(name, len(a), len(b), [], [])
    if len(a) != len(b):
        step.differences.append(Difference("runs", None, [len(a)], [len(b)]))
    found = [*_in_values(a, b)]
    if any(each.aspect == "code" for each in found):
        found = [each for each in found if (each.aspect, each.name) not in _IN_CODE]
    for each in found:
        is_incidental = _is_incidental(each.aspect, each.name, each.a + each.b)
        (step.incidental if is_incidental else step.differences).append(each)
    step.differences += _in_data([run.data for run in a], [run.data for run in b])
    step.incidental += _in_data([run.ids for run in a], [run.ids for run in b])
    if not step.differences:
        step.differences += _in_combination(a, b)
    for listed in (step.differences, step.incidental):
        listed.sort(key=lambda each: (get_args(Aspect).index(each.aspect), each.name or ""))
    return step


def _in_values(a: list[Run], b: list[Run]) -> Iterator[Difference]:
    for key in {key for run in a + b for key in run.values}:
        first, second = _series(a, key), _series(b, key)
        if first.texts != second.texts:
            yield Difference(*key, first.values, second.values)
        elif len(first.texts) > 1 and first.counts != second.counts:
            yield Difference(*key, first.values, second.values, first.counts, second.counts)


class _Series(NamedTuple):
    """The values that some runs have, in turn, and how many runs in a row have each."""

    values: list[Any]
    texts: list[str]
    """Their JSON, which tells `true` from 1, and null from no value."""
    counts: list[int]


def _series(runs: list[Run], key: Key) -> _Series:
    """Runs at one level have no order, so they are sorted by their values."""
    series = _Series([], [], [])
    if any(key in run.values for run in runs):
        texts = [encode(run.values[key]) if key in run.values else "" for run in runs]
        ordered = sorted(zip(texts, runs, strict=True), key=lambda each: (each[1].level, each[0]))
        for text, group in groupby(ordered, itemgetter(0)):
            same = [run for _, run in group]
            series.values.append(same[0].values.get(key))
            series.texts.append(text)
            series.counts.append(len(same))
    return series


def _in_data(a: list[Data], b: list[Data]) -> Iterator[Difference]:
    """The data that one side has and the other lacks. A file is the same wherever it lies."""
    for key in {key for data in a + b for key in data}:
        first, second = ({k: id for data in side for k, id in data.get(key, {}).items()} for side in (a, b))
        if first.keys() != second.keys():
            shared = sorted(first[content] for content in first.keys() & second.keys())
            yield Difference(*key, _only_in(first, second), _only_in(second, first), shared=shared)


def _only_in(ids: dict[str, str], others: dict[str, str]) -> list[str]:
    return sorted(ids[content] for content in ids.keys() - others.keys())


def _in_combination(a: list[Run], b: list[Run]) -> Iterator[Difference]:
    """Where both sides have the same values and data, but in other runs: those runs, by what varies."""
    rows = [_row(run) for run in a + b]
    stated = Counter((name, encode(value)) for row in rows for name, value in row.items())
    varying = {name for (name, _), count in stated.items() if count < len(rows)}
    texts = [encode({name: row[name] for name in row.keys() & varying}) for row in rows]
    first, second = Counter(texts[: len(a)]), Counter(texts[len(a) :])
    if first != second:
        only = [[*map(json.loads, sorted(side.elements()))] for side in (first - second, second - first)]
        yield Difference("combination", None, only[0], only[1])


def _row(run: Run) -> dict[str, Any]:
    values = {key: value for key, value in run.values.items() if not _is_incidental(*key, [value])}
    data = {key: sorted(contents) for key, contents in run.data.items()}
    return {" ".join(filter(None, key)): value for key, value in (values | data).items()}


def _is_incidental(aspect: str, name: str | None, values: list[Any]) -> bool:
    """Whether it is a time or an id, which differs between any two runs. A parameter never counts as one."""
    if _INCIDENTAL.fullmatch(f"{aspect} {name}"):
        return True
    stated = (value for value in values if value is not None)
    return aspect == "attribute" and all(isinstance(v, str) and _TIME_OR_UUID.fullmatch(v) for v in stated)
