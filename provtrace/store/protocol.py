"""The interface of a storage engine. tests/test_store.py tests every engine against it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from provtrace.errors import ProvtraceError
from provtrace.schema.edges import Edge, Labels
from provtrace.schema.identity import Uid
from provtrace.schema.terms import Span

FORMAT_VERSION = 1
DEADLINE_SECONDS = 300
"""The timeout for one call to a database server."""

Documents = dict[Uid, str]
Terms = dict[Uid, Collection[str]]


@dataclass
class Change:
    """What one transaction writes. It may name only the uids that the transaction looked up."""

    put: Documents = field(default_factory=dict)
    """Documents to create or replace."""
    link: list[Edge] = field(default_factory=list)
    """Edges to add."""
    index: Terms = field(default_factory=dict)
    """Search terms to add."""
    unindex: Terms = field(default_factory=dict)
    """Search terms to remove."""
    remove: list[Uid] = field(default_factory=list)
    """Documents to delete, with their edges. Their terms go in `unindex`."""


class Hit(NamedTuple):
    """A search result. Its position gives the order of arrival, and serves as a cursor."""

    position: int
    uid: Uid


class Store(Protocol):
    """Safe to share between threads. Methods raise `StoreUnavailable`, and `update` also `Unstorable`."""

    def update(self, uids: Collection[Uid], change: Callable[[Documents], Change]) -> None:
        """Load the documents, pass them to `change`, and commit its result, in one isolated transaction.

        `change` is called again if the transaction has to be retried.
        """

    def load(self, uids: Collection[Uid]) -> Documents:
        """The documents of those uids that exist."""

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        """For each uid that has edges with these labels, the uids at their other ends."""

    def reach(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> set[Uid]:
        """Every uid that is reachable along one or more edges with these labels."""

    def find(self, span: Span, limit: int, after: int = 0) -> list[Hit]:
        """A page of the documents that have a term in the span, in order of position, starting past `after`.

        A position never changes, and later arrivals have higher ones. A negative limit takes the latest.
        """

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        """For each of the terms that is in use, the uids of the documents that have it."""

    def count(self, span: Span, limit: int | None = None) -> int:
        """Count the documents that have a term in the span. With a limit, it may stop counting there."""

    def purge(self) -> None:
        """Erase from the disk what has been replaced or removed, as far as the engine can."""

    def close(self) -> None: ...


def check_format(version: int, store: object) -> None:
    """Refuse a store or dump that a newer provtrace wrote."""
    if version > FORMAT_VERSION:
        raise ProvtraceError(
            f"The store {store} has format {version}, and this provtrace reads up to {FORMAT_VERSION}. "
            "Upgrade provtrace."
        )


def pages(store: Store, span: Span, size: int = 1000) -> Iterator[Documents]:
    """Yield every document that has a term in the span, a page at a time."""
    after = 0
    while hits := store.find(span, size, after):
        documents = store.load([hit.uid for hit in hits])
        yield {hit.uid: documents[hit.uid] for hit in hits if hit.uid in documents}
        if len(hits) < size:
            return
        after = hits[-1].position


def closure(start: Collection[Uid], neighbours: Callable[[Collection[Uid]], set[Uid]]) -> set[Uid]:
    """Compute `reach` by breadth-first search, for when the engine cannot do it in one query."""
    reached: set[Uid] = set()
    frontier = start
    while frontier := neighbours(frontier) - reached:
        reached |= frontier
    return reached
