"""Turns the nodes that a browser reaches into their GraphQL types."""

from collections.abc import Iterable
from functools import singledispatch
from typing import Any

import strawberry

from provtrace.api.connection import Connection
from provtrace.api.order import Order
from provtrace.library.browsing import Listing, Member, Window
from provtrace.schema.nodes import Node


@singledispatch
def typed(node: Node, member: Member) -> object:
    """The node as its GraphQL type. Each type registers here."""
    raise TypeError(f"{node.uid} has no GraphQL type")


def present(members: Iterable[Member]) -> list[Any]:
    return [typed(member.node, member) for member in members]


def window(first: int | None = None, after: str | None = None, order: Order = Order.NEWEST) -> Window:
    return Window.of(first, after, order.value)


def many(
    member: Member,
    relation: str,
    first: int | None = None,
    after: str | None = None,
    order: Order = Order.NEWEST,
) -> list[Any]:
    return present(member.neighbours(relation, window(first, after, order)).members())


def neighbours(relation: str, description: str | None = None, default: Order = Order.NEWEST) -> Any:
    """A field for a plain list of a node's neighbours, which is whole unless `first` is given."""

    def resolve(root: Any, first: int | None = None, after: str | None = None, order: Order = default):  # type: ignore[no-untyped-def]
        return many(root.member, relation, first, after, order)

    return strawberry.field(resolve, description=description)


def one(member: Member, relation: str) -> Any | None:
    return next(iter(many(member, relation)), None)


def connection(listing: Listing) -> Connection[Any]:
    return Connection(listing=listing, present=present)
