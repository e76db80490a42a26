"""Tracks which exchanges to collect, and the state of each. Both can change while the collector runs."""

import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

import structlog
from msgspec.structs import replace

from provtrace.errors import ProvtraceError, StoreUnavailable, UsageError
from provtrace.graph.view import Graph
from provtrace.ingest.notes import read_note, revise_note
from provtrace.ingest.writer import remove, write
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Coverage, Standing, Subscription
from provtrace.schema.terms import Span
from provtrace.settings import Settings, load_settings
from provtrace.store import Store
from provtrace.transport.bindings import Bindings
from provtrace.transport.consumer import Consumer, Orders
from provtrace.transport.patterns import is_pattern, matcher
from provtrace.transport.queue import open_queue

log = structlog.get_logger(__name__)

_REFRESH_SECONDS = 1


def subscribe(store: Store, settings: Settings, scenario: str) -> Standing:
    """Bind a scenario now, even if no collector runs, and record that collectors must keep it bound."""
    blank = Coverage.blank(settings.queue)
    with open_queue(settings) as queue, Bindings(queue, settings, blank) as bindings:
        found = bindings.tend([scenario], blank)
    if (standing := found.standings[scenario]).state == "refused":
        raise ProvtraceError(f"Cannot listen to {scenario!r:.100}. {standing.cause}")
    write(store, [Subscription(Kind.SUBSCRIPTION.uid(scenario), scenario)], settings)
    revise_note(
        store,
        blank,
        lambda noted: found if found.since else replace(noted, standings=noted.standings | found.standings),
    )
    return standing


def unsubscribe(store: Store, settings: Settings, scenario: str) -> None:
    """Stop collecting a scenario or pattern, and remove its bindings."""
    if scenario in settings.collected_scenarios:
        raise UsageError(f"{scenario!r} is among the `scenarios` in the settings. Remove it there first.")
    blank = Coverage.blank(settings.queue)
    noted = read_note(store, blank).standings
    others = {*settings.collected_scenarios, *subscribed(store), *filter(is_pattern, noted)} - {scenario}
    is_stopped, is_kept = (matcher(some, settings.queue).match for some in ([scenario], others))
    if not is_pattern(scenario) and is_kept(scenario):
        raise UsageError(f"{scenario!r} matches a pattern that is being collected. Stop that first.")

    def is_dropped(name: str) -> bool:
        return name == scenario or bool(is_stopped(name) and not is_kept(name) and not is_pattern(name))

    def forget(coverage: Coverage) -> Coverage:
        dropped.update(filter(is_dropped, coverage.standings))
        return replace(coverage, standings={n: s for n, s in coverage.standings.items() if n not in dropped})

    dropped = {scenario}
    with open_queue(settings) as queue, Bindings(queue, settings, blank) as bindings:
        remove(store, [Kind.SUBSCRIPTION.uid(scenario)])
        revise_note(store, blank, forget)
        time.sleep(3 * _REFRESH_SECONDS)  # until running collectors have noticed, they would bind it again
        revise_note(store, blank, forget)
        bindings.release(scenario, [name for name in dropped if not is_pattern(name)])


def subscribed(store: Store) -> set[str]:
    return {node.exchange for node in Graph(store).scan(Span.of(Kind.SUBSCRIPTION), Subscription)}


class ScenarioWatch:
    """Tells the consumer which scenarios to collect, and saves the resulting coverage in the store.

    The scenarios are those now in the config file, and those subscribed to in the store. It has a thread of its
    own, so that a store that hangs delays no binding.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._configured = settings.collected_scenarios
        self._file_fault: str | None = None
        self._recorded: Coverage | None = None
        self._subscribed: set[str] = set()
        self.has_looked = threading.Event()
        """Set once the consumer has been told what to collect."""
        self._reports: SimpleQueue[tuple[Orders, Coverage]] = SimpleQueue()

    def report(self, orders: Orders, coverage: Coverage) -> None:
        if orders.recorded not in (None, coverage) and self._reports.empty():
            self._reports.put((orders, coverage))

    def run(self, consumer: Consumer, stop: threading.Event) -> None:
        while not stop.is_set():
            self._reread_file()
            with suppress(StoreUnavailable):  # the next commit reports it
                recorded = read_note(self._store, Coverage.blank(self._settings.queue))
                self._recorded, self._subscribed = recorded, subscribed(self._store)
            consumer.orders = Orders(frozenset([*self._configured, *self._subscribed]), self._recorded)
            self.has_looked.set()
            with suppress(Empty, StoreUnavailable):
                self._note(*self._reports.get(timeout=_REFRESH_SECONDS / 2))

    def _note(self, orders: Orders, coverage: Coverage) -> None:
        """Save the coverage, unless another process has changed it meanwhile. The next round starts from theirs."""
        blank = Coverage.blank(self._settings.queue)
        revise_note(self._store, blank, lambda noted: coverage if noted == orders.recorded else noted)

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
