"""Search terms: short ASCII strings that every engine sorts alike, with numbers and times in order."""

import codecs
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple, Self

import msgspec

from provtrace.schema.identity import Kind
from provtrace.schema.times import Time

_MAX_LENGTH = 200
_escape = codecs.getencoder("unicode_escape")
_NUMBER = re.compile(r"[-+]?(\d{1,300}(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# An interval is filed by its start, under the first of these lengths that it fits: from a second
# to for ever. So those that overlap a window are a few ranges of starts.
_DURATIONS = (*(10**6 * 16**power for power in range(8)), 2**62)


class Span(NamedTuple):
    """The terms from `low` to `high`, both included."""

    low: str
    high: str

    @classmethod
    def of(cls, kind: Kind, field: str = "", value: str = "") -> Self:
        """The nodes of a kind, or those of them that have this value."""
        only = term(kind, field, value) if field else kind
        return cls(only, only)

    @classmethod
    def starting(cls, kind: Kind, field: str, prefix: str) -> Self:
        """Those whose value starts like this. Past the length of a term it matches more, so check them."""
        low = term(kind, field, prefix)[:_MAX_LENGTH]
        return cls(low, low + "\x7f")

    @classmethod
    def between(cls, kind: Kind, field: str, low: float, high: float) -> Self:
        """Numbers are compared as floats, so check them."""
        return cls(number_term(kind, field, low), number_term(kind, field, high))

    @classmethod
    def overlapping(cls, kind: Kind, since: Time | None, until: Time | None) -> list[Self]:
        """Those whose interval may overlap this one."""
        last = 2**62 if until is None else until
        return [
            cls(
                _time_term(kind, level, -(2**62) if since is None else since - length),
                _time_term(kind, level, last),
            )
            for level, length in enumerate(_DURATIONS)
        ]


def term(kind: Kind, field: str, value: str) -> str:
    text = _escape(kind + f"{field}={value}")[0]
    if len(text) > _MAX_LENGTH:
        return text[:_MAX_LENGTH].decode() + blake2b(text, digest_size=16).hexdigest()
    return text.decode()


def number_term(kind: Kind, field: str, number: float) -> str:
    """A float's bits sort as it does once the sign is flipped, and all the bits of a negative one."""
    clamped = float(max(-1e308, min(number, 1e308))) + 0.0  # adding zero turns -0.0 into 0.0
    (bits,) = struct.unpack(">Q", struct.pack(">d", clamped))
    return f"{term(kind, f'{field}#', '')}{bits ^ (2**64 - 1 if bits >> 63 else 2**63):016x}"


def interval_term(kind: Kind, start: Time, end: Time | None) -> str:
    """An interval with no end is still going on."""
    duration = _DURATIONS[-1] if end is None else end - start
    level = bisect_left(_DURATIONS, duration)
    return _time_term(kind, level, start)


def value_terms(kind: Kind, group: str, values: Mapping[str, Any]) -> list[str]:
    terms = []
    for name, value in flattened(values):
        if (number := as_number(value)) is not None:
            terms.append(number_term(kind, f"{group}.{name}", number))
        if number is None or isinstance(value, str):
            terms.append(term(kind, f"{group}.{name}", as_search_text(value)))
    return terms


def content_term(checksum: str, generated: bool) -> str:
    return term(Kind.ENTITY, "made" if generated else "found", checksum)


def flattened(values: Mapping[str, Any], whole_lists: bool = False) -> Iterator[tuple[str, Any]]:
    """Nested names are joined with dots. A list of text, such as the loaded modules, gives each item."""
    for name, value in values.items():
        if isinstance(value, dict) and value:
            yield from ((f"{name}.{inner}", item) for inner, item in flattened(value, whole_lists))
        elif not whole_lists and isinstance(value, list) and value and all(isinstance(v, str) for v in value):
            yield from ((name, item) for item in value)
        else:
            yield name, value


def as_number(value: object) -> float | None:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def as_search_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value, order="sorted").decode()


def _time_term(kind: Kind, level: int, time: Time) -> str:
    return kind + f"t{level}={(time + 2**63).to_bytes(8).hex()}"


FILES = term(Kind.ENTITY, "is", "file")
