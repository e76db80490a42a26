"""How much of each list an answer is to have, and in which order. Lists of the graph become `Nodes` here."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

import msgspec

from provtrace.errors import UsageError
from provtrace.graph.chronology import Order, uid_of
from provtrace.graph.lists import COUNTED, SHORT, NodeList, Ranking, type_of
from provtrace.graph.reading import Reading
from provtrace.questions.answers import Node, describe
from provtrace.questions.paged import Again, Nodes
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.identity import Uid

T = TypeVar("T")

FIRST_PAGE = SHORT


class Extent(msgspec.Struct, frozen=True):
    order: Order = "newest"
    limit: int | None = None
    glance: int | None = None
    """If only so many are likely to be read, the rest come later, and a very long list is not counted."""

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise UsageError("`limit` must be at least 1. Leave it out to get all.")

    def cut(self, reading: Reading, items: list[T]) -> list[T]:
        """As many as the limit allows, with a remark if that is not all."""
        if self.limit is None or len(items) <= self.limit:
            return items
        if (
            remark := f"The limit of {self.limit:,} cuts a list short. There are more."
        ) not in reading.remarks:
            reading.remarks.append(remark)
        return items[: self.limit]


GLANCE = Extent(glance=10)
"""For a list on a page."""


def front_of(
    reading: Reading, listed: NodeList, extent: Extent, again: Again | None, size: int | None = None
) -> Nodes[Any]:
    """The list with at least `size` of its uids, or a page of them. `again` asks for more, if there is an index."""
    if (size := extent.limit or size or extent.glance or FIRST_PAGE) < 0:
        raise UsageError("`size` cannot be negative.")
    front = listed.front(size, extent.order)
    if isinstance(front, Ranking):
        return _whole(reading, [*map(uid_of, front.ranks)], dict(front.types.most_common()), extent)
    uids = [hit.uid for hit in front]
    if len(uids) <= size:
        return _whole(reading, uids, None, extent)
    if extent.limit:
        return Nodes(uids := extent.cut(reading, uids), _first_page(reading, uids), None)
    return Nodes(
        uids := uids[:size],
        _first_page(reading, uids),
        listed.known_length(extent.glance and COUNTED),
        again=again,
    )


def in_time_order(reading: Reading, uids: Collection[Uid], extent: Extent) -> Nodes[Any]:
    return front_of(reading, NodeList(reading.graph, lambda: set(uids)), extent, None)


def as_ordered(reading: Reading, ordered: Sequence[nodes.Described]) -> Nodes[Any]:
    """Stored nodes whose order has a meaning of its own."""
    types = dict(Counter(map(type_of, ordered)).most_common())
    return _whole(reading, [node.uid for node in ordered], types, Extent())


@served()
def page(reading: Reading, uids: list[Uid]) -> list[Node | None]:
    """These nodes, or as many from the start as the server's limit allows. One that is gone is None."""
    uids = uids[: reading.nodes.limit]
    found = reading.graph.load(uids, nodes.Node)
    return [describe(node) if isinstance(node := found.get(uid), nodes.Described) else None for uid in uids]


def _whole(reading: Reading, uids: list[Uid], types: dict[str, int] | None, extent: Extent) -> Nodes[Any]:
    return Nodes(
        shown := extent.cut(reading, uids), _first_page(reading, shown[: extent.glance]), len(uids), types
    )


def _first_page(reading: Reading, uids: list[Uid]) -> list[Node]:
    return [node for node in page(reading, uids[:FIRST_PAGE]) if node]
