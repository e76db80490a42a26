"""Gives each parameter and result of some runs a column, under a name that nothing else has."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from provtrace.questions.table.inherited import Inherited
from provtrace.questions.table.runs import Run


def value_columns(
    runs: Sequence[Run], inherited: Sequence[Inherited], taken: Collection[str]
) -> dict[str, dict[int, Any]]:
    """For each column of parameters or results, the value in each row that has one."""
    # Under each name, by the upstream step that has it. "" is the run itself.
    parameters: dict[str, dict[str, dict[int, Any]]] = defaultdict(lambda: defaultdict(dict))
    results: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, (run, upstream) in enumerate(zip(runs, inherited, strict=True)):
        for name, value in run.parameters.items():
            parameters[name][""][row] = value
        for (step, name), values in upstream.parameters.items():
            several = [values[key] for key in sorted(values)]
            parameters[name][step][row] = several if len(several) > 1 else several[0]
        for name, value in run.results.items():
            results[name][row] = value

    columns: dict[str, dict[int, Any]] = {}

    def add(name: str, prefix: str, cells: dict[int, Any]) -> None:
        while name in columns or name in taken:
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
