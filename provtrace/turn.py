"""A question's turn on a server. It ends at a time limit, or when the client leaves.

Python cannot stop a thread, so code that may run long calls `check`. Outside a turn that does nothing.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from provtrace.errors import Abandoned

T = TypeVar("T")

_LOOK_SECONDS = 0.01
_WAIT_SECONDS = 0.1

_current: ContextVar["Turn | None"] = ContextVar("turn", default=None)


class Lane(NamedTuple):
    places: threading.Semaphore
    seconds: float
    """The processor time that a question may spend here before it has to queue for the next lane."""


def lanes() -> list[Lane]:
    """Threads share one interpreter, so few run at once, and a quick question never waits for a slow one."""
    return [Lane(threading.Semaphore(n), seconds) for n, seconds in ((8, 0.03), (3, 0.25), (2, math.inf))]


class Turn:
    def __init__(self, seconds: float, lanes: Iterable[Lane]) -> None:
        self._seconds = seconds
        self.deadline = time.monotonic() + seconds
        self._ahead = iter(lanes)
        self._lane: Lane | None = None
        self._next_look = self._lane_ends = 0.0

    def run(self, work: Callable[[], T]) -> T:
        token = _current.set(self)
        try:
            self.check()
            return work()
        finally:
            _current.reset(token)
            self._leave_lane()

    def end(self) -> None:
        """From any thread."""
        self.deadline = 0

    def too_long(self) -> Abandoned:
        limit = f"max_query_seconds ({self._seconds:g})"
        return Abandoned(f"The answer takes longer than {limit}. Ask for less, or try again later.", "LIMIT")

    def check(self) -> None:
        if (now := time.monotonic()) >= self.deadline:
            raise self.too_long()
        if now >= self._next_look:  # reading the processor time is a system call
            if time.thread_time() >= self._lane_ends:
                self._enter(next(self._ahead))
            self._next_look = now + _LOOK_SECONDS

    def _enter(self, lane: Lane) -> None:
        self._leave_lane()
        while not lane.places.acquire(timeout=_WAIT_SECONDS):
            if time.monotonic() >= self.deadline:
                raise self.too_long()
        self._lane, self._lane_ends = lane, time.thread_time() + lane.seconds

    def _leave_lane(self) -> None:
        if lane := self._lane:
            self._lane = None
            lane.places.release()


def current() -> Turn | None:
    return _current.get()


def check() -> None:
    """Raises `Abandoned` if the turn is over, and may wait for a lane: hold no shared lock across it."""
    if turn := current():
        turn.check()


def at_most(seconds: float) -> float:
    """A timeout for a call to a server, which lasts no longer than the turn."""
    turn = current()
    return min(seconds, max(turn.deadline - time.monotonic(), 0) + _LOOK_SECONDS) if turn else seconds
