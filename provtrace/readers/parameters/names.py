"""Names a file's values so that none is lost, although a name or a section may be given more than once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

Pairs = list[tuple[str, Any]]
Section = tuple[str, Pairs]
"""Its name, and what it holds. What lies outside any section is in one with an empty name."""


def gathered(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that is given several values holds them all, under `#1`, `#2` and so on."""
    given = defaultdict(list)
    for name, value in pairs:
        given[name].append(value)
    return {name: _all_of(values) for name, values in given.items()}


def _all_of(values: list[Any]) -> Any:
    if len(values) == 1 or (not isinstance(values[0], dict) and len(set(map(repr, values))) == 1):
        return values[0]
    return {f"#{number}": value for number, value in enumerate(values, 1)}


def nested(sections: list[Section]) -> dict[str, Any]:
    """Put each section's values under its name."""
    return gathered(
        pair for section, pairs in sections for pair in ([(section, gathered(pairs))] if section else pairs)
    )


def flat(sections: list[Section]) -> dict[str, Any]:
    """Leave out a section's name, except for a name that another section has too, or if the section repeats."""
    times = Counter(section for section, _ in sections)
    homes = Counter(name for _, pairs in sections for name in dict(pairs))
    named: Pairs = []
    for section, pairs in sections:
        if section and times[section] > 1:
            named.append((section, gathered(pairs)))
        else:
            named += ((f"{section}.{n}" if section and homes[n] > 1 else n, value) for n, value in pairs)
    return gathered(named)
