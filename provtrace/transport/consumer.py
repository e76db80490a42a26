"""Takes batches from the collectors' queue. A thread of its own keeps it connected and bound."""

import threading

import structlog

from provtrace.errors import BrokerUnavailable, ProvtraceError
from provtrace.settings import Settings
from provtrace.transport.batch import Batch
from provtrace.transport.deliveries import Deliveries
from provtrace.transport.inbox import Inbox
from provtrace.transport.queue import Queue, open_queue

log = structlog.get_logger(__name__)

_TEND_SECONDS = 1


class Consumer:
    def __init__(self, settings: Settings) -> None:
        self.exchanges = set(settings.collected_scenarios)
        """Replace it at any time."""
        self.listening = False
        """Whether it is connected, and bound to every one of the exchanges."""
        self.waiting = 0
        """How many messages the queue held when last asked."""
        self.connections = 0
        self._settings = settings
        self._inbox = Inbox(settings)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="broker", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(timeout=3)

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
                    reported = None
                    self._consume(queue)
            except BrokerUnavailable as error:
                if str(error) != reported:
                    log.warning("broker unavailable, retrying", cause=(reported := str(error)))
            self.listening = False
            self._inbox = Inbox(self._settings)  # the broker delivers again what was left in the old one
            self._closing.wait(_TEND_SECONDS)

    def _consume(self, queue: Queue) -> None:
        self.connections += 1
        queue.declare()
        problems = self._bind(queue, {})
        with Deliveries(self._settings) as deliveries:
            self._inbox = deliveries.inbox
            while True:
                deliveries.check()
                self.waiting = queue.state().waiting
                self.listening = not any(problems.values())
                if self._closing.wait(_TEND_SECONDS):
                    return
                problems = self._bind(queue, problems)  # again, since a deleted exchange loses its bindings

    def _bind(self, queue: Queue, before: dict[str, str | None]) -> dict[str, str | None]:
        """What is wrong with each exchange, if anything. Only changes are logged."""
        problems: dict[str, str | None] = {}
        for exchange in sorted(self.exchanges):
            try:
                queue.bind(exchange)
                problems[exchange] = None
            except ProvtraceError as error:
                problems[exchange] = str(error)
            if (exchange, problems[exchange]) in before.items():
                continue
            if problems[exchange]:
                log.warning("not listening, retrying", scenario=exchange, cause=problems[exchange])
            else:
                log.info("listening", scenario=exchange, queue=queue.name)
        return problems
