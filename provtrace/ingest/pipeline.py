"""Parses one batch on another core while the one before it commits."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from provtrace.ingest.messages import Prepared, prepare
from provtrace.ingest.reader import Reader
from provtrace.schema.envelope import Envelope
from provtrace.schema.items import Item, weight
from provtrace.settings import Settings

_WEIGHT_WORTH_A_PROCESS = 2**13
_UNDER_WAY = 2


class Pipeline:
    """Runs commits one at a time, in order. Once one fails, no later one runs."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._committer = ThreadPoolExecutor(1, "commit")
        self._courier = ThreadPoolExecutor(1, "read")
        self._reader: Reader | None = None
        self._commits: deque[Future[None]] = deque()
        self._large_batches = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._courier, self._committer:
            try:
                self.check(leaving=0)
            finally:
                if self._reader:
                    self._reader.kill()

    def submit(self, batch: Sequence[Item], commit: Callable[[Prepared], None]) -> None:
        prepared, before = self._prepare(batch), self._commits[-1] if self._commits else None

        def in_turn() -> None:
            if before:
                before.result()
            commit(prepared())

        self._commits.append(self._committer.submit(in_turn))
        self.check()

    def check(self, leaving: int = _UNDER_WAY) -> None:
        """Wait until at most `leaving` commits are unfinished, and raise the error of any that failed."""
        while self._commits and (len(self._commits) > leaving or self._commits[0].done()):
            self._commits.popleft().result()

    def _prepare(self, batch: Sequence[Item]) -> Callable[[], Prepared]:
        """Start preparing a batch, and return a function that gives the result.

        Large batches go to the second process, which is started, or replaced if it died, after two of them in a
        row.
        """
        only_messages = all(isinstance(item, Envelope) for item in batch)
        is_large = only_messages and sum(map(weight, batch)) >= _WEIGHT_WORTH_A_PROCESS
        self._large_batches = self._large_batches + 1 if is_large else 0
        if self._large_batches > 1 and not (self._reader and self._reader.is_alive):
            with suppress(OSError):  # the process limit may be reached
                self._reader = Reader(self._settings)
        if is_large and self._reader and self._reader.is_up():
            answer = self._courier.submit(self._reader.prepare, batch)
            return lambda: answer.result() or prepare(batch, self._settings)
        prepared = prepare(batch, self._settings)
        return lambda: prepared
