"""Works out what each run inherits from the steps upstream of it and from its callers, visiting each step once."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from provtrace import turn
from provtrace.graph import relations
from provtrace.graph.order import in_order
from provtrace.graph.origins import Origins
from provtrace.graph.parameter_files import read_for_values, still_has_values
from provtrace.graph.steps import RecordedStep, values_of
from provtrace.graph.unwatched import WATCHING, why_unwatched
from provtrace.graph.versions.writes import is_version
from provtrace.graph.view import Graph
from provtrace.questions.table.currency import Currency
from provtrace.questions.table.runs import Run, cells_of
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, encode, unstamped

Parameters = dict[tuple[str, str], dict[str, Any]]
"""For each kind of step and each of its parameters, the distinct values, under their JSON."""


class Inherited(NamedTuple):
    parameters: Parameters
    is_stale: bool
    """Whether something that it was made from has since been replaced."""
    is_incomplete: bool
    """Whether it, or a step that it inherits from, was not watched in full."""


def inherited_by(graph: Graph, origins: Origins, currency: Currency, runs: Sequence[Run]) -> list[Inherited]:
    """Along a chain of one kind of step, the nearest gives a parameter's value. Branches may give several."""
    relations.callers(graph, origins.activities)  # fills the cache
    lines = _Lines(graph, origins, currency)
    nearest = [lines.of(run.activity, [(step, None) for step in run.steps]) for run in runs]
    lines.trace()
    passed_on: dict[str, Inherited] = {}
    for key in in_order({key: line.keys for key, line in lines.traced.items()}, str):
        name, own = lines.parameters[key]
        passed_on[key] = joined = _joined(lines.traced[key], passed_on)
        joined.parameters.update(
            {(name, each): {encode(value): value} for each, value in cells_of(own).items()}
        )
    return [_joined(line, passed_on) for line in nearest]


class _Line(NamedTuple):
    """Whom something inherits from directly."""

    keys: set[str]
    read_outdated: bool
    is_unwatched: bool = False


class _Lines:
    """A key is a caller's uid or a step's. A paired output or a version has its own sources, and adds its uid."""

    def __init__(self, graph: Graph, origins: Origins, currency: Currency) -> None:
        self._graph, self._origins, self._currency = graph, origins, currency
        self._makers: dict[str, tuple[RecordedStep, Uid]] = {}
        self._pending: list[str] = []
        self._callers: set[Uid] = set()
        self.traced: dict[str, _Line] = {}
        self.parameters: dict[str, tuple[str, dict[str, Any]]] = {}

    def of(self, activity: Activity, writes: Iterable[tuple[RecordedStep, Uid | None]]) -> _Line:
        turn.check()
        origins, keys, read_outdated = self._origins, relations.callers(self._graph, [activity.uid]), False
        self._callers |= keys
        for user, output in writes:
            kept, for_values = origins.kept(output) if output else [], read_for_values(user.step)
            for source in (*origins.sources(user.step, output), *kept):
                entity = (origins.original(source.uid) or source).uid
                if not (entity in for_values and still_has_values(self._graph, user.step, entity)):
                    read_outdated |= self._currency.is_outdated(entity) or entity in self._currency.partial
                for maker in origins.makers(entity, user):
                    is_own = is_version(entity) or entity in origins.pairs(maker.step)
                    keys.add(key := maker.step.uid + (entity if is_own else ""))
                    if key not in self._makers:
                        self._makers[key] = maker, entity
                        self._pending.append(key)
        return _Line(keys, read_outdated, bool(why_unwatched(values_of(activity, "attributes", WATCHING))))

    def trace(self) -> None:
        graph = self._graph
        while self._pending:
            maker, entity = self._makers[key := self._pending.pop()]
            self.traced[key] = self.of(maker.activity, [(maker, entity)])
            self.parameters[key] = maker.activity.step_name, maker.values("parameters")
        above = self._callers | graph.reach(self._callers, (Label.CALLED_BY,))
        relations.callers(graph, above)  # fills the cache
        for uid, caller in graph.load(above, Activity).items():
            self.traced[uid] = _Line(relations.callers(graph, [uid]), False)
            self.parameters[uid] = caller.step_name, unstamped(caller.parameters)


def _joined(line: _Line, passed_on: dict[str, Inherited]) -> Inherited:
    turn.check()
    branches = [passed_on[key] for key in line.keys if key in passed_on]  # one may be missing in a cycle
    joined: Parameters = {}
    for branch in branches:
        for column, values in branch.parameters.items():
            joined.setdefault(column, {}).update(values)
    return Inherited(
        joined,
        line.read_outdated or any(branch.is_stale for branch in branches),
        line.is_unwatched or any(branch.is_incomplete for branch in branches),
    )
