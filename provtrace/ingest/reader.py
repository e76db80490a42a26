"""A second process that prepares batches. If it dies or hangs, the caller prepares the batch itself."""

import multiprocessing
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec

from provtrace.chunks import chunks
from provtrace.ingest.messages import Prepared, joined, prepare
from provtrace.schema.envelope import Envelope
from provtrace.schema.items import Item
from provtrace.settings import Settings
from provtrace.tuning import tune_interpreter

_SLICE = 128
_PATIENCE_SECONDS = 30


class Reader:
    def __init__(self, settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, its_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(its_end, settings), daemon=True)
        with its_end:  # once only the reader holds that end, its death ends any wait for it
            self._process.start()
        self._is_up = False

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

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
        return joined(msgspec.msgpack.decode(packed, type=list[Prepared]))

    def kill(self) -> None:
        self._process.kill()


def _serve(pipe: Connection, settings: Settings) -> None:
    """Prepare batches until the parent closes the pipe. Signals meant for the whole service are ignored."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    tune_interpreter()
    with suppress(EOFError, OSError, MemoryError):
        pipe.send_bytes(b"")
        while True:
            batch = msgspec.msgpack.decode(pipe.recv_bytes(), type=list[Envelope])
            # In slices so small that their objects stay in the processor's cache. A pickle would be slower.
            parts = [msgspec.Raw(msgspec.msgpack.encode(prepare(s, settings))) for s in chunks(batch, _SLICE)]
            pipe.send_bytes(msgspec.msgpack.encode(parts))
