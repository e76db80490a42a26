"""What every source yields."""

from typing import NamedTuple

from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.nodes import Node


class Facts(NamedTuple):
    """What no message can state. The nodes are stored together."""

    nodes: list[Node]
    size: int = 0


Item = Envelope | Unreadable | Facts


def weight(item: Item) -> int:
    return item.size if isinstance(item, Facts) else len(item.body)
