"""The collectors' queue on the broker, and the AMQP calls that bind it to exchanges."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pika
from pika.adapters.thread_safe_connection import Channel
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError, ChannelClosedByBroker, ShortStringTooLong

from provtrace.errors import BrokerUnavailable, ProvtraceError, root_cause
from provtrace.schema.envelope import KEY_SUFFIX
from provtrace.settings import Settings, without_password
from provtrace.transport.address import read_address

BINDING_KEY = f"#{KEY_SUFFIX}"  # `*.*` would miss a process id with a dot in it
# RabbitMQ 4 drops a message on its 20th delivery by default. -1 lifts that, but RabbitMQ 3 reads it as "once".
_DELIVERY_LIMIT = 2**31 - 1
_NOT_FOUND = 404


class BrokerRefuses(ProvtraceError):
    """The broker is reachable, but refused the request."""


class Missing(BrokerRefuses):
    """There is no such exchange or queue."""


class QueueState(NamedTuple):
    waiting: int
    collectors: int
    undecodable: int


class Queue:
    """The collectors' queue. All that it declares begins with the queue's name, so one permission covers it."""

    def __init__(self, connection: pika.Connection, name: str) -> None:
        self.name, self.connection = name, connection
        self.dead_letters = dead_letters_of(name)
        self.unrouted = f"{name}.unrouted"
        self.events = f"{name}.events.{os.urandom(8).hex()}"  # this connection's own
        self._spare: Channel | None = None

    def declare(self) -> bool:
        """Create the queue, and say whether it is new. One that exists keeps its arguments."""
        quorum = {"x-queue-type": "quorum"}
        if self._counts(self.dead_letters) is None:
            self._channel().queue_declare(self.dead_letters, durable=True, arguments=quorum)
        if self.exists():
            return False
        # Through the default exchange, dead-lettering would need permission to write to every queue.
        self._channel().exchange_declare(self.dead_letters, "fanout", durable=True, internal=True)
        self._channel().queue_bind(self.dead_letters, self.dead_letters)
        arguments = {"x-delivery-limit": _DELIVERY_LIMIT, "x-dead-letter-exchange": self.dead_letters}
        self._channel().queue_declare(self.name, durable=True, arguments=quorum | arguments)
        return True

    def exists(self) -> bool:
        return self._counts(self.name) is not None

    def state(self) -> QueueState:
        waiting, collectors = self._counts(self.name) or (0, 0)
        return QueueState(waiting, collectors, (self._counts(self.dead_letters) or (0, 0))[0])

    def create_exchange(self, exchange: str, internal: bool = False) -> None:
        with refusals():
            self._channel().exchange_declare(exchange, "topic", durable=True, internal=internal)

    def bind(self, exchange: str) -> None:
        with refusals():
            self._channel().queue_bind(self.name, exchange, BINDING_KEY)

    def unbind(self, exchange: str) -> None:
        with refusals():
            self._channel().queue_unbind(self.name, exchange, BINDING_KEY)

    def type_of(self, exchange: str) -> str | None:
        """Find the type of an existing exchange, or return None without permission to configure it.

        AMQP reveals the type only in the error for redeclaring it as another. The invalid argument makes sure
        that the declaration creates nothing.
        """
        try:
            with refusals():
                self._channel().exchange_declare(exchange, "topic", arguments={"alternate-exchange": 0})
        except BrokerRefuses as refusal:
            if other := re.search(r"inequivalent arg 'type'.* current is '(.*)'", str(refusal)):
                return other[1]
            if "inequivalent arg" in str(refusal):
                return "topic"
        return None

    def has_exchange(self, exchange: str) -> bool:
        try:
            with refusals():
                self._channel().exchange_declare(exchange, passive=True)
        except Missing:
            return False
        return True

    def _counts(self, queue: str) -> tuple[int, int] | None:
        try:
            found = self._channel().queue_declare(queue, passive=True).method
        except ChannelClosedByBroker as error:
            if error.reply_code == _NOT_FOUND:
                return None
            raise
        return found.message_count or 0, found.consumer_count or 0

    def _channel(self) -> Channel:
        """An open channel. The broker closes a channel on any refusal, so it is reopened as needed."""
        if self._spare is None or not self._spare.is_open:
            self._spare = self.connection.channel()
        return self._spare


@contextmanager
def open_queue(settings: Settings) -> Iterator[Queue]:
    """Connect to the broker. Within the block, the driver's errors are raised as `BrokerUnavailable`."""
    url = settings.require_broker()
    try:
        connection = pika.Connection(connection_parameters(url), timeout=settings.broker_timeout)
        try:
            yield Queue(connection, settings.queue)
        finally:
            connection.close(timeout=2)
    except (AMQPError, AMQPConnectorException, OSError) as error:
        raise BrokerUnavailable(
            f"Cannot use the broker {without_password(url)}: {root_cause(error)}."
        ) from error


def dead_letters_of(queue: str) -> str:
    """The name of the queue for the messages that the broker gives up on."""
    return f"{queue}.undecodable"


def connection_parameters(url: str) -> pika.URLParameters:
    address = read_address(url)
    parameters = pika.URLParameters(address.url)
    parameters.ssl_options = pika.SSLOptions(address.tls) if address.tls else None
    return parameters


@contextmanager
def refusals() -> Iterator[None]:
    """Raise the errors that concern just one exchange as `BrokerRefuses`."""
    try:
        yield
    except ChannelClosedByBroker as error:
        raise (Missing if error.reply_code == _NOT_FOUND else BrokerRefuses)(error.reply_text) from error
    except ShortStringTooLong as error:
        raise BrokerRefuses("its name is too long for AMQP") from error
