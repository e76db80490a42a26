"""table: one row a run, with its parameters, its results and the parameters upstream of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from provtrace import extras
from provtrace.graph.conditions import Condition
from provtrace.graph.origins import Origins
from provtrace.graph.reading import Reading
from provtrace.graph.recalls import recalls_of
from provtrace.graph.selection import Criteria, Selection
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.questions import display
from provtrace.questions.answers import Report
from provtrace.questions.served import served
from provtrace.questions.table.inherited import Inherited, inherited_by
from provtrace.questions.table.runs import Run, runs_with
from provtrace.questions.table.superseded import Replacements
from provtrace.schema.identity import Uid
from provtrace.schema.times import iso
from provtrace.wording import counted

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

_OWN_COLUMNS = ("id", "scenario", "service", "status", "started", "ended", "seconds")
_STATE_COLUMNS = ("recalled", "superseded")


class Table(Report):
    """Runs, oldest first. Each row has every column, with None where the run has no such value."""

    columns: list[str]
    rows: list[dict[str, Any]]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def to_pandas(self) -> "pandas.DataFrame":
        """The same as a DataFrame. It needs the extra `pandas`."""
        extras.require("pandas", "pandas")
        import pandas

        frame = pandas.DataFrame(self.rows, columns=self.columns)
        times = {
            name: pandas.to_datetime(frame[name], utc=True, format="ISO8601") for name in ("started", "ended")
        }
        return frame.assign(**times)

    def _repr_html_(self) -> str:
        return (display.html(self.remarks) if self.remarks else "") + display.html(self.rows)


@served()
def table(reading: Reading, selection: Selection, superseded: bool) -> Table:
    graph, criteria = reading.graph, Criteria.parse(reading.settings.zone, selection)
    on_parameters = [condition for condition in criteria.conditions if condition.group == "parameters"]
    runs = runs_with(graph, _candidates(graph, criteria, on_parameters))
    origins = Origins(graph, {step.step.uid for run in runs for step in run.steps})
    inherited = dict(zip(runs, inherited_by(origins, runs), strict=True))
    runs = [run for run in runs if all(_holds(c, run, inherited[run]) for c in on_parameters)]

    replacements = Replacements(graph, origins, runs)
    replaced = {run for run in runs if replacements.is_superseded(run)}
    if replaced and not superseded:
        runs = [run for run in runs if run not in replaced]
        reading.remarks.append(
            f"Left out: {counted(len(replaced), 'superseded run')}. `superseded` includes them."
        )
    if partly := [run for run in runs if run not in replaced and replacements.replaced_outputs(run)]:
        reading.remarks.append(
            f"Kept: {counted(len(partly), 'run')} of whose outputs only some have been replaced."
        )
    recalls = recalls_of(graph, {uid for run in runs for uid in run.products})
    reasons = [dict.fromkeys(r.reason for uid in run.products for r in recalls.get(uid, ())) for run in runs]
    if recalled := sum(map(bool, reasons)):
        reading.remarks.append(
            f"Recalled: {counted(recalled, 'run')}. The column `recalled` has the reasons."
        )

    values = _value_columns(runs, [inherited[run] for run in runs])
    values["recalled"] = {place: "; ".join(each) for place, each in enumerate(reasons) if each}
    if superseded:
        values["superseded"] = {place: run in replaced for place, run in enumerate(runs)}
    rows = [
        _own_cells(run) | {name: cells.get(n) for name, cells in values.items()} for n, run in enumerate(runs)
    ]
    return Table([*_OWN_COLUMNS, *values], rows)


def _candidates(graph: Graph, criteria: Criteria, on_parameters: list[Condition]) -> set[Uid]:
    """The steps that may be selected. A parameter may be an upstream step's, so it is tested later."""
    others = replace(criteria, conditions=tuple(c for c in criteria.conditions if c not in on_parameters))
    if on_parameters and not others:
        having = Criteria(conditions=(on_parameters[0],))(graph).steps
        return Walk(downstream=True)(graph, having, including=True).steps
    return others(graph).steps


def _holds(condition: Condition, run: Run, inherited: Inherited) -> bool:
    """For the run's own parameter or, if it has none of that name, for one upstream of it."""
    if any(name in run.parameters for name in condition.names):
        return condition.holds(run.parameters)
    return any(
        condition.holds({name: value, f"{step}.{name}": value})
        for (step, name), values in inherited.items()
        for value in values.values()
    )


def _own_cells(run: Run) -> Row:
    activity, (start, end) = run.activity, run.times
    seconds = None if start is None or end is None else (end - start) / 1e6
    cells = activity.id, activity.scenario, activity.service, run.status, iso(start), iso(end), seconds
    return dict(zip(_OWN_COLUMNS, cells, strict=True))


def _value_columns(runs: Sequence[Run], inherited: Sequence[Inherited]) -> dict[str, dict[int, Any]]:
    """For each column of parameters or results, the value in each row that has one."""
    # Under each name, by the upstream step that has it. "" is the run itself.
    parameters: dict[str, dict[str, dict[int, Any]]] = defaultdict(lambda: defaultdict(dict))
    results: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, (run, upstream) in enumerate(zip(runs, inherited, strict=True)):
        for name, value in run.parameters.items():
            parameters[name][""][row] = value
        for (step, name), values in upstream.items():
            several = [values[key] for key in sorted(values)]
            parameters[name][step][row] = several if len(several) > 1 else several[0]
        for name, value in run.results.items():
            results[name][row] = value

    columns: dict[str, dict[int, Any]] = {}

    def add(name: str, prefix: str, cells: dict[int, Any]) -> None:
        while name in columns or name in (*_OWN_COLUMNS, *_STATE_COLUMNS):
            name = prefix + name
        columns[name] = cells

    for name, by_step in sorted(parameters.items()):
        merged = {row: value for cells in by_step.values() for row, value in cells.items()}
        agree = all(merged[row] == value for cells in by_step.values() for row, value in cells.items())
        for step, cells in [("", merged)] if agree else sorted(by_step.items()):
            add(f"{step}.{name}" if step else name, "parameter_", cells)
    for name, cells in sorted(results.items()):
        add(name, "result_", cells)
    return columns
