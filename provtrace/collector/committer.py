"""Commits batches through outages, and sets aside a message that keeps killing the attempt.

A collector that dies cannot say why. So after a failure each attempt is noted in the store before it is
made, and the messages of an attempt that was never finished are tried again in smaller company.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from typing import TypeVar

import msgspec
import structlog

from provtrace import metrics
from provtrace.chunks import chunks
from provtrace.errors import StoreUnavailable, TransactionFailed
from provtrace.ingest.messages import Prepared, commit, ingest, set_aside
from provtrace.ingest.notes import read_note, revise_note
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Rejected, Suspects
from provtrace.settings import Settings
from provtrace.store import Store
from provtrace.transport.batch import Batch

log = structlog.get_logger(__name__)

T = TypeVar("T")
Message = Envelope | Unreadable

NO_SUSPECTS = Suspects(Kind.SUSPECTS.uid())
_COMPANY = (2**20, 32, 1)
"""How many messages are tried together after no, one and two unfinished attempts. There is no further one."""
_MAX_PAUSE_SECONDS = 5
_DIED = "The collector died each time, perhaps for lack of memory."


class _Stopped(Exception):
    """The batch stays with its source."""


class Committer:
    """For one source, whose batches it takes one at a time."""

    def __init__(self, store: Store, settings: Settings, stop: threading.Event) -> None:
        self._store, self._settings, self._stop = store, settings, stop
        self._failure: str | None = None
        self._pause = 0.1

    @property
    def is_stuck(self) -> bool:
        return self._failure is not None

    def commit(self, batch: Batch, prepared: Prepared | None) -> None:
        """Holds the batch for as long as the store is away. A repeat comes unprepared, since that may kill."""
        started, store, rejected = time.monotonic(), self._store, None
        try:
            if prepared:
                rejected = self._attempt(partial(commit, store, batch.messages, prepared, self._settings))
            if rejected is None:
                rejected = self._commit_warily(batch.messages)
        except _Stopped:
            return
        self._failure, self._pause = None, 0.1
        batch.acknowledge()
        for message in rejected:
            log.warning("rejected", uid=message.uid, routing_key=message.routing_key, reason=message.reason)
        stored, seconds = len(batch.messages) - len(rejected), time.monotonic() - started
        metrics.count_batch(stored, len(rejected), seconds)
        log.info("committed", stored=stored, rejected=len(rejected), seconds=round(seconds, 3))

    def _commit_warily(self, messages: list[Message]) -> list[Rejected]:
        rejected, left, causes = [], messages, dict[Message, str | None]()
        while left:
            attempts = self._patiently(partial(read_note, self._store, NO_SUSPECTS)).attempts
            groups, left = _grouped(left, attempts), []
            for count, group in groups:
                if self._stop.is_set():
                    raise _Stopped
                if count >= len(_COMPANY):
                    rejected += [self._set_aside(message, causes.get(message) or _DIED) for message in group]
                    continue
                self._note(group, count + 1)
                if (outcome := self._attempt(partial(ingest, self._store, group, self._settings))) is None:
                    left += group
                    causes |= dict.fromkeys(group, self._failure)
                else:
                    rejected += outcome
                    self._note(group, 0)
        self._note(messages, 0)  # only now, or a second culprit would bring back the first
        return rejected

    def _set_aside(self, message: Message, cause: str) -> Rejected:
        reason = (
            f"storing it failed {len(_COMPANY)} times in a row. {cause} "
            "Split the message, or mend that and run: provtrace rejected retry"
        )
        return self._patiently(partial(set_aside, self._store, message, reason, self._settings))

    def _note(self, messages: Iterable[Message], count: int) -> None:
        digests = dict.fromkeys(map(_digest, messages), count)

        def edit(suspects: Suspects) -> Suspects:
            return Suspects(suspects.uid, {key: n for key, n in (suspects.attempts | digests).items() if n})

        self._patiently(partial(revise_note, self._store, NO_SUSPECTS, edit))

    def _attempt(self, work: Callable[[], T]) -> T | None:
        """None if it failed in a way that its messages may be to blame for."""
        with suppress(TransactionFailed, MemoryError):
            return self._patiently(work, giving_up_on=(TransactionFailed, MemoryError))
        return None

    def _patiently(self, work: Callable[[], T], giving_up_on: tuple[type[Exception], ...] = ()) -> T:
        while True:
            try:
                return work()
            except (StoreUnavailable, MemoryError) as error:
                self._failure = str(error) or "The collector ran out of memory."
                metrics.RETRIES.inc()
                log.warning("store unavailable, retrying", cause=self._failure)
                self._pause = min(2 * self._pause, _MAX_PAUSE_SECONDS)
                if self._stop.wait(self._pause):
                    raise _Stopped from error
                if isinstance(error, giving_up_on):
                    raise


def _grouped(messages: list[Message], attempts: dict[str, int]) -> Iterator[tuple[int, list[Message]]]:
    """The least suspect first, each group behind its count of unfinished attempts."""
    alike = defaultdict(list)
    for message in messages:
        alike[attempts.get(_digest(message), 0)].append(message)
    for count in sorted(alike):
        for group in chunks(alike[count], _COMPANY[min(count, len(_COMPANY) - 1)]):
            yield count, group


def _digest(message: Message) -> str:
    return blake2b(msgspec.msgpack.encode(message), digest_size=8).hexdigest()
