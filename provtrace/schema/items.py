"""The items that a source of provenance yields: messages, unreadable records, and ready-made nodes."""

from typing import NamedTuple

from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.nodes import Node


class Facts(NamedTuple):
    """Nodes that no message can express, such as a template. They are stored in one transaction."""

    nodes: list[Node]
    size: int = 0


Item = Envelope | Unreadable | Facts


def weight(item: Item) -> int:
    """The item's size in bytes, for limiting a batch."""
    return item.size if isinstance(item, Facts) else len(item.body)
