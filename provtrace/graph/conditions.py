"""Conditions on parameters, attributes and results: `beta`, `beta=3.4`, `beta=3..4`, `beta<4`, `host=n0*`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC
from typing import Any, Self

from propcache.api import cached_property

from provtrace.errors import UsageError
from provtrace.graph.steps import Group
from provtrace.schema.identity import Kind
from provtrace.schema.masking import stored_spellings
from provtrace.schema.terms import Span, as_number, as_search_text, flattened
from provtrace.schema.times import Time, time_given_as
from provtrace.schema.values import spellings_of

_CODE = ("code", "code.name", "code.version", "code.path", "code.checksum", "code.commit")


@dataclass(frozen=True)
class Condition:
    group: Group
    names: tuple[str, ...]
    """It holds if it does for any of these."""
    text: str = "*"
    bounds: tuple[float, float] | None = None
    until: Time | None = None
    """Of a condition on the code: only the versions that had been recorded by then."""

    @classmethod
    def parse(cls, group: Group, written: str) -> Self:
        parts = re.fullmatch(r"([^<>=]+?)\s*(?:([<>]=?|==?)\s*(.*))?", written, re.DOTALL)
        if parts is None:
            raise UsageError(
                f"{written!r} is no condition. Write NAME, NAME=VALUE, NAME=LOW..HIGH or NAME<HIGH."
            )
        name, operator, text = parts.groups()
        if operator == "=" and name.endswith("!"):
            raise UsageError(f"{written!r}: there is no !=. Select with =, <, > or a range.")
        if operator in (None, "=", "=="):
            return cls(group, (name,), "*" if operator is None else text, _range(text or ""))
        if (bound := as_number(text)) is None:
            raise UsageError(f"{written!r}: only numbers can be compared with {operator}.")
        outwards = math.inf if ">" in operator else -math.inf
        bound = bound if "=" in operator else math.nextafter(bound, outwards)
        return cls(group, (name,), text, (min(bound, outwards), max(bound, outwards)))

    @classmethod
    def on_code(cls, text: str) -> Self:
        """Its name, version, path, checksum or commit. A commit may be cut short, as git prints it."""
        if dated := re.fullmatch(r"(.+)@(\d{4}-\d\d-\d\dT[\d:.]+Z)", text, re.DOTALL):
            return cls("attributes", _CODE, dated[1], until=time_given_as("code", dated[2], UTC))
        return cls("attributes", _CODE, f"{text}*" if re.fullmatch(r"(sha256:)?[0-9a-f]{7,}", text) else text)

    @property
    def is_on_code(self) -> bool:
        return self.names == _CODE

    @cached_property
    def keys(self) -> set[str]:
        """The outermost keys under which its values may be nested."""
        return {name[: end.start()] for name in self.names for end in re.finditer(r"\.|\Z", name)}

    def spans(self, kind: Kind) -> list[Span]:
        fields = [f"{self.group}.{name}" for name in self.names]
        number = as_number(self.text)
        bounds = self.bounds or (
            (-math.inf, math.inf) if self._is_prefix_of_numbers else number is not None and (number, number)
        )
        numbers = [Span.between(kind, field, *bounds) for field in fields] if bounds else []
        texts = [] if self.bounds else spellings_of(self.text)
        return numbers + [
            span for field in fields for text in texts for span in text_spans(kind, field, text)
        ]

    @cached_property
    def _is_prefix_of_numbers(self) -> bool:
        return bool(re.fullmatch(r"[-\d.]*\*", self.text))

    def holds(self, values: Mapping[str, Any]) -> bool:
        return any(name in self.names and self._accepts(value) for name, value in flattened(values))

    def _accepts(self, value: object) -> bool:
        number = as_number(value)
        if self.bounds:
            return number is not None and self.bounds[0] <= number <= self.bounds[1]
        if number is None or isinstance(value, str) or self._is_prefix_of_numbers:  # "2.10" is not "2.1"
            return any(text_matches(text, as_search_text(value)) for text in spellings_of(self.text))
        return number == as_number(self.text)


def text_spans(kind: Kind, field: str, pattern: str) -> list[Span]:
    span = Span.starting if pattern.endswith("*") else Span.of
    return [span(kind, field, spelling) for spelling in stored_spellings(pattern.removesuffix("*"))]


def text_matches(pattern: str, text: str | None) -> bool:
    """Exactly or, behind a final `*`, by prefix. A credential in the pattern matches its mask too."""
    spellings = stored_spellings(pattern.removesuffix("*"))
    return text is not None and (text.startswith(spellings) if pattern.endswith("*") else text in spellings)


def _range(text: str) -> tuple[float, float] | None:
    low, dots, high = text.partition("..")
    bounds = as_number(low) if low else -math.inf, as_number(high) if high else math.inf
    if not dots or text == ".." or bounds[0] is None or bounds[1] is None:
        return None
    return bounds[0], bounds[1]
