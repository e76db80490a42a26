"""A list of nodes that may be long. It comes with its first page, and fetches the others as they are read."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar, cast, overload

from provtrace.errors import NotFound
from provtrace.graph.reading import Reading
from provtrace.questions import display
from provtrace.questions.answers import Described, Node, describe
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.identity import Uid

N = TypeVar("N", bound=Described, covariant=True)

FIRST_PAGE = 1000
LATER_PAGE = 10_000


class Nodes(Sequence[N]):
    """A read-only list of nodes. Which nodes it holds, and in what order, is settled when the question is asked."""

    fetch: Callable[[list[Uid]], list[Any]]

    def __init__(self, uids: list[Uid], types: dict[str, int], first: Iterable[N]) -> None:
        self.uids = uids
        self.types = types
        """How many there are of each type, the most frequent first."""
        self.loaded = {node.uid: node for node in first}

    def __len__(self) -> int:
        return len(self.uids)

    def __iter__(self) -> Iterator[N]:
        return map(self._at, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> N: ...
    @overload
    def __getitem__(self, index: slice) -> list[N]: ...
    def __getitem__(self, index: int | slice) -> N | list[N]:
        places = range(len(self))[index]
        return self._at(places) if isinstance(places, int) else [*map(self._at, places)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Nodes | list) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy is a plain list, since it cannot fetch."""
        return list, (list(self),)

    def __repr__(self) -> str:
        return display.text(self)

    def _repr_html_(self) -> str:
        return display.html(self)

    def _at(self, place: int) -> N:
        while (uid := self.uids[place]) not in self.loaded:  # a server may send less than a page
            start = place - place % LATER_PAGE
            missing = [each for each in self.uids[start : start + LATER_PAGE] if each not in self.loaded]
            self.loaded |= {node.uid: node for node in self.fetch(missing)}
        return self.loaded[uid]


def by_id(reading: Reading, uids: Collection[Uid]) -> Nodes[Any]:
    found = reading.graph.load(uids, nodes.Described).values()
    return paged(reading, sorted(found, key=lambda node: (node.id, node.uid)))


def paged(reading: Reading, ordered: Sequence[nodes.Described]) -> Nodes[Any]:
    types = Counter(node.value("type") or getattr(node, "service", None) or "(no type)" for node in ordered)
    first = map(describe, ordered[: min(FIRST_PAGE, reading.nodes.limit)])
    return Nodes([node.uid for node in ordered], dict(types.most_common()), first)


@served()
def page(reading: Reading, uids: list[Uid]) -> list[Node]:
    """These nodes, or as many from the start as the server's limit allows."""
    uids = uids[: reading.nodes.limit]
    found = cast(dict[Uid, object], reading.graph.load(uids, nodes.Described))
    if gone := [uid for uid in uids if not isinstance(found.get(uid), nodes.Described)]:
        raise NotFound(f"{gone[0]!r:.60} is no longer in the store. Ask the question again.")
    return [describe(cast(nodes.Described, found[uid])) for uid in uids]
