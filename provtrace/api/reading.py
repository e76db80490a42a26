"""The state of one query: what it has read, and what it may still spend."""

import threading
from collections.abc import Callable
from typing import cast

import strawberry
from cachetools import LRUCache
from propcache.api import cached_property

from provtrace import turn
from provtrace.errors import Abandoned, StoreUnavailable
from provtrace.graph import plans as layers
from provtrace.graph.view import CachedGraph
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Plan
from provtrace.settings import Settings
from provtrace.store import Store

_REMEMBERED_UIDS = 1_000_000


class LongAnswers:
    """Answers that someone is paging through, so that each later page need not walk the graph again."""

    def __init__(self) -> None:
        self._answers: LRUCache[object, list[Uid]] = LRUCache(_REMEMBERED_UIDS, getsizeof=len)
        self._lock = threading.Lock()

    def get(self, key: object) -> list[Uid] | None:
        with self._lock:
            return self._answers.get(key)

    def keep(self, key: object, uids: list[Uid]) -> None:
        if len(uids) <= _REMEMBERED_UIDS:
            with self._lock:
                self._answers[key] = uids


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

    def __init__(self, store: Store) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            turn.check()
            try:
                return getattr(self._store, name)(*arguments)
            except StoreUnavailable as error:
                turn.check()  # the call may just have been cut short
                raise Abandoned(str(error), "UNAVAILABLE") from error

        return call


class Reading:
    def __init__(self, store: Store, settings: Settings, long_answers: LongAnswers) -> None:
        visits = Budget("max_query_visits", settings.max_query_visits, "Walk from fewer nodes, or less deep.")
        self.nodes = Budget("max_query_nodes", settings.max_query_nodes, "Nest less, or page through a walk.")
        self.graph = CachedGraph(cast(Store, _AbandonIfDown(store)), visits.spend)
        self.long_answers = long_answers
        self.zone = settings.zone

    @cached_property
    def plans(self) -> list[Plan]:
        return layers.plans(self.graph)


Info = strawberry.Info[Reading, None]
