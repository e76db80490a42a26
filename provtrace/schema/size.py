"""Estimates the memory that a message needs, by counting its entities and values.

Its length in bytes is no guide: a short id takes 300 times its length once it is a node.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from provtrace.errors import BadMessage
from provtrace.schema.envelope import fold_key
from provtrace.schema.values import listed
from provtrace.settings import Settings

_ENTITY_LISTS = frozenset({"input", "inputs", "output", "outputs", "setups", "describes"})
_MIN_VALUES = 200_000
_NAME_LENGTH_PER_VALUE = 200


class Size(NamedTuple):
    entities: int
    """Mentions of entities. A setup counts again for each output that has `wasDerivedFrom`."""
    values: int
    """Attributes, parameters and results, each of which is indexed."""


def max_values(settings: Settings) -> int:
    """The most values that a message may have. Values cannot be split over messages, so there is a floor."""
    return max(settings.max_message_entities, _MIN_VALUES)


def may_be_too_large(body: bytes, settings: Settings) -> bool:
    """A quick test by length alone. If it is false, the body is within the limits and needs no count.

    A mention takes at least two bytes. The squared term covers the links between paired outputs (at least 25
    bytes each) and setups.
    """
    return (
        len(body) > settings.max_message_bytes
        or len(body) + len(body) ** 2 // 100 > settings.max_message_entities
    )


def check_size(data: Any, settings: Settings) -> None:
    """Raise `BadMessage` if a decoded body has too many entities or values."""
    entities, values = size_of(data) if isinstance(data, dict) else (0, 0)
    limit, fix = settings.max_message_entities, "Split the step into several messages, or raise that setting"
    if entities > limit:
        raise BadMessage(f"the body names {entities:,} entities: max_message_entities is {limit:,}. {fix}")
    if values > max_values(settings):
        raise BadMessage(
            f"the body has {values:,} attributes, parameters and results: "
            f"max_message_entities allows {max_values(settings):,}. {fix}"
        )


def size_of(body: dict[str, Any]) -> Size:
    """Count the entities and values in a body, which need not be valid."""
    entities = values = setups = paired = 0
    for key, stated in body.items():
        if (role := fold_key(key)) not in _ENTITY_LISTS:
            values += _values(stated, len(key))
            continue
        items = listed(stated)
        setups += len(items) if role == "setups" else 0
        entities += len(items)
        for item in items:
            if isinstance(item, dict):
                sources, authors, own_values = _details(item)
                entities, values, paired = (
                    entities + sources + authors,
                    values + own_values,
                    paired + bool(sources),
                )
    return Size(entities + setups * paired, values)


def _details(entity: dict[str, Any]) -> tuple[int, int, int]:
    """Count an entity's sources, authors and values."""
    sources = authors = values = 0
    for key, stated in entity.items():
        match fold_key(key):
            case "wasderivedfrom":
                sources += len(listed(stated))
            case "wasattributedto":
                for author in listed(stated):
                    authors += 1 + _principals(author)
                    values += _values(author, 0) - 1
            case "id" | "uri" | "name" | "type" | "checksum" | "size" | "role" | "creationdate":
                pass
            case _:
                values += _values(stated, len(key))
    return sources, authors, values


def _principals(agent: object) -> int:
    members = agent.items() if isinstance(agent, dict) else ()
    return sum(
        1 + _principals(value) for key, value in members if value and fold_key(key) == "actedonbehalfof"
    )


def _values(value: object, name_length: int) -> int:
    """Count the values that `terms.flattened` would give. Each repeats its parents' names, so long names weigh
    more.
    """
    weight = 1 + name_length // _NAME_LENGTH_PER_VALUE
    if isinstance(value, dict) and value:
        return sum(_values(item, name_length + len(key)) for key, item in value.items())
    return weight * len(value) if isinstance(value, list) and value and _are_text(value) else weight


def _are_text(items: Iterable[object]) -> bool:
    return all(isinstance(item, str) for item in items)
