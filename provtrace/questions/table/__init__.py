"""table: one row a run, with its parameters, its results and the parameters upstream of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from provtrace import extras
from provtrace.graph import exact, relations
from provtrace.graph.conditions import Condition
from provtrace.graph.origins import Origins
from provtrace.graph.reading import Reading
from provtrace.graph.recalls.marks import recalls_of
from provtrace.graph.selection import Criteria, Selection
from provtrace.graph.selection_checks import criteria_for
from provtrace.graph.unwatched import remarks_on_walk
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.questions import display
from provtrace.questions.answers import Report
from provtrace.questions.served import served
from provtrace.questions.table.columns import value_columns
from provtrace.questions.table.currency import Currency
from provtrace.questions.table.inherited import Inherited, inherited_by
from provtrace.questions.table.runs import Run, runs_with
from provtrace.questions.table.superseded import replaced_outputs, superseded_among
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.times import iso
from provtrace.wording import counted

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

_OWN_COLUMNS = ("id", "scenario", "service", "status", "started", "ended", "seconds")
_STATE_COLUMNS = ("recalled", "caveat", "superseded")
_REMARKS = {
    "failed": ", as `status` shows",
    "running": ", as `status` shows. A job that was killed outright stays so",
    "recalled": ". The column `recalled` has the reasons",
    "stale": ", marked in `caveat`. Each was made from data that has since been replaced, or that a failed step left",
    "overwritten": ", marked in `caveat`. Later runs wrote to their paths, but may not have replaced them",
    "repeated": ", marked in `caveat`. Each has the task of another row, and no output to tell a rerun by",
}
_NOT_FINITE = ("nan", "-nan", "inf", "-inf", "infinity", "-infinity")  # JSON has these only as text


class Table(Report):
    """Runs, oldest first. Each row has every column, with None where the run has no such value."""

    columns: list[str]
    rows: list[dict[str, Any]]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, place: int) -> Row:
        return self.rows[place]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def to_pandas(self) -> "pandas.DataFrame":
        """The same as a DataFrame. It needs the extra `pandas`."""
        extras.require("pandas", "pandas")
        import pandas

        def series(name: str) -> Any:
            cells = [row[name] for row in self.rows]
            if name in ("started", "ended"):
                return pandas.to_datetime(cells, utc=True, format="ISO8601")
            known = [cell for cell in cells if cell is not None]
            if (
                known
                and all(type(cell) is int and abs(cell) < 2**63 for cell in known)
                and len(known) < len(cells)
            ):
                return pandas.array(cells, dtype="Int64")  # floats would round a long seed
            if all(type(cell) in (int, float) or str(cell).lower() in _NOT_FINITE for cell in known):
                return [float(cell) if isinstance(cell, str) else cell for cell in cells]
            return cells

        return pandas.DataFrame({name: series(name) for name in self.columns})

    def _repr_html_(self) -> str:
        return (display.html(self.remarks) if self.remarks else "") + display.html(self.rows)


@served()
def table(reading: Reading, selection: Selection, superseded: bool) -> Table:
    criteria = criteria_for(reading, selection)
    answer = table_of(reading, _candidates(reading.graph, criteria), criteria, superseded)
    reading.remarks += _remarks(answer.rows)
    return answer


def table_of(reading: Reading, candidates: set[Uid], criteria: Criteria, superseded: bool) -> Table:
    """Of the runs that have any of these steps, and whose rows meet the criteria."""
    runs = runs_with(graph := reading.graph, candidates)
    with_callees = _with_callees(graph, runs)
    origins = Origins(graph, steps := {each.step.uid for run in with_callees for each in run.steps})
    currency = Currency(graph, origins, origins.entities | exact.step_outputs(graph, steps))
    inherited = dict(zip(runs, inherited_by(graph, origins, currency, runs), strict=True))
    runs = [run for run in runs if _is_selected(criteria, run, inherited[run])]

    replaced = superseded_among(graph, with_callees, currency).intersection(runs)
    if replaced and not superseded:
        runs = [run for run in runs if run not in replaced]
        reading.remarks.append(
            f"Left out: {counted(len(replaced), 'superseded run')}. The option `superseded` includes them."
        )
    tasks = Counter(run.task for run in runs if run not in replaced)
    products = {run: _products(origins, run) for run in runs}
    recalls = recalls_of(graph, set[Uid]().union(*products.values()))

    def state_cells(run: Run) -> Row:
        caveats = {
            "stale": inherited[run].is_stale,
            "overwritten": bool(replaced_outputs(run, currency)),
            "repeated": not run.outputs and tasks[run.task] > 1,
            "incomplete": inherited[run].is_incomplete,
        }
        reasons = dict.fromkeys(
            recall.reason for uid in sorted(products[run]) for recall in recalls.get(uid, ())
        )
        return {
            "recalled": "; ".join(reasons) or None,
            "caveat": "; ".join(name for name, holds in caveats.items() if holds and run not in replaced)
            or None,
            **({"superseded": run in replaced} if superseded else {}),
        }

    values = value_columns(runs, [inherited[run] for run in runs], {*_OWN_COLUMNS, *_STATE_COLUMNS})
    rows = [
        _own_cells(run) | {name: cells.get(place) for name, cells in values.items()} | state_cells(run)
        for place, run in enumerate(runs)
    ]
    if incomplete := [each.step.uid for run in runs if inherited[run].is_incomplete for each in run.steps]:
        reading.remarks += remarks_on_walk(graph, lambda: Walk(downstream=False)(graph, incomplete))
    return Table([*_OWN_COLUMNS, *values, *_STATE_COLUMNS[: 3 if superseded else 2]], rows)


def _products(origins: Origins, run: Run) -> set[Uid]:
    """The nodes whose recall makes the run a recalled one."""
    outputs = {uid for each in run.steps for uid in origins.outputs(each.step)}
    if run.is_whole_activity:
        return {run.activity.uid, *outputs}
    return outputs or {source.uid for each in run.steps for source in origins.sources(each.step)}


def _candidates(graph: Graph, criteria: Criteria) -> set[Uid]:
    """The steps that may be selected. A parameter may be inherited, so it is tested later."""
    on_parameters = [condition for condition in criteria.conditions if condition.group == "parameters"]
    others = replace(criteria, conditions=tuple(c for c in criteria.conditions if c not in on_parameters))
    if on_parameters and not others:
        having = Criteria(conditions=(on_parameters[0],))(graph)
        return Walk(downstream=True)(
            graph, having.steps | _called_by(graph, having.activities), including=True
        ).steps
    return others(graph).steps


def _with_callees(graph: Graph, runs: list[Run]) -> list[Run]:
    """And the runs that were called by those with no outputs, since that is how they did their work."""
    callees = _called_by(graph, {run.activity.uid for run in runs if not run.outputs})
    return runs + runs_with(
        graph, (~relations.step_activity)(graph, callees - {run.activity.uid for run in runs})
    )


def _called_by(graph: Graph, activities: set[Uid]) -> set[Uid]:
    return graph.reach(activities, (Label.CALLED_BY,), reverse=True)


def _is_selected(criteria: Criteria, run: Run, inherited: Inherited) -> bool:
    """By the row's own cells. A parameter is the run's own or, if it has none of that name, an inherited one."""

    def holds(condition: Condition) -> bool:
        if condition.group != "parameters":
            return condition.group == "attributes" or run.is_whole_activity or condition.holds(run.results)
        if any(name in run.parameters for name in condition.names):
            return condition.holds(run.parameters)
        return any(
            condition.holds({name: value, f"{step}.{name}": value})
            for (step, name), values in inherited.parameters.items()
            for value in values.values()
        )

    return criteria.status in (None, run.status or criteria.status) and all(map(holds, criteria.conditions))


def _remarks(rows: list[Row]) -> list[str]:
    counts = Counter(
        name
        for row in rows
        for name in (row["status"], row["recalled"] and "recalled", *(row["caveat"] or "").split("; "))
    )
    return [
        f"{name.capitalize()}: {counted(counts[name], 'run')}{why}."
        for name, why in _REMARKS.items()
        if counts[name]
    ]


def _own_cells(run: Run) -> Row:
    activity, (start, end) = run.activity, run.times
    seconds = None if start is None or end is None else (end - start) / 1e6
    cells = activity.id, activity.scenario, activity.service, run.status, iso(start), iso(end), seconds
    return dict(zip(_OWN_COLUMNS, cells, strict=True))
