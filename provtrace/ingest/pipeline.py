"""Reads one batch on another core while the one before it commits."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from typing import Self

import msgspec

from provtrace.chunks import chunks
from provtrace.ingest.messages import Prepared, joined, prepare
from provtrace.schema.envelope import Envelope
from provtrace.schema.items import Item, weight
from provtrace.settings import Settings

_BYTES_WORTH_A_PROCESS = 2**15
_UNDER_WAY = 2
_SLICE = 128


class Pipeline:
    """Commits run one at a time, in order. Once one fails, no later one runs."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._committer = ThreadPoolExecutor(1, "commit")
        self._reader: ProcessPoolExecutor | None = None
        self._commits: deque[Future[None]] = deque()
        self._large_batches = 0
        self._reader_start: Future[int] = Future()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._reader:
            self._reader.shutdown(wait=False)  # it finishes what it has been given
        with self._committer:
            self.check(leaving=0)

    def submit(self, batch: Sequence[Item], commit: Callable[[Prepared], None]) -> None:
        prepared, before = self._prepare(batch), self._commits[-1] if self._commits else None

        def in_turn() -> None:
            if before:
                before.result()
            commit(prepared())

        self._commits.append(self._committer.submit(in_turn))
        self.check()

    def check(self, leaving: int = _UNDER_WAY) -> None:
        """Waits until few commits are left, and raises what a finished one raised."""
        while self._commits and (len(self._commits) > leaving or self._commits[0].done()):
            self._commits.popleft().result()

    def _prepare(self, batch: Sequence[Item]) -> Callable[[], Prepared]:
        """A run of large batches starts the process, and once it is up they are all that it gets."""
        only_messages = all(isinstance(item, Envelope) for item in batch)
        is_large = only_messages and sum(map(weight, batch)) >= _BYTES_WORTH_A_PROCESS
        self._large_batches = self._large_batches + 1 if is_large else 0
        if self._large_batches > 1 and self._reader is None:
            self._reader = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _serve_parent)
            self._reader_start = self._reader.submit(int)
        if is_large and self._reader and self._reader_start.done():
            with suppress(BrokenExecutor):
                packed = self._reader.submit(_prepare_packed, msgspec.msgpack.encode(batch), self._settings)
                return lambda: self._unpack(packed, batch)
        prepared = prepare(batch, self._settings)
        return lambda: prepared

    def _unpack(self, packed: Future[list[bytes]], batch: Sequence[Item]) -> Prepared:
        try:
            return joined(msgspec.msgpack.decode(part, type=Prepared) for part in packed.result())
        except BrokenExecutor:  # the process was killed, perhaps for its memory, and the work goes on here
            return prepare(batch, self._settings)


def tune_interpreter() -> None:
    gc.set_threshold(40_000)  # a batch makes many objects and no cycles, but rarer pauses would be long ones
    bytes(2**24)  # once glibc has freed a block this large, it reuses smaller ones and does not map them anew
    sys.setswitchinterval(0.0005)  # a thread back from the store should not wait 5 ms to send it more


def _prepare_packed(packed: bytes, settings: Settings) -> list[bytes]:
    """In slices so small that their objects stay in the processor's cache. MessagePack is quicker than a pickle."""
    batch = msgspec.msgpack.decode(packed, type=list[Envelope])
    return [msgspec.msgpack.encode(prepare(each, settings)) for each in chunks(batch, _SLICE)]


def _serve_parent() -> None:
    """The reader ends when its parent tells it to, or dies, and not by a signal meant for both."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    tune_interpreter()

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
