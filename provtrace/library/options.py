"""The keyword arguments that several methods share."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, Literal, TypedDict

from provtrace.graph.selection import Selection
from provtrace.schema.terms import as_search_text
from provtrace.schema.values import plain

KindName = Literal["entity", "activity", "agent"]
Conditions = str | Iterable[str] | Mapping[str, Any] | None


class Which(TypedDict, total=False):
    """Settles which node is meant, if several have the id."""

    kind: KindName | None
    scenario: str | None
    service: str | None


class Where(TypedDict, total=False):
    """Selects steps and data. All that are given must hold, and text that ends in `*` is a prefix."""

    id: str | None
    name: str | None
    type: str | None
    scenario: str | None
    service: str | None
    status: str | None
    agent: str | None
    host: str | None
    since: str | date | None
    until: str | date | None
    parameter: Conditions
    """`"beta"`, `"beta=3.4"`, `"beta=3..4"` or `"beta<4"`, a list of those, or `{"beta": 3.4}`."""
    attribute: Conditions
    result: Conditions
    code: str | Iterable[str] | None


def selection(where: Mapping[str, Any]) -> Selection:
    return {key: _texts(value) for key, value in where.items() if value is not None}


def _texts(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={as_search_text(plain(item))}" for name, item in value.items()]
    return [*map(str, value)] if isinstance(value, Iterable) and not isinstance(value, str) else [str(value)]
