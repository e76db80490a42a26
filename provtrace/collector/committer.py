"""Commits one source's batches in order, and retries each for as long as the store is unavailable."""

import threading
import time

import structlog

from provtrace import metrics
from provtrace.errors import StoreUnavailable
from provtrace.ingest.messages import Outcome, Prepared, commit
from provtrace.ingest.suspects import SUSPICIOUS, ingest_warily
from provtrace.settings import Settings
from provtrace.store import Store
from provtrace.transport.batch import Batch

log = structlog.get_logger(__name__)

_MAX_PAUSE_SECONDS = 5


class Committer:
    def __init__(self, store: Store, settings: Settings, stop: threading.Event) -> None:
        self._store, self._settings, self._stop = store, settings, stop
        self.is_stuck = False
        """Whether it is retrying a batch that the store failed to commit."""

    def commit(self, batch: Batch, prepared: Prepared | None) -> None:
        """Commit and acknowledge a batch, retrying until that works or the collector stops.

        `prepared` is None for a batch that may have crashed a collector before. Even parsing it could do so
        again, so it goes through `ingest_warily`.
        """
        pause = 0.1
        while True:
            started = time.monotonic()
            try:
                rejected, retracted = self._attempt(batch, prepared)
                break
            except (StoreUnavailable, MemoryError) as error:
                self.is_stuck, prepared = True, None if isinstance(error, SUSPICIOUS) else prepared
                metrics.RETRIES.inc()
                log.warning(
                    "store unavailable, retrying",
                    cause=str(error) or "out of memory",
                    held=len(batch.messages),
                )
            if self._stop.wait(pause := min(2 * pause, _MAX_PAUSE_SECONDS)):
                return
        self.is_stuck = False
        batch.acknowledge()
        for message in rejected:
            log.warning("rejected", uid=message.uid, routing_key=message.routing_key, reason=message.reason)
        if retracted:
            log.warning("kept out, since they were retracted", messages=retracted)
        stored, seconds = len(batch.messages) - len(rejected) - retracted, time.monotonic() - started
        metrics.count_batch(stored, len(rejected), seconds)
        log.info("committed", stored=stored, rejected=len(rejected), seconds=round(seconds, 3))

    def _attempt(self, batch: Batch, prepared: Prepared | None) -> Outcome:
        if prepared:
            return commit(self._store, batch.messages, prepared, self._settings)
        return ingest_warily(self._store, batch.messages, self._settings)
