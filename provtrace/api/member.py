"""Turns the nodes that a browser reaches into their GraphQL types."""

from collections.abc import Iterable
from functools import singledispatch
from typing import Any

from provtrace.api.connection import Connection
from provtrace.library.browsing import Listing, Member
from provtrace.schema.nodes import Node


@singledispatch
def typed(node: Node, member: Member) -> object:
    """The node as its GraphQL type. Each type registers here."""
    raise TypeError(f"{node.uid} has no GraphQL type")


def present(members: Iterable[Member]) -> list[Any]:
    return [typed(member.node, member) for member in members]


def many(member: Member, relation: str) -> list[Any]:
    return present(member.neighbours(relation))


def one(member: Member, relation: str) -> Any | None:
    return next(iter(many(member, relation)), None)


def connection(listing: Listing) -> Connection[Any]:
    return Connection(listing=listing, present=lambda: present(listing.members()))
