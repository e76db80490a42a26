"""Reads a program's parameter file."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from provtrace.errors import UsageError
from provtrace.schema.terms import as_number
from provtrace.schema.values import from_text

MAX_FILE_BYTES = 2**20


def read_parameters(path: Path) -> dict[str, Any]:
    """Read JSON, YAML, TOML or INI, by the file's suffix. Any other file has a name and its value on each line."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it must be a file of at most {MAX_FILE_BYTES:,} bytes")
        text = path.read_text("utf-8-sig", errors="replace")  # old inputs have comments in Latin-1
        if "\0" in text:
            raise ValueError("it is not text. Save it as UTF-8")
        parameters = _READERS.get(path.suffix.lower(), _unnamed_format)(text)
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read parameters from {path}: {error}") from error
    if not isinstance(parameters, dict | None):
        raise UsageError(f"{path} must hold names and their values.")
    return parameters or {}


# Each format's library is imported when it is needed, since every job pays for the wrapper's imports.


def _json(text: str) -> Any:
    import json  # unlike msgspec, it reads the NaN that Python programs write

    return json.loads(text)


def _yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    # YAML 1.1 reads 1e-8 as text, which nobody means.
    Loader.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789"
    )
    try:
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _toml(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _ini(text: str) -> Any:
    import configparser

    top = "\0"  # for keys above the first section
    parser = configparser.ConfigParser(
        interpolation=None, inline_comment_prefixes=("#", ";"), default_section="\1"
    )
    parser.optionxform = str  # type: ignore[method-assign, assignment]
    try:
        parser.read_string(f"[{top}]\n{text}")
    except configparser.Error as error:
        raise ValueError(error) from error
    sections = {
        name: {key: from_text(value) for key, value in parser[name].items()} for name in parser.sections()
    }
    return sections.pop(top) | sections


def _columns(text: str) -> Any:
    """Read openQCD's `name value` lines under `[Section]` headings. A repeated name gets its section as a prefix."""
    section, entries = "", []
    for line in filter(None, (line.partition("#")[0].strip() for line in text.splitlines())):
        if line.startswith("["):
            section = line.strip("[] ") + "."
        else:
            name, *words = line.replace("=", " ", 1).split() or ["="]
            values = [word if (number := as_number(word)) is None else number for word in words]
            entries.append((section, name, values[0] if len(values) == 1 else values))
    uses = Counter(name for _, name, _ in entries)
    return {(section if uses[name] > 1 else "") + name: value for section, name, value in entries}


def _unnamed_format(text: str) -> Any:
    """Read a file with an unknown suffix, such as tmLQCD's `.input` or Sumatra's `.param`."""
    if text.lstrip().startswith("{"):
        return _json(text)
    if text.lstrip().startswith(("<", "&")):
        raise ValueError("XML and Fortran's namelists are not read. Pass the values with -p")
    return _columns(re.sub(r"(?m)^([ \t]*+[^\s:=#]++)[ \t]*+:", r"\1=", text))


_READERS = {
    ".in": _columns,
    ".json": _json,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".toml": _toml,
    ".ini": _ini,
    ".cfg": _ini,
}
