"""Reads a program's parameter file, in the syntax that its content shows.

Each syntax's library is imported when it is needed, since every job pays for the wrapper's imports.
"""

import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from provtrace.errors import UsageError
from provtrace.readers.parameters import lines
from provtrace.readers.parameters.names import gathered
from provtrace.schema.values import names_a_version
from provtrace.wording import counted

MAX_FILE_BYTES = 2**20

_COMMENT = re.compile(r"\s*(#|;|!|//|%|$)")
# CP2K's `&SECTION` holds no assignments, and so is no namelist.
_NAMELIST = re.compile(r"(?m)^[ \t]*+[&$]\w++(?:[\s,]|[!#].*+)*+(?:[A-Za-z][\w%(),:+\- \t]{0,200}+=|/)")
_STYLES = {
    "heading": lines.HEADING,
    "assignment": re.compile(r"""(?!- )("[^"]*"|[^=:#]+)="""),
    "yaml": re.compile(r"""("[^"]*"|'[^']*'|[^=#\s]+( [^=#\s]+)*?) ?:(\s|$)|(-|---|\.\.\.)(\s|$)"""),
    "columns": re.compile(r"\S+\s+\S"),
}


def read_parameters(path: Path, on_fault: Callable[[str], object] | None = None) -> dict[str, Any]:
    """Read JSON, YAML, TOML, INI, Fortran namelists, or a name and its value on each line.

    If any of it cannot be read, tell `on_fault` and return the rest. Without `on_fault`, raise `UsageError`.
    """
    unread: list[int] = []
    try:
        parameters = _parsed(_text_of(path), unread)
        fault = (
            f"{counted(len(unread), 'line')} not understood, the first is line {unread[0]}" if unread else ""
        )
    except (OSError, ValueError, RecursionError) as error:
        parameters, fault = {}, " ".join(str(error).split())
    if fault:
        (on_fault or _refuse)(f"Cannot read parameters from {path}: {fault}")
    return parameters


def _refuse(reason: str) -> None:
    raise UsageError(reason)


def _text_of(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it must be a file of at most {MAX_FILE_BYTES:,} bytes")
    text = path.read_text("utf-8-sig", errors="replace")  # old inputs have comments in Latin-1
    if "\0" in text:
        raise ValueError("it is not text. Save it as UTF-8")
    return text


def _parsed(text: str, unread: list[int]) -> dict[str, Any]:
    """Add to `unread` the numbers of the lines that are left out."""
    stated = [line for line in text.split("\n") if not _COMMENT.match(line)]
    first = stated[0].strip() if stated else ""
    if first.startswith("<"):
        raise ValueError("it is XML, which only harvest's rules read. Pass the values with -p")
    if first.startswith("{") or (first.startswith("[") and not lines.HEADING.match(first)):
        return _json(text)
    with suppress(ValueError):
        if "=" in text:
            return _toml(text)
    style = _style(stated)
    if style != "yaml" and _NAMELIST.search(text):
        from provtrace.readers.parameters.namelists import read_namelists

        return read_namelists(text, unread)
    if style == "yaml":
        return _yaml(text)
    return (lines.read_columns if style == "columns" else lines.read_assignments)(text, unread)


def _style(stated: list[str]) -> str:
    """How most of the outermost lines are written, so that one odd line is reported and changes nothing else."""
    indent = len(stated[0]) - len(stated[0].lstrip()) if stated else 0
    outer, inner = Counter[str](), Counter[str]()
    for line in stated:
        styles = (name for name, form in _STYLES.items() if form.match(line.strip()[:200]))
        (inner if line[indent : indent + 1].isspace() else outer).update(islice(styles, 1))
    is_ini = outer.pop("heading", 0) or (outer["assignment"] and not inner)  # which may have colons too
    votes = outer or inner
    if is_ini:
        votes["assignment"] += votes.pop("yaml", 0)
    return max(votes, key=lambda style: votes[style], default="assignment")


def _json(text: str) -> dict[str, Any]:
    import json  # unlike msgspec, it reads the NaN that Python programs write

    text = re.sub(r"(?m)^[ \t]*+//.*", "", text)
    try:
        return _named([_with_floats(json.loads(text, object_pairs_hook=gathered, parse_float=_Float))])
    except json.JSONDecodeError as error:
        with suppress(ValueError):
            return _yaml(text)  # which allows comments, single quotes and a last comma
        raise ValueError(f"line {error.lineno} is not valid JSON: {error.msg}") from error


def _yaml(text: str) -> dict[str, Any]:
    import yaml

    from provtrace.readers import yaml12

    try:
        return _named(yaml12.load_all(text, gathered))
    except yaml.YAMLError as error:
        raise ValueError(f"it is not valid YAML: {error}".replace('in "<unicode string>",', "at")) from error


def _toml(text: str) -> dict[str, Any]:
    import tomllib

    return _named([_with_floats(tomllib.loads(text, parse_float=_Float))])


def _named(documents: list[Any]) -> dict[str, Any]:
    if not all(isinstance(document, dict | None) for document in documents):
        raise ValueError("it must hold names and their values")
    return gathered(pair for document in documents for pair in (document or {}).items())


class _Float(str):
    """A number with a fraction or an exponent, as it was written."""


def _with_floats(value: Any, name: str = "") -> Any:
    """Turn each `_Float` into a number, unless it is a version, or a commit such as `1234e567`."""
    if isinstance(value, dict):
        return {key: _with_floats(item, name if key[:1] == "#" else key) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_floats(item, name) for item in value]
    if isinstance(value, _Float):
        return str(value) if names_a_version(name) or not math.isfinite(float(value)) else float(value)
    return value
