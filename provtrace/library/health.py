"""Whether the store, the broker and the collector are working, asked of each and not remembered for long."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Protocol

from provtrace.errors import ProvtraceError
from provtrace.library.intake import Intake
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from provtrace.settings import Settings
from provtrace.store import Store
from provtrace.transport.queue import open_queue

_PATIENCE_SECONDS = 2
_FRESH_SECONDS = 0.5


class _Probe:
    """One check at a time, however often it is asked for. One that hangs counts as down."""

    def __init__(self, check: Callable[[], object]) -> None:
        self._check = check
        self._lock = threading.Lock()
        self._latest: Future[bool] | None = None
        self._started = 0.0

    def start(self) -> Future[bool]:
        with self._lock:
            if not self._latest or (
                self._latest.done() and time.monotonic() > self._started + _FRESH_SECONDS
            ):
                self._latest, self._started = Future(), time.monotonic()
                threading.Thread(target=self._run, args=[self._latest], daemon=True).start()
            return self._latest

    def _run(self, outcome: Future[bool]) -> None:
        up = False
        try:
            self._check()
            up = True
        except ProvtraceError:
            pass
        finally:
            outcome.set_result(up)


class Collecting(Protocol):
    @property
    def is_collecting(self) -> bool: ...
    @property
    def is_stuck(self) -> bool: ...


class Health:
    def __init__(
        self, store: Store, settings: Settings, intake: Intake, collector: Collecting | None
    ) -> None:
        """`collector` is the one in this process, if there is one."""

        def ask_store() -> None:
            store.find(Span.of(Kind.SCENARIO), 1)
            intake.check()

        def ask_broker() -> None:
            with open_queue(settings) as queue:
                queue.state()

        self._collector = collector
        self._probes = {"store": _Probe(ask_store)}
        if settings.broker:
            self._probes["broker"] = _Probe(ask_broker)

    def __call__(self) -> dict[str, bool]:
        outcomes = {part: probe.start() for part, probe in self._probes.items()}
        wait(outcomes.values(), _PATIENCE_SECONDS)
        parts = {part: outcome.done() and outcome.result() for part, outcome in outcomes.items()}
        if self._collector:  # a full disk still reads
            parts["store"] &= not self._collector.is_stuck
            parts["collector"] = self._collector.is_collecting
        return parts

    def is_ready(self, parts: dict[str, bool]) -> bool:
        """The API alone needs no broker."""
        return all(parts.values()) if self._collector else parts["store"]
