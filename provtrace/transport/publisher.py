"""Publishes persistent messages to RabbitMQ, and waits a limited time for their confirms."""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self, cast

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractConnection
from aio_pika.exceptions import (
    AMQPError,
    ChannelInvalidStateError,
    ChannelNotFoundEntity,
    ChannelPreconditionFailed,
    DeliveryError,
    PublishError,
)
from aiormq.exceptions import ChannelAccessRefused

from provtrace.errors import BrokerUnavailable
from provtrace.schema.envelope import MAX_NAME_BYTES, Envelope
from provtrace.settings import without_password
from provtrace.transport.address import read_address

_FAILURES = (AMQPError, ChannelInvalidStateError, OSError, RuntimeError)
_REFUSALS = (ChannelAccessRefused, ChannelNotFoundEntity, ChannelPreconditionFailed)
_BROKER_MAX_BYTES = 16 * 2**20  # RabbitMQ's default

# Silence the libraries' logs: they print tracebacks for errors that they also raise, and that we report.
for _library in ("aio_pika", "aiormq"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
    logging.getLogger(_library).propagate = False


class _ThreadlessLoop(asyncio.SelectorEventLoop):
    """An event loop that resolves host names without a thread pool.

    A job may send while Python exits, when thread pools refuse work.
    """

    def run_in_executor(self, executor: object, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        future = self.create_future()
        future.set_result(func(*args))
        return future


class Publisher:
    def __init__(self, url: str, timeout: float) -> None:
        self._url, self._timeout = url, timeout
        self._runner = asyncio.Runner(loop_factory=_ThreadlessLoop)
        self._runner.get_loop().set_exception_handler(lambda loop, context: None)  # silenced too
        self._connection: AbstractConnection | None = None
        self._channel: AbstractChannel | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._disconnect()
        self._runner.close()

    def send(self, envelopes: Sequence[Envelope]) -> list[str | None]:
        """Publish the envelopes. Returns, for each, None once a queue holds it, or else why none took it."""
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
        """Publish to one exchange at a time, since a refusal closes the channel and fails every message on it."""
        refusals = [unsendable(envelope) for envelope in envelopes]
        places = defaultdict(list)
        for place, envelope in enumerate(envelopes):
            if refusals[place] is None:
                places[envelope.exchange].append(place)
        for group in places.values():
            for place, refusal in zip(
                group, await self._send_alike([envelopes[n] for n in group]), strict=True
            ):
                refusals[place] = refusal
        return refusals

    async def _send_alike(self, envelopes: list[Envelope]) -> list[str | None]:
        """Publish envelopes that all have the same exchange."""
        channel = await self._open_channel()
        outcomes = await asyncio.gather(*(_publish(channel, e) for e in envelopes), return_exceptions=True)
        failures = [outcome for outcome in outcomes if isinstance(outcome, BaseException)]
        if not failures:
            return cast(list[str | None], outcomes)
        refusal = next((failure for failure in failures if isinstance(failure, _REFUSALS)), None)
        if refusal is None:
            raise failures[0]
        self._channel = None
        if isinstance(refusal, ChannelNotFoundEntity):
            return [_untaken(envelopes[0])] * len(envelopes)
        if len(envelopes) == 1 or re.search("to (internal )?exchange", str(refusal)):
            return [f"the broker refuses it: {refusal}"] * len(envelopes)
        half = len(envelopes) // 2  # it concerns one message, such as its size or its routing key
        return await self._send_alike(envelopes[:half]) + await self._send_alike(envelopes[half:])

    async def _open_channel(self) -> AbstractChannel:
        if self._connection is None:
            address = read_address(self._url)
            self._connection = await aio_pika.connect(address.url, ssl_context=address.tls)
        if self._channel is None:
            self._channel = await self._connection.channel(on_return_raises=True)
        return self._channel

    def _disconnect(self) -> None:
        connection, self._connection, self._channel = self._connection, None, None
        if connection is not None:
            with suppress(*_FAILURES):  # everything that matters has been confirmed or reported
                self._runner.run(asyncio.wait_for(connection.close(), 0.2))


async def _publish(channel: AbstractChannel, envelope: Envelope) -> str | None:
    message = aio_pika.Message(
        envelope.body, content_type="application/json", delivery_mode=aio_pika.DeliveryMode.PERSISTENT
    )
    try:
        exchange = await channel.get_exchange(envelope.exchange, ensure=False)
        await exchange.publish(message, envelope.routing_key, mandatory=True)
    except PublishError:
        return _untaken(envelope)
    except DeliveryError:
        return "a queue refused it, and may be full"
    return None


def _untaken(envelope: Envelope) -> str:
    return f"no queue took it. To collect this scenario, run: provtrace listen {envelope.exchange}"


def unsendable(envelope: Envelope) -> str | None:
    """Say why no broker would take this envelope, or return None."""
    if max(len(envelope.exchange.encode()), len(envelope.routing_key.encode())) > MAX_NAME_BYTES:
        return f"an exchange or routing key has at most {MAX_NAME_BYTES} bytes. Put a long id in activity.id"
    if not envelope.exchange:
        return "the exchange has no name"
    if len(envelope.body) > _BROKER_MAX_BYTES:
        return f"the body is over RabbitMQ's limit of {_BROKER_MAX_BYTES:,} bytes. Split the message"
    return None
