"""The collectors' queue on the broker, and its bindings to scenario exchanges."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pika
from pika.adapters.thread_safe_connection import Channel
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError, ChannelClosedByBroker

from provtrace.errors import BrokerUnavailable, ProvtraceError, root_cause
from provtrace.schema.envelope import KEY_SUFFIX
from provtrace.settings import Settings, without_password

_PATTERN = f"#{KEY_SUFFIX}"  # `*.*` would miss a process id with a dot in it
_NOT_FOUND = 404


class QueueState(NamedTuple):
    waiting: int
    collectors: int
    undecodable: int


class Queue:
    def __init__(self, connection: pika.Connection, settings: Settings) -> None:
        self.name = settings.queue
        self.connection = connection
        self._create_exchanges = settings.create_exchanges
        self._undecodable = f"{self.name}.undecodable"
        self._spare: Channel | None = None

    def declare(self) -> None:
        quorum = {"x-queue-type": "quorum"}
        self._channel().queue_declare(self._undecodable, durable=True, arguments=quorum)
        self._channel().queue_declare(
            self.name,
            durable=True,
            arguments={
                **quorum,
                "x-delivery-limit": -1,  # by default, a crash loop would drop messages on the 20th try
                # pika rejects a message whose AMQP headers it cannot decode, before we see it.
                "x-dead-letter-exchange": "",
                "x-dead-letter-routing-key": self._undecodable,
            },
        )

    def bind(self, exchange: str) -> None:
        """The exchange belongs to its users, so it is declared only if it is missing."""
        try:
            if not self._exists(exchange):
                if not self._create_exchanges:
                    raise ProvtraceError(
                        f"The exchange {exchange!r} is missing, and create_exchanges is off."
                    )
                self._channel().exchange_declare(exchange, "topic", durable=True)
            self._channel().queue_bind(self.name, exchange, _PATTERN)
        except (ChannelClosedByBroker, pika.exceptions.ShortStringTooLong) as error:
            raise ProvtraceError(
                f"Cannot listen to the exchange {exchange!r:.100}: {error!r:.300}."
            ) from error

    def unbind(self, exchange: str) -> None:
        self._channel().queue_unbind(self.name, exchange, _PATTERN)

    def state(self) -> QueueState:
        waiting, collectors = self._counts(self.name)
        return QueueState(waiting, collectors, self._counts(self._undecodable)[0])

    def _counts(self, queue: str) -> tuple[int, int]:
        with _unless_missing():
            found = self._channel().queue_declare(queue, passive=True).method
            return found.message_count or 0, found.consumer_count or 0
        return 0, 0

    def _exists(self, exchange: str) -> bool:
        with _unless_missing():
            self._channel().exchange_declare(exchange, passive=True)
            return True
        return False

    def _channel(self) -> Channel:
        """Any refusal closes the channel that it came on."""
        if self._spare is None or not self._spare.is_open:
            self._spare = self.connection.channel()
        return self._spare


@contextmanager
def open_queue(settings: Settings) -> Iterator[Queue]:
    """Within the block, the driver's errors are raised as `BrokerUnavailable`."""
    url = settings.require_broker()
    try:
        connection = pika.Connection(pika.URLParameters(url), timeout=settings.broker_timeout)
        try:
            yield Queue(connection, settings)
        finally:
            connection.close(timeout=2)
    except (AMQPError, AMQPConnectorException, OSError) as error:
        raise BrokerUnavailable(
            f"Cannot use the broker {without_password(url)}: {root_cause(error)}."
        ) from error


@contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except ChannelClosedByBroker as error:
        if error.reply_code != _NOT_FOUND:
            raise
