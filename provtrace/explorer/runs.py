"""The runs of a job or a scenario as a table, with a plot of one column against another."""

from typing import Any, cast

from starlette.responses import Response

from provtrace.errors import UsageError
from provtrace.explorer.plot import may_be_x, may_be_y, plot
from provtrace.explorer.rendering import attachment
from provtrace.explorer.visit import Visit
from provtrace.library.options import Where
from provtrace.questions.run_history import RunHistory
from provtrace.schema.identity import Kind
from provtrace.schema.terms import flattened
from provtrace.writers.spreadsheet import rows_as_csv

_SIZES = (100, 500, 2000)
_NO_VALUES = ("id", "scenario", "service", "status", "ended", "recalled", "caveat", "superseded")


def runs(visit: Visit) -> Response:
    """`step` is `type:NAME`, `service:NAME` or `all`. With a `run`, they are the runs of the same job."""
    scenario, run = (
        visit.text("scenario"),
        visit.text("run") and visit.library.node(visit.text("run"), Kind.ACTIVITY),
    )
    if not (scenario or run):
        raise UsageError("Give a `scenario` or a `run`.")
    steps = [":".join(step) for step in visit.library.recent_steps(scenario)] if scenario else []
    key, _, name = (step := visit.text("step", (steps or ["all"])[0])).partition(":")
    where = {"scenario": scenario or None} | ({key: name} if key in ("type", "service") else {})
    if run:
        where = {key: getattr(run, key) for key in ("scenario", "service", "type")}
    size = min(visit.number("size") or _SIZES[0], _SIZES[-1])
    history = visit.library.runs(size, visit.text("after") or None, **cast(Where, where))
    table, rows = history.table, history.table.rows[::-1]
    if visit.text("format") == "csv":
        cells = rows_as_csv([table.columns, *([*row.values()] for row in rows)])
        return attachment(cells.encode(), "runs.csv", "text/csv")
    by_name = {(each.scenario, each.service, each.id): each for each in history.activities}
    linked = [(by_name[row["scenario"], row["service"], row["id"]], row) for row in rows]
    columns = {name: [row[name] for row in rows] for name in table.columns if name not in _NO_VALUES}
    xs, ys = _axes(history, columns)
    x, y = (
        visit.text(axis) if visit.text(axis) in names else next(iter(names), "")
        for axis, names in (("x", xs), ("y", ys))
    )
    return visit.page(
        "runs",
        node=run or None,
        history=history,
        rows=linked,
        columns=[name for name, cells in columns.items() if any(cell is not None for cell in cells)],
        choices={
            "step": (step, [*steps, "all"] if scenario else []),
            "y": (y, ys),
            "x": (x, xs),
            "size": (size, _SIZES),
        },
        plot=plot(linked, x, y) if x and y else None,
    )


def _axes(history: RunHistory, columns: dict[str, list[Any]]) -> tuple[list[str], list[str]]:
    """What can go along each axis, the most telling first: a result against a parameter, both of which vary."""
    results = {name for run in history.activities for name, _ in flattened(run.results, whole_lists=True)}
    results = {f"result_{name}" if f"result_{name}" in columns else name for name in results}
    variety = {name: len({str(cell) for cell in cells}) for name, cells in columns.items()}

    def as_x(name: str) -> tuple[bool, bool, bool, bool]:
        return (
            name in results or name == "seconds",
            variety[name] < 2,
            name == "started",
            "seed" in name.lower(),
        )

    def as_y(name: str) -> tuple[bool, bool, bool]:
        return name not in results, name != "seconds", variety[name] < 2

    xs = sorted((name for name, cells in columns.items() if may_be_x(name, cells)), key=as_x)
    return xs, sorted((name for name, cells in columns.items() if may_be_y(cells)), key=as_y)
