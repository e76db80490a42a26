"""Turns PROV's values into the plain ones that the graph has."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from prov.constants import XSD
from prov.identifier import Identifier
from prov.model import Literal

from provtrace.readers.prov.names import JSON, shown
from provtrace.schema.values import from_text, plain

_INTEGERS = "integer long int short byte nonNegativeInteger positiveInteger unsignedLong unsignedInt"
_PARSERS: dict[str, Callable[[str], Any]] = {
    **{XSD[name].uri: int for name in _INTEGERS.split()},
    **{XSD[name].uri: float for name in ("decimal", "double", "float")},
    XSD["boolean"].uri: {"true": True, "1": True, "false": False, "0": False}.__getitem__,
    JSON.uri: from_text,
}


def plain_value(value: object) -> Any:
    if isinstance(value, Literal):
        return native(value.value, value.datatype.uri if value.datatype else None)
    return shown(value.uri) if isinstance(value, Identifier) else plain(value)


def native(text: str, datatype: str | None) -> Any:
    """A literal as a number, a truth value or JSON, if it is one."""
    with suppress(KeyError, ValueError):
        return plain(_PARSERS[datatype or ""](text))
    return text
