"""The interface of a storage engine. tests/test_store.py tests every engine against it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from provtrace.errors import ProvtraceError
from provtrace.schema.edges import Edge, Label, Labels
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.terms import Span
from provtrace.schema.times import Time

FORMAT_VERSION = 2
DEADLINE_SECONDS = 300
"""The timeout for one call to a database server."""
ALL = 2**31 - 1
"""A limit that no list reaches."""

Documents = dict[Uid, str]
Order = Literal["newest", "oldest", "arrival"]


class Row(NamedTuple):
    """A node as it is written."""

    document: str
    time: Time
    terms: list[str]
    """The first is its kind."""
    edges: list[Edge]
    """Edges to add. They need not start or end at this node, and may exist already."""


@dataclass
class Change:
    """What one transaction writes. It may put or remove only the uids that the transaction looked up."""

    put: dict[Uid, Row] = field(default_factory=dict)
    """Nodes to create or replace. Both ends of each of their edges must be stored, or be among these."""
    remove: list[Uid] = field(default_factory=list)
    """Stored nodes to delete, with the edges at both their ends."""
    old_terms: dict[Uid, list[str]] = field(default_factory=dict)
    """The terms that the replaced and removed nodes had."""
    unlink: list[Edge] = field(default_factory=list)
    """Edges to delete, if they exist."""


class Ends(NamedTuple):
    """The nodes at the far ends of one node's edges."""

    uid: Uid
    label: Label
    reverse: bool = False


Index = Span | Ends
"""A list of nodes that a store can count, and give a page at a time."""


class Hit(NamedTuple):
    """A node in a list. It is a cursor too, which stays valid if nodes are added, or this one is removed."""

    time: Time
    position: int
    """A later arrival has a higher one. It never changes, and is never given to another node."""
    uid: Uid


class View(Protocol):
    """Reads a store. Methods raise `StoreUnavailable`."""

    def load(self, uids: Collection[Uid]) -> Documents:
        """The documents of those uids that exist."""

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        """For each uid that has edges with these labels, the uids at their other ends.

        An engine that users do not query in a graph language may leave out `wasDerivedFrom`.
        """

    def reach(
        self, uids: Collection[Uid], labels: Labels, reverse: bool = False, limit: int = ALL
    ) -> set[Uid]:
        """Every uid that is reachable along one or more edges with these labels, or at least `limit` of them."""

    def find(self, index: Index, limit: int, after: Hit | None = None, order: Order = "arrival") -> list[Hit]:
        """A page of a list, starting past `after`. `oldest` is the order of hits, and `newest` its reverse.

        A page of one term's nodes, or of one node's steps or activities, should not cost the whole list. In the
        order of arrival that holds only for the term of a kind.
        """

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        """For each of the terms that is in use, the uids of the documents that have it."""

    def count(self, index: Index, limit: int | None = None) -> int:
        """The length of a list. With a limit, it may stop counting there."""


class Store(View, Protocol):
    """Safe to share between threads."""

    def update(
        self, uids: Collection[Uid], change: Callable[[Documents], Change], exclusive: bool = False
    ) -> None:
        """Load the documents, pass them to `change`, and commit its result, in one isolated transaction.

        `change` is called again if the transaction has to be retried. If it is `exclusive`, no other update
        overlaps it, so whatever `change` reads from the store still holds when it commits, and no other update
        commits on the strength of what it read before. Raises `Unstorable` if it can never succeed.
        """

    def snapshot(self) -> AbstractContextManager[View]:
        """A view of one state of the store, for one thread at a time. It does not hold up writers.

        The state is that of the first read. Until then, the engine is not asked anything.
        """

    def purge(self) -> None:
        """Erase from the disk what has been replaced or removed, as far as the engine can."""

    def close(self) -> None: ...


@runtime_checkable
class Migratable(Protocol):
    """A database server's store, whose other methods raise `OutdatedStore` until it is migrated."""

    def migration(self) -> "Migration | None":
        """Begin or resume the migration, if one is needed. From then on, format 1's programs refuse the store."""


class Migration(Protocol):
    """An engine's part in moving a store from format 1. After a kill, it can be begun again."""

    target: Store
    """Where the converted nodes go. It may hold some already. It is closed with the store."""

    def documents(self) -> Iterator[str]:
        """Every document of format 1, the notes too, in the order of arrival."""

    def count(self) -> int:
        """How many documents of format 1 there are."""

    def finish(self) -> None:
        """Make the target the store."""


class Stamp(NamedTuple):
    """What a database server says of the store in it."""

    version: int
    """0 if there is none."""
    migration: str | None
    """The stage of an unfinished migration: `COPYING`, or `CLEARING` once the old data may be incomplete."""

    @property
    def is_outdated(self) -> bool:
        return 0 < self.version < FORMAT_VERSION or self.migration is not None


COPYING, CLEARING = "copying", "clearing"


def check_format(version: int, store: object) -> None:
    """Refuse a store or dump that a newer provtrace wrote."""
    if version > FORMAT_VERSION:
        raise ProvtraceError(
            f"The store {store} has format {version}, and this provtrace reads up to {FORMAT_VERSION}. "
            "Upgrade provtrace."
        )


def pages_of_kind(view: View, kind: Kind) -> Iterator[Documents]:
    """Yield every document of a kind, few at a time if each may be large."""
    return pages(view, Span.of(kind), 20 if kind in (Kind.REJECTED, Kind.IMPORT) else 1000)


def pages(view: View, index: Index, size: int = 1000, order: Order = "arrival") -> Iterator[Documents]:
    """Yield every document of a list, a page at a time."""
    after = None
    while hits := view.find(index, size, after, order):
        documents = view.load([hit.uid for hit in hits])
        yield {hit.uid: documents[hit.uid] for hit in hits if hit.uid in documents}
        if len(hits) < size:
            return
        after = hits[-1]


def closure(start: Collection[Uid], neighbours: Callable[[Collection[Uid]], set[Uid]]) -> set[Uid]:
    """Compute `reach` by breadth-first search, for when the engine cannot do it in one query."""
    reached: set[Uid] = set()
    frontier = start
    while frontier := neighbours(frontier) - reached:
        reached |= frontier
    return reached
