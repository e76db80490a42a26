"""The order of lists: by time, either way, and then by id."""

from collections.abc import Iterable
from typing import Literal, TypeVar

from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Node
from provtrace.schema.times import Time

N = TypeVar("N", bound=Node)

Order = Literal["newest", "oldest"]
"""Which come first."""
Rank = str
"""Sorts as its node does in a list. It is one string, since a list may have millions."""


def rank(node: Node, order: Order) -> Rank:
    return f"{time_rank(node.listed_at(), order)}{getattr(node, 'id', '')}\0{node.uid}"


def time_rank(time: Time, order: Order) -> Rank:
    """What the ranks of all the nodes with this time start with."""
    return f"{2**63 + (-time if order == 'newest' else time):016x}"


def uid_of(rank: Rank) -> Uid:
    return rank.rpartition("\0")[2]


def by_time(nodes: Iterable[N], order: Order = "newest") -> list[N]:
    return sorted(nodes, key=lambda node: rank(node, order))
