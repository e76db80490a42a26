"""Pages of long answers, and their cursors."""

import re
import threading
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache

from provtrace.errors import UsageError
from provtrace.schema.identity import Uid
from provtrace.schema.terms import Span
from provtrace.store import Hit, View

_REMEMBERED_UIDS = 1_000_000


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

    def find(self, store: View, span: Span) -> Page:
        """A page of an index."""
        size = self.first or 0
        after = Hit(0, int(self._cursor(r"(\d{1,18})")), "") if self.after else None
        hits = store.find(span, size + 1, after)
        cursors = {hit.uid: str(hit.position) for hit in hits[:size]}
        return Page(
            list(cursors), cursors.__getitem__, lambda: store.count(span), len(hits) > size, bool(self.after)
        )

    def _cursor(self, pattern: str) -> str:
        if match := re.fullmatch(pattern, self.after or ""):
            return match[1]
        raise UsageError("`after` is not a cursor of this list. Pass the previous page's `endCursor`.")


class LongAnswers:
    """Answers that someone is paging through, so that each later page need not walk the graph again."""

    def __init__(self) -> None:
        self._answers: LRUCache[object, list[Uid]] = LRUCache(_REMEMBERED_UIDS, getsizeof=len)
        self._lock = threading.Lock()

    def get(self, key: object) -> list[Uid] | None:
        with self._lock:
            return self._answers.get(key)

    def keep(self, key: object, uids: list[Uid]) -> None:
        if len(uids) <= _REMEMBERED_UIDS:
            with self._lock:
                self._answers[key] = uids
