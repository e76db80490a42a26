"""Binds the queue to each new exchange as soon as RabbitMQ's event exchange announces it."""

import re
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from pika.adapters.thread_safe_connection import Channel
from pika.exceptions import AMQPError

from provtrace.transport.patterns import takes_provenance
from provtrace.transport.queue import BrokerRefuses, Queue, refusals

_EVENTS = "amq.rabbitmq.event"
_PREFETCH = 100


class Events:
    def __init__(self, queue: Queue, vhost: str, wanted: re.Pattern[str]) -> None:
        """Raises `BrokerRefuses` if the plugin is off, or its exchange may not be read."""
        self.wanted = wanted
        """The exchanges to bind. Another thread may replace this at any time."""
        self._queue = Queue(queue.connection, queue.name)  # with a channel for the events' thread
        self._vhost = vhost
        self._unbound: set[str] = set()
        self._made: SimpleQueue[str] = SimpleQueue()
        self._overtaken: SimpleQueue[str] = SimpleQueue()
        with refusals():
            channel, own = queue.connection.channel(), queue.events
            channel.exchange_declare(_EVENTS, passive=True)
            channel.queue_declare(own, exclusive=True)
            for key in ("exchange.created", "exchange.deleted", "binding.created"):
                channel.queue_bind(own, _EVENTS, key)
            channel.basic_qos(prefetch_count=_PREFETCH)
            channel.basic_consume(own, self._receive)

    def take_made(self) -> set[str]:
        """The wanted exchanges that were made since the last call."""
        return _drain(self._made)

    def take_overtaken(self) -> set[str]:
        """The new exchanges to which another queue was bound first, so that ours may have missed messages."""
        return _drain(self._overtaken)

    def _receive(self, channel: Channel, method: Any, properties: Any, _body: bytes) -> None:
        event = properties.headers or {}
        name = event.get("source_name") or event.get("name")
        with suppress(AMQPError, OSError):  # the next round of binding reports the error
            channel.basic_ack(method.delivery_tag)
            if event.get("vhost") == self._vhost and isinstance(name, str) and self.wanted.match(name):
                self._hear(method.routing_key, name, event)

    def _hear(self, kind: str, name: str, event: dict[str, Any]) -> None:
        if kind == "exchange.created":
            self._unbound.add(name)
            with suppress(BrokerRefuses):
                if event["type"] == "topic":
                    self._queue.bind(name)
            self._made.put(name)
        elif kind == "exchange.deleted" or event["destination_name"] == self._queue.name:
            self._unbound.discard(name)
        elif name in self._unbound and takes_provenance(event["routing_key"]):
            self._overtaken.put(name)


def _drain(names: SimpleQueue[str]) -> set[str]:
    return {names.get() for _ in range(names.qsize())}
