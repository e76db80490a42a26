"""Splits the output of `sacct` into rows and cells.

sacct escapes nothing, so a job's name or command may hold the delimiter or a line break. The form of the other
columns, such as an id, a state or a time, shows where it ends.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice, takewhile
from typing import NamedTuple, Self

from provtrace.readers.reader import Lines

JOB_ID = r"\d++(?:[_+]\d++|_\[[-\d,:%]++\])?"

_MAX_LINES = 1000
_MAX_SURPLUS = 500
_TIME = r"(?i:unknown|none)?|\d[-+\dT:./ Z]{8,}+"
_DURATION = r"[-\d:.]*+|UNLIMITED|INVALID|Partition_Limit"
_WORD = r"[^\s|,;]*+"
_SIGNS = {
    **dict.fromkeys(("jobid", "jobidraw"), rf"{JOB_ID}(?:\.[\w+]++)?"),
    "state": r"[A-Z_]{4,}+(?: by -?\d++)?",
    **dict.fromkeys(("submit", "start", "end"), _TIME),
}
"""The columns by which the start of a row is known."""
_FORMS = {
    **_SIGNS,
    **dict.fromkeys(
        ("elapsed", "timelimit", "cputime", "totalcpu", "usercpu", "systemcpu", "suspended"), _DURATION
    ),
    **dict.fromkeys(("user", "group", "cluster", "account", "qos"), _WORD),
    **dict.fromkeys(
        ("ncpus", "nnodes", "ntasks", "alloccpus", "reqcpus", "uid", "gid"), r"(?:[\d.]++[KM]?)?"
    ),
    **dict.fromkeys(("exitcode", "derivedexitcode"), r"(?:\d++:\d++)?"),
    "eligible": _TIME,
    "nodelist": r"None assigned|(?:[\w.-]++|\[[-\d,]++\]|,(?=[a-z][\w.-]*[\d\[]))*+",
    **dict.fromkeys(("reqtres", "alloctres"), r"(?:[\w/:.-]++=[\w.]++(?:,(?!$)|$))*+"),
}
_TEXTS = {
    **dict.fromkeys(("jobname", "comment", "admincomment", "systemcomment", "extra", "constraints"), ""),
    **dict.fromkeys(("stdin", "stdout", "stderr", "container"), ""),
    "workdir": "/",
    "submitline": r"\S",
}
"""The columns that hold any text, each with how it starts."""
_COMMAND = re.compile(r"(?:[\w./-]*/)?(?:sbatch|srun|salloc)\b")
_ID_COLUMN = re.compile(r"(?i)(\W{0,10}+)\bjobid(?:raw)?\b(\W{0,10}+)")


class Header(NamedTuple):
    columns: list[str]
    """In lower case. With `--parsable`, the last is empty."""
    delimiter: str

    @classmethod
    def of(cls, line: str) -> Self | None:
        """The header, if the line is one: nothing but names, of which one is an id's and one more is known."""
        if "jobid" not in line.lower() or not (around := _ID_COLUMN.search(line := line.strip(" \r\n"))):
            return None
        delimiter = (around[2] or around[1]).strip(" ") or " "
        columns = [cell.strip() for cell in line.lower().split(delimiter)]
        is_known = sum(column in _FORMS or column in _TEXTS for column in columns) > 1
        has_names = all(
            re.fullmatch(r"[a-z]\w*+", column) for column in columns[: -1 if not columns[-1] else None]
        )
        return (
            cls(columns, delimiter)
            if has_names and len(columns) > 1 and (is_known or delimiter == "|")
            else None
        )

    def starts_row(self, line: str, is_in_text: bool) -> bool:
        """Whether a line starts a row, if a damaged one. `is_in_text` says that the row before needs more."""
        cells = line.split(self.delimiter)
        signs = [(c, cell) for c, cell in zip(self.columns, cells[:-1], strict=False) if c in _SIGNS]
        if any(cell.strip()[:1].isdigit() and self._fits(column, cell) for column, cell in signs[:1]):
            return True
        has_state = any(column == "state" and self._fits(column, cell) for column, cell in signs)
        return not is_in_text and (
            (has_state and len(cells) == len(self.columns)) or bool(self._splits(cells))
        )

    def is_row(self, text: str) -> bool:
        with suppress(ValueError):
            return bool(self.row(text))
        return False

    def row(self, text: str) -> dict[str, str]:
        """The cells of a row by their columns. Raises `ValueError` unless there is just one way to split it."""
        cells = text.split(self.delimiter)
        splits = [cells] if len(cells) == len(self.columns) and "\n" not in text else self._splits(cells)
        rows = [dict(zip(self.columns, map(str.strip, split), strict=True)) for split in splits]
        if len(rows) > 1:  # a command starts with the program that submitted it
            rows = [row for row in rows if _COMMAND.match(row.get("submitline", ""))]
        if len(rows) != 1:
            advice = f". If a text holds {self.delimiter!r}, give sacct another --delimiter"
            fields = f"it has {len(cells)} fields and the header {len(self.columns)}"
            raise ValueError(fields + (advice if len(cells) > len(self.columns) else ""))
        return rows[0]

    def _splits(self, cells: list[str]) -> list[list[str]]:
        """The ways to join neighbouring cells so that each column has its form."""
        surplus = len(cells) - len(self.columns)

        @cache
        def rest(column: int, used: int) -> list[list[str]]:
            """From this column on, if those before it took `used` of the surplus cells."""
            if column == len(self.columns):
                return [[]] if used == surplus else []
            start, name = column + used, self.columns[column]
            ways = (
                [text, *after]
                for more in range(surplus - used + 1 if name in _FORMS or name in _TEXTS else 1)
                if (afters := rest(column + 1, used + more))
                and self._fits(name, text := self.delimiter.join(cells[start : start + more + 1]))
                for after in afters
            )
            return list(islice(ways, _MAX_SURPLUS + 1))

        return rest(0, 0) if 0 <= surplus <= _MAX_SURPLUS else []

    def _fits(self, column: str, text: str) -> bool:
        if column in _TEXTS:
            return not text or bool(re.match(_TEXTS[column], text))
        return bool(re.fullmatch(_FORMS.get(column, ".*" if column else ""), text.strip(" ")))


class Row(NamedTuple):
    place: str
    text: str
    header: Header | None
    """None for a line above the first header."""


def rows(lines: Lines) -> Iterator[Row]:
    """Join the lines of each row. A header may come again, with other columns."""
    header: Header | None = None
    held: list[tuple[str, str]] = []
    for place, line in lines:
        text = line.decode(errors="backslashreplace").rstrip("\r\n")
        is_in_text = bool(header and _is_cut_short(held, header))
        new = None if is_in_text else Header.of(text)
        if new or not header or len(held) == _MAX_LINES or header.starts_row(text, is_in_text):
            end = len(held) - (_start_of_next(held, header) if header and not new else 0)
            yield from _joined(held[:end], header)
            held, header = held[end:], new or header
        if not new:
            held.append((place, text))
    yield from _joined(held, header)


def _is_cut_short(held: list[tuple[str, str]], header: Header) -> bool:
    """Whether the lines end within a text that other columns must follow."""
    column = sum(text.count(header.delimiter) for _, text in held)
    return bool(held) and column < len(header.columns) - 1 and header.columns[column] in _TEXTS


def _start_of_next(held: list[tuple[str, str]], header: Header) -> int:
    """How many of the last lines are the start of a text in the next row's first column."""
    if header.columns[0] not in _TEXTS or header.columns[-1] in _TEXTS or len(held) == _MAX_LINES:
        return 0
    return len([*takewhile(lambda line: header.delimiter not in line[1], reversed(held))])


def _joined(held: list[tuple[str, str]], header: Header | None) -> Iterator[Row]:
    """Yield the lines as one row, unless the first is a row and the others are no part of it."""
    if header and len(held) > 1:
        numbered = {int(place.rpartition(":")[2]): text for place, text in held}  # blank lines were skipped
        whole = "\n".join(numbered.get(n, "") for n in range(min(numbered), max(numbered) + 1))
        if header.is_row(whole) or not header.is_row(held[0][1]):
            held = [(held[0][0], whole)]
    return (Row(place, text, header) for place, text in held)
