"""Which exchanges to collect. The answer can change while the collector runs."""

import time
from contextlib import suppress

import structlog

from provtrace.errors import StoreUnavailable, UsageError
from provtrace.ingest.writer import remove, write
from provtrace.lineage.graph import Graph
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Subscription
from provtrace.schema.terms import Span
from provtrace.settings import Settings, load_settings
from provtrace.store import Store
from provtrace.transport.queue import open_queue

log = structlog.get_logger(__name__)

_REFRESH_SECONDS = 1


def subscribe(store: Store, settings: Settings, exchange: str) -> None:
    """Bind it now, whether or not a collector runs, and have collectors keep it bound."""
    with open_queue(settings) as queue:
        queue.declare()
        queue.bind(exchange)
    write(store, [Subscription(Kind.SUBSCRIPTION.uid(exchange), exchange)])


def unsubscribe(store: Store, settings: Settings, exchange: str) -> None:
    if exchange in settings.collected_scenarios:
        raise UsageError(f"{exchange!r} is among the `scenarios` in the settings. Remove it there first.")
    with open_queue(settings) as queue:
        remove(store, [Kind.SUBSCRIPTION.uid(exchange)])
        time.sleep(3 * _REFRESH_SECONDS)  # until running collectors have noticed, they would bind it again
        queue.unbind(exchange)


def subscribed(store: Store) -> set[str]:
    return {node.exchange for node in Graph(store).scan(Span.of(Kind.SUBSCRIPTION), Subscription)}


class ScenarioWatch:
    """Those in the settings, as the config file has them now, and those subscribed to in the store."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._configured = settings.collected_scenarios
        self._in_store: set[str] = set()
        self._file_fault: str | None = None
        self._next_refresh = 0.0

    def current(self) -> set[str]:
        if time.monotonic() >= self._next_refresh:
            self._reread_file()
            with suppress(StoreUnavailable):  # the next commit reports it
                self._in_store = subscribed(self._store)
            self._next_refresh = time.monotonic() + _REFRESH_SECONDS
        return {*self._configured, *self._in_store}

    def _reread_file(self) -> None:
        if "scenarios" in self._settings.overridden:
            return
        try:
            in_file = load_settings({"config": self._settings.config}, {}).scenarios
            self._configured = in_file or (self._settings.scenario,)
            self._file_fault = None
        except UsageError as error:
            if str(error) != self._file_fault:
                self._file_fault = str(error)
                log.warning("config file ignored until it is fixed", cause=self._file_fault)
