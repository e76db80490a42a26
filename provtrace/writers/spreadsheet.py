"""Nodes as CSV, for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping

from provtrace.questions.answers import describe
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Described, Recall

_COLUMNS = (
    "id",
    "name",
    "type",
    "uri",
    "checksum",
    "size",
    "creationDate",
    "scenario",
    "service",
    "status",
    "startDate",
    "endDate",
)


def as_csv(nodes: Iterable[Described], recalls: Mapping[Uid, list[Recall]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(["kind", *_COLUMNS, "recalled"])
    for node in nodes:
        reasons = "; ".join(recall.reason for recall in recalls.get(node.uid, ()))
        writer.writerow(map(_inert, [node.kind.name.lower(), *map(describe(node).get, _COLUMNS), reasons]))
    return "\ufeff" + text.getvalue()  # without the mark, Excel does not read it as UTF-8


def _inert(cell: object) -> object:
    """A spreadsheet would run these as formulas."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
