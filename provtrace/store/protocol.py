"""What every engine provides. tests/test_store.py holds each of them to it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from provtrace.errors import ProvtraceError
from provtrace.schema.edges import Edge, Labels
from provtrace.schema.identity import Uid
from provtrace.schema.terms import Span

FORMAT_VERSION = 1
DEADLINE_SECONDS = 300
"""For one call to a database server."""

Documents = dict[Uid, str]
Terms = dict[Uid, Collection[str]]


@dataclass
class Change:
    """What one transaction writes. It may name only the uids that the transaction looked up."""

    put: Documents = field(default_factory=dict)
    link: list[Edge] = field(default_factory=list)
    index: Terms = field(default_factory=dict)
    unindex: Terms = field(default_factory=dict)
    remove: list[Uid] = field(default_factory=list)
    """Documents to delete, with their edges. Their terms go in `unindex`."""


class Hit(NamedTuple):
    position: int
    uid: Uid


class Store(Protocol):
    """Safe to share between threads. Methods raise `StoreUnavailable`, and `update` also `Unstorable`."""

    def update(self, uids: Collection[Uid], change: Callable[[Documents], Change]) -> None:
        """Look up, change and commit as one isolated transaction. `change` may be called again."""

    def load(self, uids: Collection[Uid]) -> Documents:
        """The documents of those uids that exist."""

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        """For each uid that has any, the other ends of its edges."""

    def reach(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> set[Uid]:
        """Everything that is one or more edges away."""

    def find(self, span: Span, limit: int, after: int = 0) -> list[Hit]:
        """Documents with a term in the span, each once, by a position that never changes.

        Later arrivals have higher positions, and a negative limit takes from that end.
        """

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        """For each term that any document has, their uids."""

    def count(self, span: Span, limit: int | None = None) -> int:
        """With a limit, it may stop counting there."""

    def purge(self) -> None:
        """Erase from the disk what has been replaced or removed, as far as the engine can."""

    def close(self) -> None: ...


def check_format(version: int, store: object) -> None:
    if version > FORMAT_VERSION:
        raise ProvtraceError(
            f"The store {store} has format {version}, and this provtrace reads up to {FORMAT_VERSION}. "
            "Upgrade provtrace."
        )


def pages(store: Store, span: Span, size: int = 1000) -> Iterator[Documents]:
    """Every document with a term in the span."""
    after = 0
    while hits := store.find(span, size, after):
        documents = store.load([hit.uid for hit in hits])
        yield {hit.uid: documents[hit.uid] for hit in hits if hit.uid in documents}
        if len(hits) < size:
            return
        after = hits[-1].position


def closure(start: Collection[Uid], neighbours: Callable[[Collection[Uid]], set[Uid]]) -> set[Uid]:
    """`reach`, a level at a time."""
    reached: set[Uid] = set()
    frontier = start
    while frontier := neighbours(frontier) - reached:
        reached |= frontier
    return reached
