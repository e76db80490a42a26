"""Receives the queue's messages, on a connection and a thread of its own.

RabbitMQ's prefetch limits the number of messages, and not their size. To bound memory, the thread that reads
the socket also fills the inbox, and so stops reading while that is full.
"""

import struct
import threading
from contextlib import closing, suppress
from typing import Any, Self

import pika
from pika.channel import Channel
from pika.connection import Connection
from pika.data import decode_value
from pika.exceptions import AMQPError, InvalidFrameError

from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.settings import Settings
from provtrace.transport.inbox import Inbox
from provtrace.transport.queue import connection_parameters, dead_letters_of

_PREFETCHED_BATCHES = 4  # one at each stage of the pipeline


class _Properties(pika.BasicProperties):
    """Message properties that tolerate headers which pika cannot decode. Only `x-death` is needed here."""

    def decode(self, encoded: bytes, offset: int = 0) -> pika.BasicProperties:
        try:
            return super().decode(encoded, offset)
        except InvalidFrameError:
            _, found, deaths = encoded.rpartition(b"\x07x-death")
            with suppress(InvalidFrameError, AMQPError, IndexError, struct.error):
                self.headers = {"x-death": decode_value(deaths, 0)[0]} if found else None
            return self


pika.spec.props[pika.BasicProperties.INDEX] = _Properties


class Deliveries:
    _channel: Channel

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.inbox = Inbox(settings, self._acknowledge)
        self._answered = threading.Event()
        self._fault: BaseException | None = None
        self._connection = pika.SelectConnection(
            connection_parameters(settings.require_broker()), self._on_open, self._on_closed, self._on_closed
        )
        self._thread = threading.Thread(target=self._run, name="deliveries", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.inbox.close()
        self._connection.ioloop.add_callback_threadsafe(self._close)  # after any acknowledgement
        self._thread.join(timeout=2)

    def check(self) -> None:
        """Wait until the subscription has started. If it has ended, raise the error that ended it."""
        if not self._answered.wait(self._settings.broker_timeout):
            raise TimeoutError("basic_consume timed out")
        if self._fault:
            raise self._fault

    def _acknowledge(self, tag: int) -> None:
        def send() -> None:
            if self._channel.is_open:  # otherwise they come again, and the merge absorbs them
                self._channel.basic_ack(tag, multiple=True)

        self._connection.ioloop.add_callback_threadsafe(send)

    # The rest runs on the connection's thread.

    def _run(self) -> None:
        with closing(self._connection.ioloop) as loop:
            try:
                loop.start()
            finally:
                self._end(AMQPError("the connection has ended"))

    def _on_open(self, connection: Connection) -> None:
        self._channel = connection.channel(on_open_callback=self._subscribe)

    def _subscribe(self, channel: Channel) -> None:
        channel.add_on_close_callback(lambda _, reason: self._end(reason))
        channel.add_on_cancel_callback(lambda _: self._end(AMQPError("it has ended the subscription")))
        channel.basic_qos(prefetch_count=_PREFETCHED_BATCHES * self._settings.batch_size)
        channel.basic_consume(dead_letters_of(self._settings.queue), self._receive_dead_letter)
        channel.basic_consume(self._settings.queue, self._receive, callback=lambda _: self._answered.set())

    def _receive(self, _channel: Channel, method: Any, _properties: object, body: bytes) -> None:
        envelope = Envelope(_text(method.exchange), _text(method.routing_key), body)
        self.inbox.put(envelope, method.delivery_tag, method.redelivered)

    def _receive_dead_letter(self, _channel: Channel, method: Any, properties: Any, body: bytes) -> None:
        """Take a message that the broker gave up on. Its `x-death` header has the original exchange and key."""
        message: Envelope | Unreadable = Unreadable(
            body, "a dead letter that does not say where it was published"
        )
        deaths = (properties.headers or {}).get("x-death")
        for death in deaths if isinstance(deaths, list) else ():
            match death:
                case {"queue": self._settings.queue, "exchange": exchange, "routing-keys": [key, *_]}:
                    message = Envelope(_text(exchange), _text(key), body)
        self.inbox.put(message, method.delivery_tag, is_repeat=True)

    def _close(self) -> None:
        if not (self._connection.is_closing or self._connection.is_closed):
            self._connection.close()

    def _on_closed(self, _connection: object, reason: BaseException) -> None:
        self._end(reason)
        self._connection.ioloop.stop()

    def _end(self, reason: BaseException) -> None:
        self._fault = self._fault or reason
        self._answered.set()


def _text(name: str | bytes) -> str:
    """Decode a name that pika left as bytes because it is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")
