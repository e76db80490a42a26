"""Reads Fortran namelists, and the cards that programs such as Quantum ESPRESSO put after them.

f90nml reads one assignment at a time. Given a whole file, it keeps only the last value of a repeated name,
forgets which element of an array was set, and passes over the cards.
"""

import re
from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import f90nml  # type: ignore[import-untyped]

from provtrace.readers.parameters.names import Pairs, Section, flat

_MAX_VALUES = 10_000
_GROUP = re.compile(r"(?i)[ \t]*+[&$](?!end\b)(\w++)")
_LINE = re.compile(r"([^!#\n]*+).*+\n?")
_TOKEN = re.compile(
    r"""(?ix)
      (?P<comment> [!\#].*+ )
    | (?P<name> [a-z](?:[\w%]|[ \t]*+\([-+\d\s,:]*+\)|[ \t]++%[ \t]*+)*+ ) \s*+ = (?P<path> [ \t]*+/[\w.][^\s,]*+ )?
    | (?P<end> / | [&$](?:end\b|(?!\w)) | (?=[&$]) )
    | (?P<text> (?:'[^']*+')++ | (?:"[^"]*+")++ )
    | [^\s,'"!=/&$]++ (?:/[^\s,'"!=&$]++)*+ | \s++ | (?s:.)
    """
)
# f90nml prints to standard output if it cannot scan its input, so it is given only these.
_NUMBER = r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[ed][-+]?+\d++|[-+]\d++)?+"
_ITEM = rf"''|\.(?:t|f|true|false)\.|[-+]?[a-z]\w*+|{_NUMBER}"
_VALUES = re.compile(rf"(?ai)(?:[ \t\n,]++|(?:\d++\*)?+(?:{_ITEM})?(?![^ \t\n,]))*+")
_CARD = re.compile(r"([A-Z][A-Z_]{3,}+|[a-z]++_[a-z_]++)(?![^\s({])\s*+(.*)")
_OTHER_TEXT = "(text)"


def read_namelists(text: str, unread: list[int]) -> dict[str, Any]:
    """Names are in lower case, since Fortran ignores it. One element of an array is named like `celldm(1)`."""
    groups: list[Section] = []
    outside, position = [], 0
    line_ends = [end.start() for end in re.finditer("\n", text)]
    while position < len(text):
        if group := _GROUP.match(text, position):
            assignments, position = _assignments(text, group.end())
            groups.append((group[1].lower(), [_pair(*each) for each in assignments if _is_sound(*each)]))
            unread += (bisect(line_ends, each[0].start()) + 1 for each in assignments if not _is_sound(*each))
        elif line := _LINE.match(text, position):
            outside.append(" ".join(line[1].split()))
            position = line.end()
    return flat([*groups, ("", _cards(outside))])


def _assignments(text: str, start: int) -> tuple[list[list[re.Match[str]]], int]:
    """Split a group's tokens before each name, and say where the group ends."""
    assignments: list[list[re.Match[str]]] = []
    for token in _TOKEN.finditer(text, start):
        if token["end"] is not None:
            return assignments, token.end()
        if token["name"] or (not assignments and not token["comment"] and token[0].strip(", \t\n")):
            assignments.append([token])
        elif assignments and not token["comment"]:
            assignments[-1].append(token)
    line = text.count("\n", 0, start) + 1
    raise ValueError(f"the namelist at line {line} never ends. Close its quotes, and end it with /")


def _is_sound(first: re.Match[str], *tokens: re.Match[str]) -> bool:
    return bool(first["name"]) and not any(token[0] in ("=", "'", '"') for token in tokens)


def _pair(first: re.Match[str], *tokens: re.Match[str]) -> tuple[str, Any]:
    name = "".join(first["name"].lower().split()).replace("%", ".")
    return name, first["path"].strip() if first["path"] else _value(tokens)


def _value(tokens: Sequence[re.Match[str]]) -> Any:
    """The value or list of values. What JSON cannot hold, such as `(1, -2)` or `1/3`, stays as written."""
    words = [f"{t[0]}." if t[0].lower() in (".t", ".f", ".true", ".false") else t[0] for t in tokens]
    written = "".join(words).strip().removesuffix(",").rstrip()
    bare = "".join("''" if token["text"] else word for token, word in zip(tokens, words, strict=True))
    repeats = sum(int(count[:9]) for count in re.findall(r"(\d++)\*", bare))
    if repeats + len(tokens) > _MAX_VALUES or not _VALUES.fullmatch(bare):
        return written
    with suppress(ValueError, AssertionError, KeyError, IndexError):
        if list(group := f90nml.reads(f"&g value = {written} /")["g"]) == ["value"]:
            return _plain(group["value"])
    return written


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_plain, value)]
    return value.rstrip() if isinstance(value, str) else value  # Fortran pads text with blanks


def _cards(lines: list[str]) -> Pairs:
    """The text outside the groups, under headings such as `K_POINTS`."""
    cards: list[tuple[str, list[str]]] = []
    for line in lines:
        if card := _CARD.fullmatch(line):
            cards.append((card[1], [card[2]]))
        elif line.strip("/, ") and cards:
            cards[-1][1].append(line)
        elif line.strip("/, "):
            cards.append((_OTHER_TEXT, [line]))
    return [(name, "\n".join(rows).strip()) for name, rows in cards]
