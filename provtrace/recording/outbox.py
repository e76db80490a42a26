"""Writes each message to the spool, and sends it on from a thread, so that no step waits for the network."""

import atexit
import os
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from provtrace.errors import ProvtraceError
from provtrace.recording.preload import paused
from provtrace.recording.warn import tolerated, warn
from provtrace.schema.envelope import Envelope
from provtrace.settings import Settings
from provtrace.transport.spool import Spool

_RETRY_SECONDS = 10
_LINGER_SECONDS = 1
_HEAD_START_SECONDS = 0.01


class Outbox:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._spool = Spool.of(settings)
        self._changed = threading.Condition()
        self._unsent: list[Path] = []
        self._sending: list[Path] = []
        self._fault: str | None = None
        self._retry_at = 0.0
        self._courier: threading.Thread | None = None

    def address(self) -> str:
        return self._spool.address()

    def put(self, envelope: Envelope) -> None:
        """Write a message to the spool, and have it sent if a broker or server is set."""
        with tolerated("a message is lost"):
            path = self._write(envelope)
            if self._settings.broker or self._settings.server:
                with self._changed:
                    self._sending.append(path)
                    self._wake()

    @tolerated("the record may still wait in the spool")
    def wait(self) -> None:
        """Try once more to send everything, and wait at most `send_seconds`. Warn of what stays unsent."""
        with self._changed:
            self._retry_at = 0
            with suppress(RuntimeError):  # from 3.12, Python starts no thread while it exits
                self._wake()
            self._changed.wait_for(lambda: not self._sending, self._settings.send_seconds)
            if self._sending or self._unsent:
                receiver = "broker" if self._settings.broker else "server"
                cause = (
                    self._fault or f"The {receiver} has not confirmed in {self._settings.send_seconds:g} s."
                )
                warn(f"{cause} The record waits in {self._spool.folder} for: provtrace flush")

    def _write(self, envelope: Envelope) -> Path:
        """Write to the spool or, if that fails, to a temporary one."""
        try:
            return self._spool.put(envelope)
        except ProvtraceError as error:
            import tempfile

            self._spool = Spool(Path(tempfile.mkdtemp(prefix="provtrace-spool-")), self._settings)
            warn(f"{error} Using {self._spool.folder} for now.")
            return self._spool.put(envelope)

    def _wake(self) -> None:
        """Hand the unsent messages to the sending thread, unless a delivery failed a moment ago."""
        if time.monotonic() < self._retry_at:  # a delivery has just failed
            self._unsent += self._sending
            self._sending = []
            return
        self._sending[:0], self._unsent = self._unsent, []
        if self._sending and self._courier is None:
            self._courier = threading.Thread(target=self._deliver, name="provtrace", daemon=True)
            self._courier.start()
        self._changed.notify_all()

    @tolerated("the record waits in the spool")
    @paused()
    def _deliver(self) -> None:
        """Send messages as they come. The thread ends when idle, as its connection would not outlast a long job."""
        with self._changed:  # importing a client now would compete with the step's start
            self._changed.wait(_HEAD_START_SECONDS)
        from provtrace.transport.flush import flush, open_sender

        try:
            with open_sender(self._settings) as sender:
                while paths := self._next():
                    flushed = flush(self._spool, paths, sender)
                    for reason in dict.fromkeys(flushed.rejected):
                        warn(f"the server rejected a message: {reason.rstrip('.')}. See: provtrace rejected")
                    self._settle(paths, flushed.staying)
        except ProvtraceError as error:  # no sender can be made with these settings
            with self._changed:
                self._courier = None
                self._settle(self._sending, dict.fromkeys(self._sending, str(error)))

    def _settle(self, tried: list[Path], staying: dict[Path, str]) -> None:
        """Note the outcome of an attempt. What stays is tried again later."""
        with self._changed:
            handled = set(tried)
            self._sending = [path for path in self._sending if path not in handled]
            if staying:
                self._unsent += staying
                self._fault = next(iter(staying.values())).rstrip(".") + "."
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._changed.notify_all()

    def _next(self) -> list[Path]:
        with self._changed:
            if not self._changed.wait_for(lambda: self._sending, _LINGER_SECONDS):
                self._courier = None
            return list(self._sending)


def outbox_for(settings: Settings) -> Outbox:
    """Return this process's outbox for these settings. The process waits for it as it exits."""
    return _outbox(settings, os.getpid())  # a forked child has none of its parent's threads


@cache
def _outbox(settings: Settings, pid: int) -> Outbox:
    outbox = Outbox(settings)
    atexit.register(lambda: outbox.wait() if os.getpid() == pid else None)
    return outbox
