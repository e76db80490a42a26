"""Brings a message to its usual spelling: keys in any case, numbers as ids, ids for objects, one item for a list."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, get_args

import msgspec

from provtrace.errors import BadMessage
from provtrace.schema import message as wire
from provtrace.schema.envelope import fold_key
from provtrace.schema.nodes import Status
from provtrace.schema.values import listed

Rule = Callable[[Any, str], Any]
"""Takes a value and its place, such as `input.0.id`."""

_TRUTHS = dict.fromkeys(("1", "on", "t", "true", "y", "yes"), True)
_TRUTHS |= dict.fromkeys(("0", "off", "f", "false", "n", "no"), False)


def respelled(body: object) -> dict[str, Any]:
    """Raises `BadMessage`. What is wrong in other ways than its spelling is left for the types to refuse."""
    return _part(wire.Message, body, "")


def _part(type: type[wire.Part], stated: object, place: str) -> dict[str, Any]:
    """A known key counts in any case. Otherwise `Input` would become an attribute, and its lineage be lost."""
    if not isinstance(stated, dict):
        raise BadMessage(f"{place or 'the body'}: expected an object")
    keys, known, unknown = _keys(type), {}, {}
    for key, value in stated.items():
        proper = key if key in keys.values() else keys.get(fold_key(key))
        if proper is None or (proper != key and (proper in stated or proper in known)):
            unknown[key] = value
        elif proper in _RULES and (value is not None or proper in _required(type)):
            known[proper] = _RULES[proper](value, f"{place}.{proper}".lstrip("."))
        else:
            known[proper] = value
    if unknown and isinstance(attributes := known.get("attributes"), dict | None):
        known["attributes"] = unknown | (attributes or {})
    return known


@cache
def _keys(type: type[wire.Part]) -> dict[str, str]:
    return {fold_key(key): key for key in type.__struct_encode_fields__}


@cache
def _required(type: type[wire.Part]) -> set[str]:
    return {field.encode_name for field in msgspec.structs.fields(type) if field.required}


def _id(value: object, place: str) -> str:
    if isinstance(value, str) and value:
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    shown = msgspec.json.encode(value).decode()
    raise BadMessage(f"{place}: an id is a number or non-empty text, not {shown:.40}")


def _or_id(type: type[wire.Part], value: object, place: str) -> dict[str, Any]:
    return _part(type, value if isinstance(value, dict) else {"id": value}, place)


def _entity(type: type[wire.Input], value: object, place: str) -> object:
    """A bare id stays text, which takes far less memory."""
    return _part(type, value, place) if isinstance(value, dict) else _id(value, f"{place}.id")


def _each(rule: Rule, value: object, place: str) -> list[Any]:
    return [rule(item, f"{place}.{number}") for number, item in enumerate(listed(value))]


def _caller(value: object, place: str) -> dict[str, Any]:
    stated = value if isinstance(value, dict) else {"id": value}
    return {key: item if item is None else _id(item, f"{place}.{key}") for key, item in stated.items()}


def _status(value: object, place: str) -> str:
    if not (isinstance(value, str) and value.lower() in get_args(Status)):
        raise BadMessage(f"{place}: expected 'running', 'succeeded' or 'failed'")
    return value.lower()


def _size(value: Any, _place: str) -> object:
    with suppress(ValueError, TypeError, OverflowError):
        whole, _, fraction = value.strip().partition(".") if isinstance(value, str) else (value, "", "")
        if not fraction.strip("0") and (isinstance(whole, str) or int(whole) == whole):
            return int(whole)
    return value


def _truth(value: object, _place: str) -> object:
    return _TRUTHS.get(str(value).lower().removesuffix(".0" * isinstance(value, float)), value)


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("input", "inputs", "setups", "describes"), partial(_each, partial(_entity, wire.Input))),
    **dict.fromkeys(("output", "outputs"), partial(_each, partial(_entity, wire.Output))),
    **dict.fromkeys(("id", "service", "alias"), _id),
    "activity": partial(_part, wire.Activity),
    "agent": partial(_or_id, wire.Agent),
    "actedOnBehalfOf": partial(_or_id, wire.Principal),
    "wasAttributedTo": partial(_each, partial(_or_id, wire.Principal)),
    "wasDerivedFrom": partial(_each, _id),
    "parent": _caller,
    "status": _status,
    "size": _size,
    "appends": _truth,
}
