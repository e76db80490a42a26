"""A bounded buffer between the thread that receives messages and the one that commits them in batches."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.items import weight
from provtrace.settings import Settings
from provtrace.transport.batch import MAX_WEIGHT, Batch

_MAX_BYTES = 16 * 2**20
_OVERHEAD_BYTES = 100
_IDLE_SECONDS = 0.2


@dataclass(slots=True)
class _Filling:
    """A batch that may still be growing."""

    due: float
    messages: list[Envelope | Unreadable] = field(default_factory=list)
    bytes: int = 0
    weight: int = 0
    last_tag: int = 0
    is_full: bool = False
    is_repeat: bool = False


class Inbox:
    def __init__(self, settings: Settings, acknowledge: Callable[[int], None] = lambda tag: None) -> None:
        """`acknowledge` is called with the delivery tag of a committed batch's last message."""
        self._acknowledge = acknowledge
        self._size, self._seconds = settings.batch_size, settings.batch_seconds
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._batches: deque[_Filling] = deque()
        self._bytes = 0
        self._is_closed = False

    def put(self, message: Envelope | Unreadable, tag: int = 0, is_repeat: bool = False) -> None:
        """Add a message. While the inbox is full this blocks, which slows the sender. A closed inbox drops it."""
        size, load = len(message.body) + _OVERHEAD_BYTES, weight(message)
        with self._lock:
            while self._bytes >= _MAX_BYTES and not self._is_closed:
                self._changed.wait()
            if self._is_closed:
                return
            if not self._batches or self._batches[-1].is_full:
                self._batches.append(_Filling(time.monotonic() + self._seconds))
            batch = self._batches[-1]
            batch.messages.append(message)
            batch.last_tag = tag
            batch.is_repeat |= is_repeat
            batch.bytes += size
            batch.weight += load
            self._bytes += size
            batch.is_full = len(batch.messages) >= self._size or batch.weight >= MAX_WEIGHT
            if batch.is_full or len(batch.messages) == 1:
                self._changed.notify_all()

    def take(self) -> Batch | None:
        """The next batch, once it is full or its first message has waited long enough. None when idle."""
        with self._lock:
            if not self._changed.wait_for(lambda: self._batches, _IDLE_SECONDS):
                return None
            batch = self._batches[0]
            self._changed.wait_for(lambda: batch.is_full or self._is_closed, batch.due - time.monotonic())
            self._bytes -= self._batches.popleft().bytes
            self._changed.notify_all()
            return Batch(batch.messages, partial(self._acknowledge, batch.last_tag), batch.is_repeat)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._changed.notify_all()
