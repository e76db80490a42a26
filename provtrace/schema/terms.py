"""Search terms: short ASCII strings that every engine sorts alike. Numbers are encoded to sort in order."""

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
# An interval's term is the first of these levels that its duration fits: from one second to unbounded.
# The intervals that overlap a window are then one range of starts at each level.
_DURATIONS = (*(10**6 * 16**power for power in range(8)), 2**62)


class Span(NamedTuple):
    """The nodes that have a term from `low` to `high`, and a time from `since` to `until`, all inclusive."""

    low: str
    high: str
    since: Time | None = None
    until: Time | None = None

    @classmethod
    def of(cls, kind: Kind, field: str = "", value: str = "") -> Self:
        """Match all nodes of a kind, or those whose field has this value."""
        only = term(kind, field, value) if field else kind
        return cls(only, only)

    @classmethod
    def starting(cls, kind: Kind, field: str, prefix: str) -> Self:
        """Match values that start with the prefix. A very long prefix matches too much, so check the results."""
        low = term(kind, field, prefix)[:_MAX_LENGTH]
        return cls(low, low + "\x7f")

    @classmethod
    def between(cls, kind: Kind, field: str, low: float, high: float) -> Self:
        """Match numbers in a range. They are compared as floats, so check the results."""
        return cls(number_term(kind, field, low), number_term(kind, field, high))

    @classmethod
    def overlapping(cls, kind: Kind, since: Time | None, until: Time | None) -> list[Self]:
        """Match every interval that overlaps this one, and some that do not, so check the results."""
        if kind != Kind.ACTIVITY:
            return [cls(kind, kind, since, until)]
        return [
            cls(level, level, None if since is None else since - length, until)
            for level, length in zip(_LEVELS, _DURATIONS, strict=True)
        ]


def term(kind: Kind, field: str, value: str) -> str:
    """The term for a field's value. A long one is truncated, and ends in a hash of the whole."""
    text = _escape(kind + f"{field}={value}")[0]
    if len(text) > _MAX_LENGTH:
        return text[:_MAX_LENGTH].decode() + blake2b(text, digest_size=16).hexdigest()
    return text.decode()


def number_term(kind: Kind, field: str, number: float) -> str:
    """The term for a number. Its bits sort in order once the sign bit is flipped, or all bits if it is negative."""
    clamped = float(max(-1e308, min(number, 1e308))) + 0.0  # adding zero turns -0.0 into 0.0
    (bits,) = struct.unpack(">Q", struct.pack(">d", clamped))
    return f"{term(kind, f'{field}#', '')}{bits ^ (2**64 - 1 if bits >> 63 else 2**63):016x}"


def duration_term(start: Time, end: Time | None) -> str:
    """The term for how long an activity took. An `end` of None means that it is still going on."""
    return _LEVELS[-1 if end is None else bisect_left(_DURATIONS, end - start)]


def value_terms(kind: Kind, group: str, values: Mapping[str, Any]) -> list[str]:
    """The terms for parameters, results or attributes. Text that looks like a number is indexed both ways."""
    terms = []
    for name, value in flattened(values):
        if (number := as_number(value)) is not None:
            terms.append(number_term(kind, f"{group}.{name}", number))
        if number is None or isinstance(value, str):
            terms.append(term(kind, f"{group}.{name}", as_search_text(value)))
    return terms


def content_term(checksum: str, generated: bool) -> str:
    """The term for a file's checksum. Generated files and others are indexed apart, to match copies to originals."""
    return term(
        Kind.ENTITY, "made" if generated else "found", blake2b(checksum.encode(), digest_size=12).hexdigest()
    )


def flattened(values: Mapping[str, Any], whole_lists: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield each value with its dotted name.

    Unless `whole_lists` is set, a list of text yields each item, and `mass.#2` of a repeated name is a `mass` too.
    """
    for name, value in values.items():
        if isinstance(value, dict) and value:
            yield from ((f"{name}.{inner}", item) for inner, item in flattened(value, whole_lists))
            if "#1" in value and not whole_lists:
                yield from (pair for each in value.values() for pair in flattened({name: each}))
        elif not whole_lists and isinstance(value, list) and value and all(isinstance(v, str) for v in value):
            yield from ((name, item) for item in value)
        else:
            yield name, value


def as_number(value: object) -> float | None:
    """The value as a number, if it is one or is text that spells one."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def as_search_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value, order="sorted").decode()


FILES = term(Kind.ENTITY, "is", "file")
VERSIONED = term(Kind.ENTITY, "has", "versions")
UNFINISHED = term(Kind.REMOVAL, "is", "unfinished")
_LEVELS = [term(Kind.ACTIVITY, "lasted", str(level)) for level in range(len(_DURATIONS))]
