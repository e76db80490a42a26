"""Commits the provenance that arrives by HTTP, on threads that no question can take."""

import time
from collections.abc import Callable, Iterable

import anyio

from provtrace import metrics
from provtrace.errors import StoreUnavailable, TransactionFailed
from provtrace.ingest.messages import ingest
from provtrace.schema.items import Item
from provtrace.schema.nodes import Rejected
from provtrace.settings import Settings
from provtrace.store import Store

_THREADS = 16


class Intake:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._threads = anyio.CapacityLimiter(_THREADS)
        self._refused: list[Item] | None = None

    async def commit(self, read: Callable[[], Iterable[Item]]) -> list[Rejected]:
        return await anyio.to_thread.run_sync(lambda: self._commit(list(read())), limiter=self._threads)

    def check(self) -> None:
        """Raises `StoreUnavailable` for as long as the store cannot take the batch that it last refused.

        A server that is not ready is sent nothing more, so it has to find out for itself.
        """
        if refused := self._refused:
            self._commit(refused)

    def _commit(self, items: list[Item]) -> list[Rejected]:
        started = time.monotonic()
        try:
            rejected = ingest(self._store, items, self._settings)
        except StoreUnavailable as error:
            metrics.RETRIES.inc()
            self._refused = None if isinstance(error, TransactionFailed) else items  # that may be their fault
            raise
        self._refused = None
        metrics.count_batch(len(items) - len(rejected), len(rejected), time.monotonic() - started)
        return rejected
