"""Relay-style connections."""

from collections.abc import Callable
from typing import Generic, TypeVar

import strawberry

from provtrace.api.fields import field
from provtrace.library.browsing import Listing, Member

T = TypeVar("T")


@strawberry.type
class PageInfo:
    has_next_page: bool
    has_previous_page: bool
    start_cursor: str | None
    end_cursor: str | None


@strawberry.type
class Item(Generic[T]):
    cursor: str
    node: T


@strawberry.type(description="One page of a list. Pass `pageInfo.endCursor` as `after` for the next.")
class Connection(Generic[T]):
    listing: strawberry.Private[Listing]
    present: strawberry.Private[Callable[[list[Member]], list[T]]]

    @field
    def total_count(self) -> int:
        return self.listing.total()

    @field
    def nodes(self) -> list[T]:
        return self.present(self.listing.members())

    @field
    def edges(self) -> list[Item[T]]:
        page, members = self.listing.page(), self.listing.members()
        pairs = zip(members, self.present(members), strict=True)
        return [Item(cursor=page.cursor(member.node.uid), node=node) for member, node in pairs]

    @field
    def page_info(self) -> PageInfo:
        uids = list((page := self.listing.page()).places)
        return PageInfo(
            has_next_page=page.has_next,
            has_previous_page=page.window.after is not None,
            start_cursor=page.cursor(uids[0]) if uids else None,
            end_cursor=page.cursor(uids[-1]) if uids else None,
        )
