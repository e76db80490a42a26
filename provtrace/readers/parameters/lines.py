"""Reads parameter files with a name and its value on each line: INI, openQCD's, tmLQCD's, Sumatra's and their like."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from provtrace.readers.parameters.names import Pairs, Section, flat, nested
from provtrace.schema.terms import as_number
from provtrace.schema.values import from_text, names_a_version

HEADING = re.compile(r"\[\[?\s*+([^\[\]{]+)\]\]?\s*+(?:[#;].*)?$")

_COMMENT = re.compile(r"[#;!%]|//")
_QUOTED = r""""[^"]*+"|'[^']*+'"""
_UNCOMMENTED = re.compile(rf"(?:(?<!\w)(?:{_QUOTED})|(?!(?<=\s)[#;]|[#;](?<!\S.)(?:\s|$)).)*+")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_ASSIGNMENT = re.compile(r"([^=:#<>\[]++(?:\[[^\]]*+\]\s*+)?)[=:](.*)")
_COLUMN = re.compile(r"""(\d*+[^\W\d][^\s=:#]*+(?::[^\s=:#]++)*+|[-$]++\w[^\s=]*+)(?:\s*+[=:]|\s|$)(.*)""")
_BLOCK = re.compile(r"(?i)(?:(?P<end>end[a-z]++$|&end\b)|begin(?=[a-z])|&)(?P<name>[\w \t]*+)$")
_LOGICALS = {".true.": True, ".false.": False}


def read_assignments(text: str, unread: list[int]) -> dict[str, Any]:
    """Read `name = value` and `name: value`. A value goes on in the lines that are indented below it."""
    sections, indent = _Sections(text), 0
    for number, line in sections.lines():
        content, depth = line.strip(), len(line) - len(line.lstrip())
        assignment = _ASSIGNMENT.fullmatch(content)
        if (last := sections.latest) and _goes_on(last[1], content, depth > indent):
            last[1].append(_uncommented(content))
        elif entry := assignment or (_COLUMN.fullmatch(content) if len(content.split()) == 2 else None):
            sections.add((entry[1].strip().strip("\"'"), [_uncommented(entry[2].strip())]))
            indent = depth
        else:
            unread.append(number)
    typed = [
        (section, [(name, _value(name, "\n".join(parts).strip())) for name, parts in pairs])
        for section, pairs in sections.found
    ]
    return flat(typed) if sections.has_blocks else nested(typed)


def read_columns(text: str, unread: list[int]) -> dict[str, Any]:
    """Read `name value...`, as openQCD writes it."""
    sections = _Sections(text)
    for number, line in sections.lines():
        if entry := _COLUMN.fullmatch(line.strip()):
            words = _WORD.findall(_after_a_number(_uncommented(entry[2].strip())))
            values = [_word(entry[1], word) for word in words]
            sections.add((entry[1], values[0] if len(values) == 1 else values))
        else:
            unread.append(number)
    return flat(sections.found)


class _Sections:
    """Follows `[Section]` headings, and blocks such as `BeginMonomial DET` to `EndMonomial`, or `&SCF` to `&END`."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.found: list[Section] = [("", [])]
        self._open = [*self.found]
        self.has_blocks = bool(re.search(r"(?im)^[ \t]*+(?:end[a-z]++[ \t]*+(?:#|$)|&end\b)", text))

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield the other lines that are not comments, with their numbers."""
        for number, line in enumerate(self._text.split("\n"), 1):
            if not (content := line.strip()) or _COMMENT.match(content):
                continue
            if heading := HEADING.match(content):
                self._open = []
                self._begin(heading[1])
            elif self.has_blocks and (block := _BLOCK.match(_uncommented(content))):
                if not block["end"]:
                    self._begin(".".join(filter(None, (self._open[-1][0], block["name"]))))
                elif len(self._open) > 1:
                    self._open.pop()
            else:
                yield number, line

    @property
    def latest(self) -> tuple[str, Any] | None:
        """The last entry of the section that is open."""
        return next(reversed(self._open[-1][1]), None)

    def add(self, entry: tuple[str, Any]) -> None:
        self._open[-1][1].append(entry)

    def _begin(self, name: str) -> None:
        pairs: Pairs = []
        self._open.append((" ".join(name.split())[:200], pairs))
        self.found.append(self._open[-1])


def _goes_on(parts: list[str], content: str, is_indented: bool) -> bool:
    """Whether a line belongs to the value before it. Some files indent their assignments at will."""
    if parts[0].endswith(("[", "{", "(")) and parts[-1] not in ("]", "}", ")") and content[0] in "]})":
        return True
    return is_indented and (not parts[0] or not re.match(r"[\w.-]++\s*+(=(?!=)|:\s)", content))


def _uncommented(text: str) -> str:
    return next(_UNCOMMENTED.finditer(text))[0].rstrip()


def _after_a_number(text: str) -> str:
    """Drop what can only be a comment since it follows numbers, as in `0.1# mass`, `400 ! eV` or `3.4;`."""
    numbers = re.match(
        r"(?i)([-+.\d][-+.\deEdD \t,]*+|\.(?:true|false)\.\s*+)(?:[#!]|//|;$|%\s*+[a-z])", text
    )
    return numbers[1].rstrip() if numbers else text


def _value(name: str, text: str) -> Any:
    if text.startswith(("[", "{", "(")):
        import ast

        with suppress(ValueError, SyntaxError, TypeError, MemoryError):
            return ast.literal_eval(text)  # Sumatra's values are Python's
        return from_text(text)
    text = _after_a_number(text)
    items = [_word(name, word) for word in re.split(r"[\s,]+", text)]
    is_list = len(items) > 1 and all(isinstance(item, int | float) for item in items)
    return items if is_list and not re.fullmatch(r"-?\d+,\d+", text) else _word(name, text)  # 3,4 may be 3.4


def _word(name: str, word: str) -> Any:
    if (value := from_text(word, name)) != word:
        return value
    if re.fullmatch(_QUOTED, word):
        return word[1:-1]
    number = as_number(re.sub(r"(?<=[\d.])[dD]", "e", word) if re.search("[-+.]", word) else word)
    if number is None or not math.isfinite(number) or names_a_version(name) or re.fullmatch(r"0\d+", word):
        return _LOGICALS.get(word.lower(), word)
    return number
