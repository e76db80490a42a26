"""The collecting loop."""

import threading
import time

import structlog

from provtrace.collector.scenarios import ScenarioWatch
from provtrace.errors import StoreUnavailable
from provtrace.ingest.messages import ingest
from provtrace.settings import Settings
from provtrace.store import Store
from provtrace.transport.batch import Batch
from provtrace.transport.consumer import Consumer
from provtrace.transport.spool import Spool

log = structlog.get_logger(__name__)

_MAX_PAUSE_SECONDS = 5


class Collector:
    """Collects from the broker or, if none is set, from the spool."""

    def __init__(self, store: Store, settings: Settings, stop: threading.Event) -> None:
        self._store, self._settings, self._stop = store, settings, stop
        self._consumer = Consumer(settings) if settings.broker else None

    @property
    def listening(self) -> bool:
        return not self._stop.is_set() and (self._consumer is None or self._consumer.listening)

    def run(self) -> None:
        """Until `stop` is set. What is not committed by then stays with its source."""
        if self._consumer is None:
            spool = Spool(self._settings.spool_folder)
            while not self._stop.wait(self._settings.batch_seconds):
                self._drain(spool)
            return
        watch = ScenarioWatch(self._store, self._settings)
        self._consumer.start()
        try:
            while not self._stop.is_set():
                self._consumer.exchanges = watch.current()
                self._drain(self._consumer)
        finally:
            self._consumer.close()

    def _drain(self, source: Spool | Consumer) -> None:
        for batch in source.batches(self._settings.batch_size):
            self._commit(batch)
            if self._stop.is_set():
                return

    def _commit(self, batch: Batch) -> None:
        """Holds the batch for as long as the store is away."""
        pause = 0.1
        while True:
            started = time.monotonic()
            try:
                rejected = ingest(self._store, batch.messages, self._settings)
                break
            except StoreUnavailable as error:
                log.warning("store unavailable, retrying", cause=str(error), held=len(batch.messages))
                if self._stop.wait(pause := min(2 * pause, _MAX_PAUSE_SECONDS)):
                    return
        batch.acknowledge()
        for message in rejected:
            log.warning("rejected", uid=message.uid, routing_key=message.routing_key, reason=message.reason)
        log.info(
            "committed",
            stored=len(batch.messages) - len(rejected),
            rejected=len(rejected),
            seconds=round(time.monotonic() - started, 3),
        )
