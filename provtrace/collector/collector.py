"""Runs the loops that take messages from each source and commit them."""

import threading
from collections.abc import Callable, Iterable
from functools import partial
from itertools import takewhile

import structlog

from provtrace import metrics
from provtrace.collector.committer import Committer
from provtrace.collector.scenarios import ScenarioWatch
from provtrace.ingest.messages import Prepared, prepare
from provtrace.ingest.pipeline import Pipeline
from provtrace.settings import Settings
from provtrace.store import Store
from provtrace.transport.batch import Batch
from provtrace.transport.consumer import Consumer
from provtrace.transport.spool import Spool

log = structlog.get_logger(__name__)

_FIRST_LOOK_SECONDS = 2


class Collector:
    """Collects from the broker or, if none is set, from the spool."""

    def __init__(self, store: Store, settings: Settings, stop: threading.Event) -> None:
        self._store, self._settings, self._stop = store, settings, stop
        self._committer, self._syslog_committer = (Committer(store, settings, stop) for _ in range(2))
        self._watch = ScenarioWatch(store, settings)
        self._consumer = Consumer(settings, self._watch.report) if settings.broker else None

    @property
    def is_stuck(self) -> bool:
        """Whether it is retrying a batch that the store failed to commit."""
        return self._committer.is_stuck or self._syslog_committer.is_stuck

    @property
    def is_collecting(self) -> bool:
        """Whether it is connected and committing. A missing exchange is no fault, since scenarios come and go."""
        is_bound = self._consumer is None or self._consumer.is_in_state("listening", "missing", "deleted")
        return is_bound and not (self._stop.is_set() or self.is_stuck)

    def parts(self) -> list[Callable[[], None]]:
        """Return the loops to run until `stop` is set. Each gets a thread, so that none can hold up another."""
        settings, stop = self._settings, self._stop
        parts: list[Callable[[], None]] = [self._collect_spool]
        if consumer := self._consumer:
            parts = [partial(self._watch.run, consumer, stop), partial(self._collect_from, consumer)]
        if settings.syslog_port is not None:
            from provtrace.collector.syslog_listener import SyslogListener

            parts.append(
                partial(self._commit_each, self._syslog_committer, SyslogListener(settings).batches(stop))
            )
        for registry in settings.registries:
            from provtrace.collector.registries import consult

            parts.append(partial(consult, registry, self._store, settings, stop))
        if settings.metrics_port is not None:
            metrics.serve(settings.host, settings.metrics_port)
        return parts

    def _collect_spool(self) -> None:
        """Poll the spool. What is not committed when the collector stops stays there."""
        spool, is_first_pass = Spool.of(self._settings), True
        waiting = spool.waiting()
        for sentence in spool.describe(set(waiting) - set(spool.for_store(waiting))):
            log.warning("left in the spool", remark=sentence)
        while not self._stop.wait(self._settings.batch_seconds):
            batches = takewhile(lambda _: not self._stop.is_set(), spool.batches(self._settings.batch_size))
            self._commit_each(self._committer, (batch._replace(is_repeat=is_first_pass) for batch in batches))
            is_first_pass = False

    def _commit_each(self, committer: Committer, batches: Iterable[Batch]) -> None:
        for batch in batches:
            committer.commit(batch, None if batch.is_repeat else prepare(batch.messages, self._settings))

    def _collect_from(self, consumer: Consumer) -> None:
        def commit_unless_stopped(batch: Batch, prepared: Prepared | None) -> None:
            # An acknowledgement covers all before it, so none may follow a batch that was given up.
            if not self._stop.is_set():
                self._committer.commit(batch, prepared)

        metrics.watch(
            queued=lambda: consumer.waiting,
            listening=lambda: consumer.is_in_state("listening"),
            connections=lambda: consumer.connections,
        )
        self._watch.has_looked.wait(_FIRST_LOOK_SECONDS)
        with consumer, Pipeline(self._settings) as pipeline:
            try:
                while not self._stop.is_set():
                    if (batch := consumer.take()) and batch.is_repeat:
                        pipeline.check(leaving=0)  # run it alone, so that a crash can be blamed on it
                        commit_unless_stopped(batch, None)
                    elif batch:
                        pipeline.submit(batch.messages, partial(commit_unless_stopped, batch))
                    pipeline.check()
            finally:
                self._stop.set()
