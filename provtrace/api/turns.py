"""Answers questions on threads of their own, apart from health checks and collection."""

from collections.abc import Callable
from typing import TypeVar

import anyio
from starlette.requests import Request

from provtrace.turn import Turn, lanes

T = TypeVar("T")

_THREADS = 200  # most would be waiting for a lane


class Turns:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._threads = anyio.CapacityLimiter(_THREADS)
        self._lanes = lanes()

    async def take(self, request: Request, work: Callable[[], T]) -> T:
        """Raises `Abandoned` when the time is up or the client has left. Read the request's body first."""
        turn, outcome = Turn(self._seconds, self._lanes), list[T]()

        async def until_the_client_leaves() -> None:
            with anyio.move_on_after(self._seconds):
                while (await request.receive())["type"] != "http.disconnect":
                    pass
            group.cancel_scope.cancel()

        try:
            async with anyio.create_task_group() as group:
                group.start_soon(until_the_client_leaves)
                outcome.append(
                    await anyio.to_thread.run_sync(
                        turn.run, work, abandon_on_cancel=True, limiter=self._threads
                    )
                )
                group.cancel_scope.cancel()
        except BaseExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            turn.end()
        if not outcome:
            raise turn.too_long()
        return outcome[0]
