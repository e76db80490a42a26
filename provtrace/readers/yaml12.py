"""Reads YAML by the rules of version 1.2, in which `12:30:00`, `NO` and `on` are text. PyYAML's own are 1.1."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from provtrace.schema.values import names_a_version

Pairs = list[tuple[str, Any]]

_MAX_DEPTH = 100
_MAX_ALIASED_CHARACTERS = 10_000_000
_STANDARD_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
# `0123` stays text, since programs disagree on whether it is octal.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,299}|[1-9][0-9]{0,2}(_[0-9]{3}){1,99})|0o[0-7]+|0x[0-9a-fA-F]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")


def load(text: bytes | str, only_text: bool = False) -> Any:
    """Read one document as plain values, with keys as written. Raises `yaml.YAMLError` or `ValueError`.

    With `only_text`, no value becomes a number, a truth value or None.
    """
    first, *others = load_all(text, _without_repeats, only_text) or [None]
    if others:
        raise ValueError("it holds several YAML documents, where one is expected")
    return first


def load_all(
    text: bytes | str, mapping: Callable[[Pairs], dict[str, Any]], only_text: bool = False
) -> list[Any]:
    """Read every document. `mapping` makes a dict from each mapping's pairs, in which a key may repeat."""
    events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    builder = _Builder(events, mapping, only_text)
    return [builder.value(event) for event in events if isinstance(event, yaml.NodeEvent)]


def _without_repeats(pairs: Pairs) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is given twice")
    return mapping


class _Builder:
    """Builds values from the parser's events. libyaml's own composer overflows the stack on deep nesting."""

    def __init__(
        self, events: Iterator[Any], mapping: Callable[[Pairs], dict[str, Any]], only_text: bool
    ) -> None:
        self._events = events
        self._mapping, self._only_text = mapping, only_text
        self._anchors: dict[str, tuple[Any, int]] = {}
        """Each one's value, and its length with all aliases written out."""
        self._aliased = 0

    def value(self, event: Any, key: str = "", depth: int = 0) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > _MAX_DEPTH:
            raise _fault(event, f"it is nested more than {_MAX_DEPTH} levels deep")
        aliased_before, last = self._aliased, event
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if self._only_text else _scalar(event, key)
        else:
            pairs: Pairs = []
            is_list = isinstance(event, yaml.SequenceStartEvent)
            while isinstance(last := next(self._events), yaml.NodeEvent):
                name, item = (key, last) if is_list else (self._key(last, depth), next(self._events))
                pairs.append((name, self.value(item, name, depth + 1)))
            value = [item for _, item in pairs] if is_list else self._merged(pairs)
        if event.anchor:
            length = last.end_mark.index - event.start_mark.index
            self._anchors[event.anchor] = value, length + self._aliased - aliased_before
        return value

    def _key(self, event: yaml.NodeEvent, depth: int) -> str:
        value = self.value(event, depth=depth + 1)
        return event.value if isinstance(event, yaml.ScalarEvent) else str(value)

    def _alias(self, event: yaml.AliasEvent) -> Any:
        if event.anchor not in self._anchors:
            raise _fault(event, f"*{event.anchor} refers to nothing that ends before it")
        value, length = self._anchors[event.anchor]
        self._aliased += length
        if self._aliased > _MAX_ALIASED_CHARACTERS:
            raise _fault(event, f"its aliases stand for more than {_MAX_ALIASED_CHARACTERS:,} characters")
        return value

    def _merged(self, pairs: Pairs) -> dict[str, Any]:
        """Make a mapping, which inherits from those under `<<`. An earlier one of them wins."""
        inherited: dict[str, Any] = {}
        own: Pairs = []
        for key, value in pairs:
            parents = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(parent, dict) for parent in parents):
                for parent in parents:
                    inherited = parent | inherited
            else:
                own.append((key, value))
        return inherited | self._mapping(own)


def _scalar(event: yaml.ScalarEvent, key: str) -> Any:
    text, tag = event.value, event.tag or ""
    if tag.startswith("!"):  # a program's own, such as `!include`
        return text if tag == "!" else f"{tag} {text}"
    if tag.removeprefix(_STANDARD_TAG) not in ("int", "float", "bool", "null") and (tag or event.style):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    is_float = _FLOAT.fullmatch(text) and math.isfinite(float(text))  # `1234e567` is a commit
    return float(text) if is_float and not names_a_version(key) else text


def _fault(event: Any, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
