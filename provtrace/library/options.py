"""The keyword arguments that several methods share."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, Literal, TypedDict

from provtrace.errors import UsageError
from provtrace.graph.chronology import Order as Order
from provtrace.graph.selection import Selection
from provtrace.questions.answers import Described
from provtrace.schema.files import as_text
from provtrace.schema.terms import as_search_text
from provtrace.schema.values import plain

KindName = Literal["entity", "activity", "agent"]
Moment = str | date | None
Names = str | Iterable[str] | None
Conditions = str | Iterable[str] | Mapping[str, Any] | None


class Which(TypedDict, total=False):
    """Settles which node is meant, if several have the id."""

    kind: KindName | None
    scenario: str | None
    service: str | None
    as_of: Moment
    """The version of that moment, and not the current one."""


class Selecting(TypedDict, total=False):
    """Selects steps and data. All that are given must hold, and text that ends in `*` is a prefix."""

    name: str | None
    type: str | None
    scenario: str | None
    service: str | None
    status: str | None
    agent: str | Described | None
    host: str | None
    since: Moment
    until: Moment
    parameter: Conditions
    """`"beta"`, `"beta=3.4"`, `"beta=3..4"` or `"beta<4"`, a list of those, or `{"beta": 3.4}`."""
    attribute: Conditions
    result: Conditions
    code: str | Iterable[str] | None


class Where(Selecting, total=False):
    """The same, and by id."""

    id: str | None


def selection(where: Mapping[str, Any]) -> Selection:
    return {key: _texts(key, value) for key, value in where.items() if value not in (None, ())}


def _texts(key: str, value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={as_search_text(plain(item))}" for name, item in value.items()]
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value.id if isinstance(value, Described) else as_text(str(value))]
    items = list(value)
    if all(isinstance(item, str) for item in items):
        return [*map(as_text, items)]
    raise UsageError(f'`{key}` takes text such as "beta=3.4", a list of such texts, or a dict of values.')
