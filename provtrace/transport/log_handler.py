"""Copies the service's logs to an exchange. If the broker is slow, they are dropped, and the service goes on."""

import logging
import queue
import threading
import time
from contextlib import suppress

from provtrace.errors import BrokerUnavailable
from provtrace.schema.envelope import Envelope
from provtrace.settings import Settings
from provtrace.transport.publisher import Publisher

_BACKLOG = 10_000
_IDLE_SECONDS = 20  # disconnect before the broker drops a silent connection


class ExchangeHandler(logging.Handler):
    def __init__(self, exchange: str, settings: Settings) -> None:
        super().__init__()
        self._exchange = exchange
        self._url, self._timeout = settings.require_broker(), settings.broker_timeout
        self._waiting: queue.Queue[Envelope] = queue.Queue(_BACKLOG)
        threading.Thread(target=self._send, name="logs", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        key = f"provtrace.{record.levelname.lower()}.log"
        with suppress(queue.Full):
            self._waiting.put_nowait(Envelope(self._exchange, key, self.format(record).encode()))

    def _send(self) -> None:
        while first := self._waiting.get():
            with Publisher(self._url, self._timeout) as publisher, suppress(queue.Empty):
                while True:
                    try:
                        publisher.send([first, *(self._waiting.get() for _ in range(self._waiting.qsize()))])
                    except BrokerUnavailable:
                        time.sleep(1)
                    first = self._waiting.get(timeout=_IDLE_SECONDS)
