"""Parameters and results: from Python objects, from text and from files, as plain JSON."""

import math
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from provtrace.errors import UsageError
from provtrace.schema.files import as_text

MAX_FILE_BYTES = 2**20
_MAX_ITEMS = 50_000
_MAX_DEPTH = 20
_MAX_TEXT = 100_000


def from_text(text: str) -> Any:
    """JSON if it is JSON, so `3.4` is a number and `007` stays text."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text


def plain(value: object) -> Any:
    """What is too large or too deep to send is replaced by a few words that say so."""
    return _plain(value, count(), 0)


def _plain(value: Any, items: Iterator[int], depth: int) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if value.bit_length() < 1000 else "(too large to record)"
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, str | Path):
        text = str(value)
        return as_text(text[:_MAX_TEXT]) + (" (cut)" if len(text) > _MAX_TEXT else "")
    if hasattr(value, "tolist") and getattr(value, "size", 0) <= _MAX_ITEMS:  # NumPy and its like
        return _plain(value.tolist(), items, depth + 1)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return f"({type(value).__name__})"  # its repr could be huge, or hold a secret
    if depth > _MAX_DEPTH or any(next(items) > _MAX_ITEMS for _ in value):
        return "(too large to record)"
    if isinstance(value, Mapping):
        return {as_text(str(key)): _plain(item, items, depth + 1) for key, item in value.items()}
    ordered = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
    return [_plain(item, items, depth + 1) for item in ordered]


def read_parameters(path: Path) -> dict[str, Any]:
    """A JSON, YAML, TOML or INI file, by its suffix."""
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise UsageError(
            f"{path}: a parameter file ends in one of {', '.join(_READERS)}. Pass others with -i."
        )
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it must be a file of at most {MAX_FILE_BYTES:,} bytes")
        parameters = reader(path.read_text("utf-8-sig"))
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
    import re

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


_READERS = {".json": _json, ".yaml": _yaml, ".yml": _yaml, ".toml": _toml, ".ini": _ini, ".cfg": _ini}
