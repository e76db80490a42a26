"""Search terms: short ASCII strings that every engine sorts alike. Numbers are encoded to sort in order."""

import codecs
import re
import struct
from bisect import bisect_left
from collections.abc import Mapping
from hashlib import blake2b
from itertools import repeat
from typing import Any, NamedTuple, Self

import msgspec

from provtrace.schema.identity import Kind
from provtrace.schema.times import Time

_MAX_LENGTH = 200
_escape = codecs.getencoder("unicode_escape")
_DOUBLE = struct.Struct(">d")
_SORTED = msgspec.json.Encoder(order="sorted")
_NUMBER_STARTS = frozenset("+-.0123456789")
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
    return _spelled(f"{kind}{field}={value}")


def number_term(kind: Kind, field: str, number: float) -> str:
    """The term for a number. Its bits sort in order once the sign bit is flipped, or all bits if it is negative."""
    clamped = number if -1e308 < number < 1e308 else 1e308 if number > 0 else -1e308
    bits = int.from_bytes(_DOUBLE.pack(clamped + 0.0))  # adding zero turns -0.0 into 0.0
    return f"{_spelled(f'{kind}{field}#=')}{bits ^ (2**64 - 1 if bits >> 63 else 2**63):016x}"


def _spelled(text: str) -> str:
    if len(text) <= _MAX_LENGTH and text.isascii() and text.isprintable() and "\\" not in text:
        return text
    if len(escaped := _escape(text)[0]) > _MAX_LENGTH:
        return escaped[:_MAX_LENGTH].decode() + blake2b(escaped, digest_size=16).hexdigest()
    return escaped.decode()


def duration_term(start: Time, end: Time | None) -> str:
    """The term for how long an activity took. An `end` of None means that it is still going on."""
    return _LEVELS[-1 if end is None else bisect_left(_DURATIONS, end - start)]


def value_terms(kind: Kind, group: str, values: Mapping[str, Any]) -> list[str]:
    """The terms for parameters, results or attributes. Text that looks like a number is indexed both ways."""
    terms = []
    for field, value in flattened(values, prefix=f"{group}."):
        if type(value) is str:
            terms.append(_spelled(f"{kind}{field}={value}"))
            if value[:1] in _NUMBER_STARTS and (number := as_number(value)) is not None:
                terms.append(number_term(kind, field, number))
        elif (number := as_number(value)) is not None:
            terms.append(number_term(kind, field, number))
        else:
            terms.append(term(kind, field, as_search_text(value)))
    return terms


def content_term(checksum: str, generated: bool) -> str:
    """The term for a file's checksum. Generated files and others are indexed apart, to match copies to originals."""
    return term(
        Kind.ENTITY, "made" if generated else "found", blake2b(checksum.encode(), digest_size=12).hexdigest()
    )


def flattened(
    values: Mapping[str, Any], whole_lists: bool = False, prefix: str = ""
) -> list[tuple[str, Any]]:
    """Each value with its dotted name.

    Unless `whole_lists` is set, a list of text gives each item, and `mass.#2` of a repeated name is a `mass` too.
    """
    pairs = []
    for name, value in values.items():
        if value and isinstance(value, dict):
            pairs += flattened(value, whole_lists, f"{prefix}{name}.")
            if "#1" in value and not whole_lists:
                pairs += (pair for each in value.values() for pair in flattened({name: each}, prefix=prefix))
        elif value and isinstance(value, list) and not whole_lists and {*map(type, value)} == {str}:
            pairs += zip(repeat(prefix + name), value)
        else:
            pairs.append((prefix + name, value))
    return pairs


def as_number(value: object) -> float | None:
    """The value as a number, if it is one or is text that spells one."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return value if isinstance(value, (int, float)) and not isinstance(value, bool) else None


def as_search_text(value: object) -> str:
    return value if isinstance(value, str) else _SORTED.encode(value).decode()


FILES = term(Kind.ENTITY, "is", "file")
VERSIONED = term(Kind.ENTITY, "has", "versions")
UNFINISHED = term(Kind.REMOVAL, "is", "unfinished")
_LEVELS = [term(Kind.ACTIVITY, "lasted", str(level)) for level in range(len(_DURATIONS))]
