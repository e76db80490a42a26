"""Publishes to RabbitMQ, persistently and with confirms, and never waits past a deadline."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractConnection
from aio_pika.exceptions import (
    AMQPError,
    ChannelInvalidStateError,
    ChannelNotFoundEntity,
    DeliveryError,
    PublishError,
)

from provtrace.errors import BrokerUnavailable
from provtrace.schema.envelope import MAX_NAME_BYTES, Envelope
from provtrace.settings import without_password

_FAILURES = (AMQPError, ChannelInvalidStateError, OSError, RuntimeError)
_BROKER_MAX_BYTES = 16 * 2**20  # RabbitMQ's default; a larger body closes the channel for all the rest

# They log with tracebacks what they also raise for us to report.
for _library in ("aio_pika", "aiormq"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
    logging.getLogger(_library).propagate = False


class _ThreadlessLoop(asyncio.SelectorEventLoop):
    """Looks up host names in its own thread. A job sends as Python exits, when thread pools refuse work."""

    def run_in_executor(self, executor: object, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        future = self.create_future()
        future.set_result(func(*args))
        return future


class Publisher:
    def __init__(self, url: str, timeout: float) -> None:
        self._url, self._timeout = url, timeout
        self._runner = asyncio.Runner(loop_factory=_ThreadlessLoop)
        self._runner.get_loop().set_exception_handler(lambda loop, context: None)  # as with their logs
        self._connection: AbstractConnection | None = None
        self._channel: AbstractChannel | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._disconnect()
        self._runner.close()

    def send(self, envelopes: Sequence[Envelope]) -> list[str | None]:
        """For each envelope, None once a queue holds it, or why none took it."""
        try:
            return self._runner.run(asyncio.wait_for(self._send(envelopes), self._timeout))
        except _FAILURES as error:
            self._disconnect()
            cause = (
                f"no confirm in {self._timeout:g} s; it may be short of memory or disk"
                if isinstance(error, TimeoutError)
                else str(error) or type(error).__name__
            )
            raise BrokerUnavailable(f"Cannot publish to {without_password(self._url)}: {cause}.") from error

    async def _send(self, envelopes: Sequence[Envelope]) -> list[str | None]:
        refusals = [unsendable(envelope) for envelope in envelopes]
        sendable = {n: envelope for n, envelope in enumerate(envelopes) if refusals[n] is None}
        # Publishing to a missing exchange would close the channel under the other messages.
        missing = {name for name in {e.exchange for e in sendable.values()} if not await self._exists(name)}
        channel = await self._open_channel()

        async def publish(number: int, envelope: Envelope) -> None:
            name = envelope.exchange
            untaken = f"no queue took it. To collect this scenario, run: provtrace listen {name}"
            if name in missing:
                refusals[number] = untaken
                return
            message = aio_pika.Message(
                envelope.body, content_type="application/json", delivery_mode=aio_pika.DeliveryMode.PERSISTENT
            )
            try:
                exchange = await channel.get_exchange(name, ensure=False)
                await exchange.publish(message, envelope.routing_key, mandatory=True)
            except PublishError:
                refusals[number] = untaken
            except DeliveryError:
                refusals[number] = "a queue refused it, and may be full"

        await asyncio.gather(*(publish(*entry) for entry in sendable.items()))
        return refusals

    async def _exists(self, exchange: str) -> bool:
        channel = await self._open_channel()
        try:
            await channel.get_exchange(exchange, ensure=True)
        except ChannelNotFoundEntity:
            self._channel = None
            return False
        return True

    async def _open_channel(self) -> AbstractChannel:
        if self._connection is None:
            self._connection = await aio_pika.connect(self._url)
        if self._channel is None:
            self._channel = await self._connection.channel(on_return_raises=True)
        return self._channel

    def _disconnect(self) -> None:
        connection, self._connection, self._channel = self._connection, None, None
        if connection is not None:
            with suppress(*_FAILURES):  # everything that matters has been confirmed or reported
                self._runner.run(asyncio.wait_for(connection.close(), 0.2))


def unsendable(envelope: Envelope) -> str | None:
    if max(len(envelope.exchange.encode()), len(envelope.routing_key.encode())) > MAX_NAME_BYTES:
        return f"an exchange or routing key has at most {MAX_NAME_BYTES} bytes. Put a long id in activity.id"
    if not envelope.exchange:
        return "the exchange has no name"
    if len(envelope.body) > _BROKER_MAX_BYTES:
        return f"the body is over RabbitMQ's limit of {_BROKER_MAX_BYTES:,} bytes. Split the message"
    return None
