"""The list of recalls, a recall's own page, and making and withdrawing one."""

from functools import partial
from typing import Any, cast

from starlette.responses import RedirectResponse, Response

from provtrace.explorer.lists import ROWS
from provtrace.explorer.rendering import attachment
from provtrace.explorer.visit import Visit
from provtrace.questions.recalls import RecallReport
from provtrace.schema.facets import known_columns
from provtrace.schema.identity import Kind
from provtrace.writers.spreadsheet import NODE_COLUMNS, node_row, rows_as_csv

_PARTS = {
    "recalled": "targets",
    "affected": "affected",
    "to run again": "rerun",
    "rebuilt": "rebuilt",
    "taken for a replacement": "replacements",
}


def recalls(visit: Visit) -> Response:
    start = visit.number("start") or 0
    found = visit.library.standing_recalls(start, ROWS + 1, visit.text("filter").strip())
    return visit.page("recalls", recalls=found[:ROWS], following=start + ROWS if found[ROWS:] else None)


def recall(visit: Visit) -> Response:
    """With a `target`, it is the form for a new one."""
    if target := visit.text("target"):
        node = visit.library.node(target, Kind.ENTITY, Kind.ACTIVITY)
        return visit.page(
            "new_recall", node=node, columns=[(name, name) for name in known_columns(node.attributes)]
        )
    report = visit.library.recall(visit.text("id"))
    if visit.text("format") == "csv" and not visit.text("list"):
        return attachment(_as_csv(report).encode(), "recall.csv", "text/csv")
    selected = partial(visit.library.find, kind="activity", **cast(Any, report.selection))
    return visit.page(
        "recall", report=report, selected=visit.listing("Selected runs", lambda: selected().activities)
    )


def invalidate(visit: Visit) -> Response:
    column = visit.text("column").strip() or None
    made = visit.library.invalidate(
        visit.text("id"), visit.text("reason"), column=column, lasting=bool(visit.text("lasting"))
    )
    return RedirectResponse(f"./recall?id={made.uid}", 303)


def withdraw(visit: Visit) -> Response:
    return RedirectResponse(f"./recall?id={visit.library.withdraw(visit.text('id'))[0].uid}", 303)


def _as_csv(report: RecallReport) -> str:
    rows = ([part, *node_row(node)] for part, field in _PARTS.items() for node in getattr(report, field))
    return rows_as_csv([["part", *NODE_COLUMNS], *rows])
