"""Commits the provenance that arrives by HTTP, on threads of its own, so that slow questions cannot delay it."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import anyio
import structlog

from provtrace import metrics
from provtrace.errors import StoreUnavailable, TransactionFailed, Unstorable
from provtrace.ingest.messages import ingest
from provtrace.ingest.suspects import ingest_past_culprits, is_large
from provtrace.readers import LeftOut
from provtrace.schema.items import Facts, Item, weight
from provtrace.schema.rejection import rejection
from provtrace.settings import Settings
from provtrace.store import Store
from provtrace.transport.batch import batched
from provtrace.transport.intake_report import IntakeReport, Rejection

log = structlog.get_logger(__name__)

_THREADS = 16

ReadLines = Callable[[Iterable[tuple[str, bytes]], Settings], Iterable[Item | LeftOut]]
"""The `read` of a format that has a record a line."""


class _Entry(NamedTuple):
    """An item, and the line that it came from. One line may give several."""

    line: int
    item: Item


class Intake:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._threads = anyio.CapacityLimiter(_THREADS)
        self._one_large_message = threading.Lock()  # each may take hundreds of megabytes
        self._refused: Sequence[_Entry] | None = None

    async def take(self, lines: Sequence[bytes], read: ReadLines, settings: Settings) -> IntakeReport:
        """Read and commit each line that is not blank, and say which were rejected.

        After a `StoreUnavailable`, some may be stored. Taking them again is harmless.
        """
        return await anyio.to_thread.run_sync(self._take, lines, read, settings, limiter=self._threads)

    def check(self) -> None:
        """Try the batch that the store last refused, if any, and raise `StoreUnavailable` if it still does.

        A load balancer sends nothing to a server that is not ready, so no request would show that it has recovered.
        """
        if refused := self._refused:
            self._commit(refused)

    def _take(self, lines: Sequence[bytes], read: ReadLines, settings: Settings) -> IntakeReport:
        numbered = {number: line for number, line in enumerate(lines, 1) if line.strip()}
        entries = (
            _Entry(n, item)
            for n, line in numbered.items()
            for item in read([("HTTP", line)], settings)
            if not isinstance(item, LeftOut)
        )
        batches = batched(entries, settings.batch_size, lambda entry: weight(entry.item))
        rejections = {each.line: each for batch in batches for each in self._commit(batch)}
        return IntakeReport(
            len(numbered) - len(rejections), [rejections[line] for line in sorted(rejections)]
        )

    def _commit(self, batch: Sequence[_Entry]) -> list[Rejection]:
        started = time.monotonic()
        try:
            rejections = [*self._commit_messages(batch), *self._commit_facts(batch)]
        except StoreUnavailable as error:
            metrics.RETRIES.inc()
            self._refused = (
                None if isinstance(error, TransactionFailed) else batch
            )  # the batch may be to blame
            raise
        self._refused = None
        for each in rejections:
            log.warning("rejected", uid=each.uid, reason=each.reason)
        metrics.count_batch(len(batch) - len(rejections), len(rejections), time.monotonic() - started)
        return rejections

    def _commit_messages(self, batch: Sequence[_Entry]) -> Iterator[Rejection]:
        entries = [(line, item) for line, item in batch if not isinstance(item, Facts)]
        messages = [message for _, message in entries]
        with self._one_large_message if any(map(is_large, messages)) else nullcontext():
            outcome = ingest_past_culprits(self._store, messages, self._settings)
        if outcome.retracted:
            log.warning("kept out, since they were retracted", messages=outcome.retracted)
        rejected = {each.uid: each for each in outcome.rejected}
        for line, message in entries if rejected else ():
            if kept := rejected.get(rejection(message, "", self._settings).uid):
                yield Rejection(line, kept.reason, kept.uid)

    def _commit_facts(self, batch: Sequence[_Entry]) -> Iterator[Rejection]:
        """Facts have no message to keep in the rejected list, so only their sender learns of a refusal."""
        entries = [entry for entry in batch if isinstance(entry.item, Facts)]
        try:
            ingest(self._store, [entry.item for entry in entries], self._settings)
        except Unstorable as error:
            if len(entries) == 1:
                yield Rejection(entries[0].line, str(error), None)
            else:
                yield from (each for entry in entries for each in self._commit_facts([entry]))
