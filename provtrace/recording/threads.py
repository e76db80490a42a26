"""Runs work in threads, or without them if the job is at its thread limit or is exiting."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from provtrace.recording.preload import paused

T = TypeVar("T")

_HELPERS = 3


def for_each(function: Callable[[T], None], items: Sequence[T]) -> None:
    """Call the function on each item, in up to four threads. The function must not raise."""
    waiting = list(reversed(items))

    def work() -> None:
        with suppress(IndexError), paused():
            while True:
                function(waiting.pop())

    helpers = []
    with suppress(RuntimeError):
        for _ in items[1 : _HELPERS + 1]:
            (helper := threading.Thread(target=work, daemon=True)).start()
            helpers.append(helper)
    work()
    for helper in helpers:
        helper.join()


async def off_the_loop(function: Callable[[], None]) -> None:
    """Call the function exactly once, in a thread if one can be started.

    It uses an executor of its own, since a shared one that failed to start a thread might still make the call
    later.
    """
    import asyncio  # slow to import, and the wrapper has no use for these
    from concurrent.futures import ThreadPoolExecutor
    from contextvars import copy_context

    own = ThreadPoolExecutor(1)
    try:
        done = asyncio.get_running_loop().run_in_executor(own, copy_context().run, function)
    except RuntimeError:
        function()
    else:
        own.shutdown(wait=False)
        await done
