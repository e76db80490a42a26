"""Groups messages into batches, each of which is committed in one transaction."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from provtrace.schema.envelope import Envelope, Unreadable

T = TypeVar("T")

# A list of short ids takes 200 times its bytes in memory, so batches are limited by weight too.
MAX_WEIGHT = 2**18


class Batch(NamedTuple):
    messages: list[Envelope | Unreadable]
    acknowledge: Callable[[], None]
    """Tells the source to delete them. Call it only after the commit."""
    is_repeat: bool = False
    """Whether a collector may have had any of them before, and crashed on it."""


def batched(
    items: Iterable[T], size: int, weigh: Callable[[T], int], most: int = MAX_WEIGHT
) -> Iterator[list[T]]:
    """Group items into lists, ending each at `size` items or once their weights add up to `most`."""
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
