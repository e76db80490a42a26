"""Filters a list of nodes or of texts, and cuts a page out of it."""

from collections.abc import Sequence
from typing import NamedTuple

from provtrace.questions.answers import Node
from provtrace.questions.paged import Nodes
from provtrace.writers.spreadsheet import nodes_as_csv, rows_as_csv

Items = Sequence[Node] | Sequence[str]

ROWS = 50
_FILTERED_AT_ONCE = 5000


class Part(NamedTuple):
    rows: list[Node | str]
    start: int
    following: int | None
    """Where the next page starts, if the list goes on."""
    total: int | None
    """The length of the whole list, if that is known."""
    matching: int | None
    """How many the filter lets through, if the whole list has been looked at."""

    @property
    def previous(self) -> int:
        return max(0, self.start - ROWS)


def part_of(items: Items, filter: str, start: int) -> Part:
    total = items.total if isinstance(items, Nodes) else len(items)
    words, reach = filter.casefold().split(), _FILTERED_AT_ONCE if filter.strip() else ROWS
    window: Sequence[Node | str] = items[start : start + reach + 1]
    found = [(place, each) for place, each in enumerate(window[:reach], start) if _has(each, words)]
    is_end = len(window) <= reach
    following = found[ROWS][0] if found[ROWS:] else None if is_end else start + reach
    matching = len(found) if words and is_end and not start else None
    return Part([each for _, each in found[:ROWS]], start, following, total, matching)


def as_csv(items: Items, filter: str) -> bytes:
    chosen = [each for each in items if _has(each, filter.casefold().split())]
    if nodes := [each for each in chosen if not isinstance(each, str)]:
        return nodes_as_csv(nodes).encode()
    return rows_as_csv([each] for each in chosen).encode()


def _has(item: Node | str, words: list[str]) -> bool:
    if not words:
        return True
    if not isinstance(item, str):
        facts = (getattr(item, key, None) for key in ("title", "place", "name", "group", "status", "command"))
        item = " ".join([*filter(None, facts), *item.warnings()])
    return all(map(item.casefold().__contains__, words))
