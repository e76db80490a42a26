"""Messages that are committed together."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from provtrace.schema.envelope import Envelope, Unreadable

T = TypeVar("T")

# A list of short ids takes 200 times its bytes in memory, so large messages travel in smaller company.
MAX_BATCH_BYTES = 2**18


class Batch(NamedTuple):
    messages: list[Envelope | Unreadable]
    acknowledge: Callable[[], None]
    """Lets the source forget them. Call it only after the commit."""
    is_repeat: bool = False
    """Whether a collector may have had any of them before, and died of it."""


def batched(
    items: Iterable[T], size: int, weigh: Callable[[T], int], most: int = MAX_BATCH_BYTES
) -> Iterator[list[T]]:
    batch: list[T] = []
    weight = 0
    for item in items:
        batch.append(item)
        weight += weigh(item)
        if len(batch) >= size or weight >= most:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch
