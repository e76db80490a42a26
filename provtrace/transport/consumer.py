"""Takes batches from the collectors' queue. A thread of its own keeps it connected and bound."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import structlog

from provtrace.errors import BrokerUnavailable
from provtrace.schema.nodes import Coverage
from provtrace.schema.times import iso
from provtrace.settings import Settings
from provtrace.transport.batch import Batch
from provtrace.transport.bindings import Bindings
from provtrace.transport.deliveries import Deliveries
from provtrace.transport.inbox import Inbox
from provtrace.transport.queue import Queue, open_queue

log = structlog.get_logger(__name__)

_TEND_SECONDS = 1
_REST_PER_WORK = 5  # so that a broker with very many exchanges is not surveyed without a pause


class Orders(NamedTuple):
    """What the consumer is told to collect."""

    scenarios: frozenset[str]
    recorded: Coverage | None
    """The queue's coverage, as the store has it. None until the store has answered."""


class Consumer:
    def __init__(self, settings: Settings, report: Callable[[Orders, Coverage], None]) -> None:
        """After each round of binding, `report` is called with the orders and the resulting coverage."""
        self.orders = Orders(frozenset(settings.collected_scenarios), None)
        """Another thread may replace this at any time."""
        self.coverage = Coverage.blank(settings.queue)
        self.is_connected = False
        self.waiting = 0
        """How many messages the queue held when last asked."""
        self.connections = 0
        self._settings, self._report = settings, report
        self._inbox = Inbox(settings)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="broker", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(timeout=3)

    def is_in_state(self, *states: str) -> bool:
        """Whether it is connected, and every scenario that it should collect is in one of these states."""
        standings = (self.coverage.standings.get(name) for name in self.orders.scenarios)
        return self.is_connected and all(each.state in states for each in standings if each)

    def take(self) -> Batch | None:
        """The next batch, once it is full or its first message has waited long enough. None when idle."""
        if not self._thread.is_alive():
            raise RuntimeError("the broker thread has died")
        return self._inbox.take()

    def _stay_connected(self) -> None:
        reported = None
        while not self._closing.is_set():
            try:
                with open_queue(self._settings) as queue:
                    self._consume(queue)
            except BrokerUnavailable as error:
                if self.is_connected or str(error) != reported:
                    log.warning("broker unavailable, retrying", cause=(reported := str(error)))
            self.is_connected = False
            self._inbox = Inbox(self._settings)  # the broker delivers again what was left in the old one
            self._closing.wait(_TEND_SECONDS)

    def _consume(self, queue: Queue) -> None:
        self.connections += 1
        with (
            Bindings(queue, self._settings, self.coverage) as bindings,
            Deliveries(self._settings) as deliveries,
        ):
            self._inbox = deliveries.inbox
            while True:
                deliveries.check()
                began, orders = time.monotonic(), self.orders
                # Every round, since an exchange that is deleted and made again has lost its bindings.
                coverage = bindings.tend(*orders)
                self._report(orders, coverage)
                self.waiting = queue.state().waiting
                self._log_changes(coverage)
                self.coverage, self.is_connected = coverage, True
                if self._closing.wait(max(_TEND_SECONDS, _REST_PER_WORK * (time.monotonic() - began))):
                    return

    def _log_changes(self, coverage: Coverage) -> None:
        before = self.coverage.standings if self.is_connected else {}
        for name, standing in sorted(coverage.standings.items() - before.items(), key=lambda item: item[0]):
            if standing.state != "listening":
                log.warning(
                    "not listening, retrying", scenario=name, exchange=standing.state, cause=standing.cause
                )
            elif standing.cause:
                log.warning("listening", scenario=name, queue=self._settings.queue, gap=standing.cause)
            else:
                log.info("listening", scenario=name, queue=self._settings.queue)
        for name, until in coverage.missed.items() - self.coverage.missed.items():
            log.warning("messages may have been missed", scenario=name, until=iso(until))
