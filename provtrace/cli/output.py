"""Printing, with control characters spelled out so that no recorded text can drive the terminal."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import IO

import click
import msgspec

from provtrace.schema.controls import escape_controls, json_escape
from provtrace.schema.times import iso_of

_PADDED_WIDTH = 48


def printable(value: object) -> str:
    """One line, with control characters spelled out."""
    plain = iso_of(value) if isinstance(value, datetime) else value
    text = plain if isinstance(plain, str) else msgspec.json.encode(plain).decode()
    return escape_controls(text).replace("\n", "\\n")


def print_json(value: object) -> None:
    click.echo(json_text(value), nl=False)


def json_text(value: object) -> str:
    """Long lists are written out in full."""
    return (
        escape_controls(msgspec.json.format(msgspec.json.encode(value, enc_hook=list)).decode(), json_escape)
        + "\n"
    )


def for_output(content: bytes, file: IO[bytes]) -> bytes:
    """The same bytes, unless the file is a terminal: then control characters are spelled out."""
    return escape_controls(content.decode(errors="backslashreplace")).encode() if file.isatty() else content


def heading(text: str) -> None:
    click.secho(printable(text), bold=True)


def note(text: str) -> None:
    """Print to standard error."""
    click.echo(printable(text), err=True)


def table(rows: Iterable[Sequence[object]], indent: int = 2) -> None:
    cells = [["" if cell is None else printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _PADDED_WIDTH) for column in zip(*cells, strict=True)]
    for row in cells:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
        click.echo((" " * indent + line).rstrip())
