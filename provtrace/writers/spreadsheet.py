"""Writes CSV in which no cell is run as a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from provtrace.questions.answers import Node
from provtrace.schema.terms import as_number, as_search_text

NODE_COLUMNS = (
    *("kind", "id", "name", "type", "uri", "checksum", "size", "creationDate", "scenario", "service"),
    *("status", "startDate", "endDate", "version", "uncertain", "recalled", "command"),
)


def csv_lines(rows: Iterable[Sequence[object]], **dialect: Any) -> Iterator[str]:
    """Each row, ending in CRLF. None is an empty cell, and what is neither text nor a number is JSON."""
    for row in rows:
        csv.writer(line := io.StringIO(), **dialect).writerow(map(_cell, row))
        yield line.getvalue()


def nodes_as_csv(nodes: Iterable[Node]) -> str:
    return rows_as_csv([NODE_COLUMNS, *map(node_row, nodes)])


def node_row(node: Node) -> list[object]:
    """Its cells under `NODE_COLUMNS`."""
    fields = msgspec.to_builtins(node)
    fields["version"] = fields.get("version", {}).get("ref")
    fields["recalled"] = "; ".join(recall["reason"] for recall in fields.get("recalls", ()))
    fields["command"] = getattr(node, "command", None)
    return [*map(fields.get, NODE_COLUMNS)]


def rows_as_csv(rows: Iterable[Sequence[object]]) -> str:
    """With a byte-order mark, without which Excel does not read it as UTF-8."""
    return "\ufeff" + "".join(csv_lines(rows, quoting=csv.QUOTE_ALL))


def _cell(value: object) -> str:
    if (
        isinstance(value, str)
        and value.lstrip().startswith(("=", "+", "-", "@"))
        and as_number(value) is None
    ):
        return f"'{value}"
    return "" if value is None else as_search_text(value)
