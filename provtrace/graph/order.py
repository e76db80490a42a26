"""A topological sort that breaks ties by a key, and tolerates cycles."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any


def in_order(needs: Mapping[str, Collection[str]], key: Callable[[str], Any]) -> list[str]:
    waiting = {
        item: {need for need in needed if need in needs and need != item} for item, needed in needs.items()
    }
    needed_by = defaultdict(list)
    for item, needed in waiting.items():
        for need in needed:
            needed_by[need].append(item)

    by_key = sorted(needs, key=lambda item: (key(item), item))
    rank = {item: place for place, item in enumerate(by_key)}
    ready = [rank[item] for item in by_key if not waiting[item]]
    placed: dict[str, None] = {}
    unplaced = (item for item in by_key if item not in placed)
    while len(placed) < len(needs):
        item = by_key[heapq.heappop(ready)] if ready else next(unplaced)  # in a cycle, the first goes first
        placed[item] = None
        for later in needed_by[item]:
            waiting[later].discard(item)
            if not waiting[later] and later not in placed:
                heapq.heappush(ready, rank[later])
    return list(placed)
