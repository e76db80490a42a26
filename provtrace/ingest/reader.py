"""A second process that prepares batches. If it dies or hangs, the caller prepares the batch itself."""

import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

import msgspec

from provtrace.ingest.messages import Prepared, prepare
from provtrace.schema.envelope import Envelope
from provtrace.schema.items import Item
from provtrace.settings import Settings
from provtrace.tuning import tune_interpreter

_PATIENCE_SECONDS = 30


class Reader:
    def __init__(self, settings: Settings) -> None:
        self._pipe, its_end = Pipe()
        self._pipe.send(settings)
        # multiprocessing would run the user's own script again in the new process.
        program = (
            f"import sys; sys.path = {sys.path!a}; from {__name__} import serve; serve({its_end.fileno()})"
        )
        with its_end:  # once only the reader holds that end, its death ends any wait for it
            self._process = subprocess.Popen(
                [sys.executable, "-Pc", program],
                stdin=subprocess.DEVNULL,
                pass_fds=[its_end.fileno()],
                process_group=0,
            )
        self._is_up = False

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def is_up(self) -> bool:
        """Whether it has finished starting."""
        with suppress(EOFError, OSError):
            self._is_up = self._is_up or (self._pipe.poll() and not self._pipe.recv_bytes())
        return self._is_up

    def prepare(self, batch: Sequence[Item]) -> Prepared | None:
        """Prepare a batch, or return None if the process has died or hangs. Make one call at a time."""
        watchdog = threading.Timer(_PATIENCE_SECONDS, self._process.kill)
        watchdog.start()
        try:
            self._pipe.send_bytes(msgspec.msgpack.encode(batch))
            packed = self._pipe.recv_bytes()
        except (EOFError, OSError):
            return None
        finally:
            watchdog.cancel()
        return msgspec.msgpack.decode(packed, type=Prepared)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


def serve(descriptor: int) -> None:
    """Prepare batches until the parent closes the pipe. Signals meant for the whole service are ignored."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    tune_interpreter()
    with suppress(EOFError, OSError, MemoryError):
        settings = (pipe := Connection(descriptor)).recv()
        pipe.send_bytes(b"")
        while True:
            batch = msgspec.msgpack.decode(pipe.recv_bytes(), type=list[Envelope])
            pipe.send_bytes(msgspec.msgpack.encode(prepare(batch, settings)))
