"""Converts parameters and results, from Python objects or from text, to plain JSON values."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from provtrace.schema.files import as_text

_MAX_ITEMS = 50_000
_MAX_DEPTH = 20
_MAX_TEXT = 100_000
_TOO_LARGE = "(too large to record)"
_ALIKE = {
    True: ("true", "True", "TRUE"),
    False: ("false", "False", "FALSE"),
    "nan": ("nan", "NaN"),
    "inf": ("inf", "Infinity"),
    "-inf": ("-inf", "-Infinity"),
}
_SPELLINGS = {text: value for value, texts in _ALIKE.items() for text in texts}
_VERSION = re.compile(r"(?i:(?<![a-z])(versions?|release|python))$|[a-z]Version$")  # but not `conversion`


def from_text(text: str, name: str = "") -> Any:
    """Parse the text as JSON, or else keep it as text. So `3.4` becomes a number, and `007` does not.

    `True` is `true`, and `NaN` is what `plain` makes of it. `name` is that of the parameter with this value.
    """
    try:
        value = msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return _SPELLINGS.get(text, text)
    return text if isinstance(value, float) and names_a_version(name) else value


def spellings_of(text: str) -> list[str]:
    """The texts that mean the same as this one, such as `true` and `True`, or `nan` and `NaN`."""
    return next((list(alike) for alike in _ALIKE.values() if text in alike), [text])


def names_a_version(name: str) -> bool:
    """Whether a parameter is a version, which stays as it was written: 2.10 is not 2.1."""
    return bool(_VERSION.search(name))


def listed(value: object) -> list[Any]:
    """Make a list from one item, a list, or text that holds a JSON list."""
    if isinstance(value, list):
        return value
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = from_text(value)  # unless it is an id that starts with a bracket
    if value is None or value == "":
        return []
    return value if isinstance(value, list) else [value]


def plain(value: object, on_fault: Callable[[object, Exception], None] = lambda *_: None) -> Any:
    """Convert any object to a JSON value. A part that is too large, too deep or unreadable becomes a short note."""
    items = count()

    def converted(value: Any, depth: int) -> Any:
        try:
            return _plain(value, items, depth, converted)
        except Exception as error:  # noqa: BLE001 - the object's own methods may raise anything
            on_fault(value, error)
            return _by_type(value)

    return converted(value, 0)


def _plain(value: Any, items: Iterator[int], depth: int, converted: Callable[[Any, int], Any]) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if value.bit_length() < 1000 else _TOO_LARGE
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, str | Path):
        text = str(value)
        return as_text(text[:_MAX_TEXT]) + (" (cut)" if len(text) > _MAX_TEXT else "")
    if depth > _MAX_DEPTH:
        return _TOO_LARGE
    if hasattr(value, "tolist") and _elements(value) <= _MAX_ITEMS:  # NumPy and its like
        return converted(value.tolist(), depth + 1)
    if hasattr(value, "isoformat"):
        return converted(value.isoformat(), depth + 1)
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return _by_type(value)
    if any(next(items) > _MAX_ITEMS for _ in value):
        return _TOO_LARGE
    if isinstance(value, Mapping):
        return {_key(key): converted(item, depth + 1) for key, item in value.items()}
    ordered = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
    return [converted(item, depth + 1) for item in ordered]


def _elements(array: Any) -> int:
    """Count an array's elements. NumPy's `size` is a number, and PyTorch's is a method that gives the shape."""
    size = getattr(array, "size", 0)
    size = size() if callable(size) else size
    return int(math.prod(size) if isinstance(size, Iterable) else size)


def _key(key: object) -> str:
    with suppress(Exception):
        return as_text(str(key))
    return _by_type(key)


def _by_type(value: object) -> str:
    """Describe an object by its type alone, since its repr could be huge or hold a secret."""
    return f"({type(value).__name__})"
