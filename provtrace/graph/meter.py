"""Tries ways to an answer within growing budgets, so that it costs about as much as the cheapest of them."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

GROWTH = 4
_FIRST_BUDGET = 256


class _OverBudget(Exception):
    pass


class Meter:
    """Counts the nodes and edges that a graph visits."""

    def __init__(self, on_visit: Callable[[int], None] = lambda count: None) -> None:
        self._on_visit, self._visits, self._ceiling = on_visit, 0, math.inf

    @property
    def left(self) -> int | None:
        """How many more visits the attempt under way may make, if there is one."""
        return None if self._ceiling == math.inf else int(self._ceiling) - self._visits

    def expect(self, count: int) -> None:
        """End the attempt under way, if it cannot afford so many visits."""
        if self._visits + count > self._ceiling:
            raise _OverBudget

    def visit(self, count: int) -> None:
        self.expect(count)
        self._visits += count
        self._on_visit(count)

    def attempt(self, budget: int, work: Callable[[], T]) -> T | None:
        """The result of the work, or None if it takes more visits than the budget. Attempts may be nested."""
        outer = self._ceiling
        self._ceiling = min(outer, self._visits + budget)
        try:
            return work()
        except _OverBudget:
            if self._ceiling == outer:
                raise
            return None
        finally:
            self._ceiling = outer

    def cheapest(self, ways: Sequence[Callable[[], T]]) -> T:
        """The result of whichever way first fits a budget."""
        budget = _FIRST_BUDGET
        while len(ways) > 1:
            for way in ways:
                if (result := self.attempt(budget, way)) is not None:
                    return result
            budget *= GROWTH
        return ways[0]()
