"""A list of nodes that may be long. It comes with its first page, and fetches the others as they are read."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import Any, NamedTuple, Self, TypeVar, overload

from provtrace.questions import display
from provtrace.questions.answers import Described, doubted
from provtrace.schema.identity import Uid
from provtrace.store import ALL

N = TypeVar("N", bound=Described, covariant=True)

LATER_PAGE = 10_000
_GROWTH = 10


class Again(NamedTuple):
    """A served function that gives the first `size` nodes of a list, with its other arguments."""

    name: str
    arguments: dict[str, Any]


class Nodes(Sequence[N]):
    """A read-only list of nodes. One that is removed from the store before it is read drops out.

    A list that came without all its uids asks again for ten times as many, from the start. So the last answer
    covers one state of the store, where a cursor would miss an entity that is written again meanwhile.
    """

    call: Callable[[str, dict[str, Any]], Any]
    """Runs the served function with this name."""

    def __init__(
        self,
        uids: list[Uid],
        first: Iterable[N],
        total: int | None,
        types: dict[str, int] | None = None,
        again: Again | None = None,
        doubts: dict[Uid, str] | None = None,
    ) -> None:
        self.uids, self.again, self.doubts = uids, again, doubts or {}
        self.loaded = {node.key: doubted(node, self.doubts) for node in first}
        self.total = total
        """How many there are, also beyond a `limit`. None if there are more than it has found so far."""
        self.types = types
        """How many there are of each type, the most frequent first. None if that would take reading them."""

    @classmethod
    def of(cls, nodes: Sequence[N]) -> Self:
        return cls([node.key for node in nodes], nodes, len(nodes))

    def doubting(self, doubts: Mapping[Uid, str]) -> Self:
        """The same list, in which the nodes with a doubt are marked as uncertain."""
        self.doubts = {uid: doubts[uid] for uid in self.uids if uid in doubts} if doubts else {}
        for node in self.loaded.values() if self.doubts else ():
            doubted(node, self.doubts)
        return self

    @property
    def is_fetched(self) -> bool:
        return self.again is None and len(self.loaded) >= len(self.uids)

    def __len__(self) -> int:
        if self.again and self.total is not None:
            return self.total
        self._extend(ALL)
        return len(self.uids)

    def __bool__(self) -> bool:
        return self._has(0)

    def __iter__(self) -> Iterator[N]:
        return self._at(count())

    def __reversed__(self) -> Iterator[N]:
        return reversed(list(self))

    @overload
    def __getitem__(self, index: int) -> N: ...
    @overload
    def __getitem__(self, index: slice) -> list[N]: ...
    def __getitem__(self, index: int | slice) -> N | list[N]:
        bounds = (index.start or 0, index.stop, index.step or 1) if isinstance(index, slice) else (index,)
        if any(bound is None or bound < 0 for bound in bounds):  # it counts from the end
            self._extend(ALL)
        while True:
            places = range(ALL if self.again else len(self.uids))[index]
            if not isinstance(places, int):
                return [*self._at(places)]
            if self._has(places):
                return self.loaded[self.uids[places]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Nodes | list) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy is a plain list, since it cannot fetch."""
        return list, (list(self),)

    def __repr__(self) -> str:
        return display.text(self)

    def _repr_html_(self) -> str:
        return display.html(self)

    def _at(self, places: Iterable[int]) -> Iterator[N]:
        return (self.loaded[self.uids[place]] for place in takewhile(self._has, places))

    def _has(self, place: int) -> bool:
        """Whether there is a node at this place, which is then loaded."""
        while place >= len(self.uids) and self.again:
            self._extend(min(ALL, _GROWTH * max(place, 1)))
        while place < len(self.uids) and self.uids[place] not in self.loaded:
            self._fetch(place - place % LATER_PAGE)
        return place < len(self.uids) or (self.again is not None and self._has(place))

    def _extend(self, size: int) -> None:
        if self.again:
            longer = self.call(self.again.name, self.again.arguments | {"size": size})
            self.uids = list(dict.fromkeys(self.uids + longer.uids))
            self.loaded = longer.loaded | self.loaded
            self.again, self.types = longer.again, longer.types
            self.total = longer.total if self.again else len(self.uids)

    def _fetch(self, start: int) -> None:
        """Pages grow as the list is read, since each costs a walk upstream while a recall stands."""
        end = start + max(LATER_PAGE, len(self.loaded) // LATER_PAGE * LATER_PAGE)
        missing = [uid for uid in self.uids[start:end] if uid not in self.loaded]
        sent = dict(zip(missing, self.call("page", {"uids": missing}), strict=False))  # it may send fewer
        self.loaded |= {uid: doubted(node, self.doubts) for uid, node in sent.items() if node}
        if gone := {uid for uid, node in sent.items() if not node}:
            self.uids = [uid for uid in self.uids if uid not in gone]
            self.total = self.total and self.total - len(gone)
