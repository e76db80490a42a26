"""The argument `order`."""

from enum import Enum

import strawberry


@strawberry.enum(
    description="Which come first. Nodes that have no time, as agents, are in the order of their ids."
)
class Order(Enum):
    NEWEST = "newest"
    OLDEST = "oldest"
