"""The state of one request: who asks, what has been read, and what may still be spent."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import IO, cast

from propcache.api import cached_property

from provtrace import turn
from provtrace.errors import Abandoned, StoreUnavailable
from provtrace.graph import plans
from provtrace.graph.meter import Meter
from provtrace.graph.versions.nodes import VersionedGraph
from provtrace.schema.access import OWNER, Caller
from provtrace.schema.nodes import Plan, Removal
from provtrace.schema.terms import UNFINISHED, Span
from provtrace.settings import Settings
from provtrace.store import Store, View


class Reading:
    """The first argument of every question. The `max_query_` limits apply only if it is `limited`."""

    def __init__(
        self, store: Store, settings: Settings, caller: Caller = OWNER, limited: bool = False
    ) -> None:
        self.store, self.settings, self.caller = store, settings, caller
        self.max_rows = settings.max_query_nodes if limited else None
        most_nodes = self.max_rows or sys.maxsize
        self.nodes = Budget("max_query_nodes", most_nodes, "Nest less, or page through a walk.")
        visits = Budget("max_query_visits", settings.max_query_visits, "Walk from fewer nodes, or less deep.")
        self._is_limited, self._snapshot = limited, ExitStack()
        self.graph = VersionedGraph(self._guarded(store), Meter(visits.spend) if limited else Meter())
        self._is_at_one_state = False
        self.remarks: list[str] = []
        """Doubts about the answer, for whoever asked."""
        self.output: IO[bytes] = io.BytesIO()
        """Where an export is written."""

    @cached_property
    def plans(self) -> list[Plan]:
        return plans.all_plans(self.graph)

    @contextmanager
    def at_one_state(self) -> Iterator[None]:
        """Have the graph read a snapshot, so that no answer mixes the states before and after a write."""
        if self._is_at_one_state:
            yield
            return
        self.graph.store = self._guarded(self._snapshot.enter_context(self.store.snapshot()))
        self._is_at_one_state = True
        try:
            yield
        finally:
            self.catch_up()

    def unfinished_removals(self) -> list[str]:
        """A remark on each, since an answer may then show part of what is being removed."""
        if not self.graph.has_any(UNFINISHED):
            return []
        return [
            f"`provtrace {each.action}` of {each.subject:.200} is not finished, so answers may be partial. "
            "If it is no longer running, run it again."
            for each in self.graph.scan(Span(UNFINISHED, UNFINISHED), Removal)
        ]

    def catch_up(self) -> None:
        """Leave the snapshot, if there is one, as a change must."""
        self.graph.store, self._is_at_one_state = self._guarded(self.store), False
        with _abandoned_if_down() if self._is_limited else nullcontext():
            self._snapshot.close()  # an engine may find only now that it has lost the state

    def _guarded(self, view: View) -> View:
        return cast(View, _AbandonIfDown(view)) if self._is_limited else view


class Budget:
    def __init__(self, setting: str, limit: int, advice: str) -> None:
        self._setting, self.limit, self._advice = setting, limit, advice
        self._spent = 0

    def check(self, count: int) -> None:
        turn.check()
        if self._spent + count > self.limit:
            raise Abandoned(f"The query exceeds {self._setting} ({self.limit:,}). {self._advice}", "LIMIT")

    def spend(self, count: int) -> None:
        self.check(count)
        self._spent += count


class _AbandonIfDown:
    """A store whose outage ends the query, where each field would otherwise wait for it in turn."""

    def __init__(self, store: View) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Callable[..., object]:
        def call(*arguments: object, **options: object) -> object:
            turn.check()
            with _abandoned_if_down():
                return getattr(self._store, name)(*arguments, **options)

        return call


@contextmanager
def _abandoned_if_down() -> Iterator[None]:
    try:
        yield
    except StoreUnavailable as error:
        turn.check()  # the call may just have been cut short
        raise Abandoned(str(error), "UNAVAILABLE") from error
