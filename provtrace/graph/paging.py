"""Paging arguments and cursors."""

import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from provtrace.errors import UsageError
from provtrace.schema.identity import Uid
from provtrace.schema.terms import Span
from provtrace.store import Store

DEFAULT_PAGE = 100


class Page(NamedTuple):
    uids: list[Uid]
    cursor: Callable[[Uid], str]
    total: Callable[[], int]
    has_next: bool
    has_previous: bool


@dataclass(frozen=True)
class Window:
    first: int | None = None
    after: str | None = None

    def __post_init__(self) -> None:
        if self.first is not None and self.first < 0:
            raise UsageError("`first` cannot be negative.")

    @property
    def resumed_total(self) -> int | None:
        return int(self._cursor(r".+:(\d{1,18})")) if self.after else None

    def cut(self, answer: list[Uid]) -> Page:
        """A page of a sorted answer."""
        start = bisect_right(answer, self._cursor(r"(.+):\d+")) if self.after else 0
        end = len(answer) if self.first is None else start + self.first
        total = len(answer)
        return Page(answer[start:end], lambda uid: f"{uid}:{total}", lambda: total, end < total, start > 0)

    def find(self, store: Store, span: Span) -> Page:
        """A page of an index."""
        size = DEFAULT_PAGE if self.first is None else self.first
        hits = store.find(span, size + 1, int(self._cursor(r"(\d{1,18})")) if self.after else 0)
        cursors = {hit.uid: str(hit.position) for hit in hits[:size]}
        return Page(
            list(cursors), cursors.__getitem__, lambda: store.count(span), len(hits) > size, bool(self.after)
        )

    def _cursor(self, pattern: str) -> str:
        if match := re.fullmatch(pattern, self.after or ""):
            return match[1]
        raise UsageError("`after` is not a cursor of this list. Pass the previous page's `endCursor`.")
