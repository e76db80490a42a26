"""The collecting loop."""

import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import takewhile

import structlog

from provtrace.collector import metrics
from provtrace.collector.scenarios import ScenarioWatch
from provtrace.errors import StoreUnavailable
from provtrace.ingest.messages import Prepared, commit, prepare
from provtrace.ingest.pipeline import Pipeline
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

    def parts(self) -> list[Callable[[], None]]:
        """Each runs in a thread of its own until `stop` is set, so that none can hold up another."""
        settings, stop = self._settings, self._stop
        parts: list[Callable[[], None]] = [self._collect]
        if settings.syslog_port is not None:
            from provtrace.collector.syslog_listener import SyslogListener

            parts.append(partial(self._commit_each, SyslogListener(settings).batches(stop)))
        for registry in settings.registries:
            from provtrace.collector.registries import consult

            parts.append(partial(consult, registry, self._store, settings, stop))
        if settings.metrics_port is not None:
            metrics.serve(settings.host, settings.metrics_port)
        return parts

    def _collect(self) -> None:
        """What is not committed when it stops stays with its source."""
        if self._consumer:
            self._collect_from(self._consumer)
            return
        spool = Spool.of(self._settings)
        while not self._stop.wait(self._settings.batch_seconds):
            self._commit_each(
                takewhile(lambda _: not self._stop.is_set(), spool.batches(self._settings.batch_size))
            )

    def _commit_each(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self._commit(batch, prepare(batch.messages, self._settings))

    def _collect_from(self, consumer: Consumer) -> None:
        def commit_unless_stopped(batch: Batch, prepared: Prepared) -> None:
            # An acknowledgement covers all before it, so none may follow a batch that was given up.
            if not self._stop.is_set():
                self._commit(batch, prepared)

        watch = ScenarioWatch(self._store, self._settings)
        metrics.watch(consumer)
        with consumer, Pipeline(self._settings) as pipeline:
            try:
                while not self._stop.is_set():
                    consumer.exchanges = watch.current()
                    if batch := consumer.take():
                        pipeline.submit(batch.messages, partial(commit_unless_stopped, batch))
                    pipeline.check()
            finally:
                self._stop.set()

    def _commit(self, batch: Batch, prepared: Prepared) -> None:
        """Holds the batch for as long as the store is away."""
        pause = 0.1
        while True:
            started = time.monotonic()
            try:
                rejected = commit(self._store, batch.messages, prepared, self._settings)
                break
            except StoreUnavailable as error:
                metrics.RETRIES.inc()
                log.warning("store unavailable, retrying", cause=str(error), held=len(batch.messages))
                if self._stop.wait(pause := min(2 * pause, _MAX_PAUSE_SECONDS)):
                    return
        batch.acknowledge()
        for message in rejected:
            log.warning("rejected", uid=message.uid, routing_key=message.routing_key, reason=message.reason)
        stored, seconds = len(batch.messages) - len(rejected), time.monotonic() - started
        metrics.count_batch(stored, len(rejected), seconds)
        log.info("committed", stored=stored, rejected=len(rejected), seconds=round(seconds, 3))
