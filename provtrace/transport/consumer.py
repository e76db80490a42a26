"""Takes batches from the collectors' queue. A thread of its own keeps it connected and bound."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import structlog
from pika.adapters.thread_safe_connection import Channel
from pika.exceptions import AMQPError

from provtrace.errors import BrokerUnavailable, ProvtraceError
from provtrace.schema.envelope import Envelope
from provtrace.settings import Settings
from provtrace.transport.batch import Batch, batched
from provtrace.transport.queue import Queue, open_queue

log = structlog.get_logger(__name__)

_TEND_SECONDS = 1
_IDLE_SECONDS = 0.2

Delivery = tuple[Channel, int, Envelope]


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
        self._inbox: SimpleQueue[Delivery] = SimpleQueue()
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
        size = self._settings.batch_size
        deliveries = next(batched(self._arrivals(), size, lambda delivery: len(delivery[2].body)), None)
        if deliveries is None:
            return None
        last_tags = {channel: tag for channel, tag, _ in deliveries}
        return Batch([envelope for _, _, envelope in deliveries], partial(_acknowledge, last_tags))

    def _arrivals(self) -> Iterator[Delivery]:
        with suppress(Empty):
            yield self._inbox.get(timeout=_IDLE_SECONDS)
            deadline = time.monotonic() + self._settings.batch_seconds
            while True:
                yield self._inbox.get(timeout=max(0, deadline - time.monotonic()))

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
            self._inbox = SimpleQueue()  # the broker delivers these again
            self._closing.wait(_TEND_SECONDS)

    def _consume(self, queue: Queue) -> None:
        self.connections += 1
        queue.declare()
        problems = self._bind(queue, {})
        cancelled = threading.Event()
        channel = queue.connection.channel()
        channel.add_on_cancel_callback(lambda _: cancelled.set())
        channel.basic_qos(prefetch_count=4 * self._settings.batch_size)  # one at each stage of the pipeline
        channel.basic_consume(queue.name, self._receive)
        while channel.is_open and not cancelled.is_set():
            self.waiting = queue.state().waiting
            self.listening = not any(problems.values())
            if self._closing.wait(_TEND_SECONDS):
                return
            problems = self._bind(queue, problems)  # again, since a deleted exchange loses its bindings
        raise BrokerUnavailable("The broker ended the subscription.")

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

    def _receive(self, channel: Channel, method: Any, _properties: object, body: bytes) -> None:
        envelope = Envelope(_text(method.exchange), _text(method.routing_key), body)
        self._inbox.put((channel, method.delivery_tag, envelope))


def _acknowledge(last_tags: dict[Channel, int]) -> None:
    for channel, tag in last_tags.items():
        with suppress(AMQPError, OSError):  # the channel is gone: they come again, and the merge absorbs them
            channel.basic_ack(tag, multiple=True)


def _text(name: str | bytes) -> str:
    """pika hands over as bytes a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")
