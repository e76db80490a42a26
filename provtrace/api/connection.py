"""Relay-style connections."""

from collections.abc import Callable
from typing import Generic, TypeVar

import strawberry

from provtrace.api.fields import field
from provtrace.library.browsing import Listing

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
    present: strawberry.Private[Callable[[], list[T]]]

    @field
    def total_count(self) -> int:
        return self.listing.page.total()

    @field
    def nodes(self) -> list[T]:
        return self.present()

    @field
    def edges(self) -> list[Item[T]]:
        cursors = map(self.listing.page.cursor, self.listing.page.uids)
        return [Item(cursor=c, node=n) for c, n in zip(cursors, self.present(), strict=True)]

    @field
    def page_info(self) -> PageInfo:
        page = self.listing.page
        return PageInfo(
            has_next_page=page.has_next,
            has_previous_page=page.has_previous,
            start_cursor=page.cursor(page.uids[0]) if page.uids else None,
            end_cursor=page.cursor(page.uids[-1]) if page.uids else None,
        )
