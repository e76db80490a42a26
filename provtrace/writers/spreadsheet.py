"""Writes CSV in which no cell is run as a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from provtrace.questions.answers import Node
from provtrace.schema.terms import as_number, as_search_text

_NODE_COLUMNS = "kind id name type uri checksum size creationDate scenario service status startDate endDate"


def csv_lines(rows: Iterable[Sequence[object]], **dialect: Any) -> Iterator[str]:
    """Each row, ending in CRLF. None is an empty cell, and what is neither text nor a number is JSON."""
    for row in rows:
        csv.writer(line := io.StringIO(), **dialect).writerow(map(_cell, row))
        yield line.getvalue()


def nodes_as_csv(nodes: Iterable[Node]) -> str:
    columns, rows = _NODE_COLUMNS.split(), []
    for fields in map(msgspec.to_builtins, nodes):
        reasons = "; ".join(recall["reason"] for recall in fields.get("recalls", ()))
        rows.append(
            [
                *map(fields.get, columns),
                fields.get("version", {}).get("ref"),
                fields.get("uncertain"),
                reasons,
            ]
        )
    # Without the mark, Excel does not read it as UTF-8.
    return "\ufeff" + "".join(
        csv_lines([[*columns, "version", "uncertain", "recalled"], *rows], quoting=csv.QUOTE_ALL)
    )


def _cell(value: object) -> str:
    if (
        isinstance(value, str)
        and value.lstrip().startswith(("=", "+", "-", "@"))
        and as_number(value) is None
    ):
        return f"'{value}"
    return "" if value is None else as_search_text(value)
