"""Parameters and results, from Python objects and from text, as plain JSON."""

import math
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from provtrace.schema.files import as_text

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
