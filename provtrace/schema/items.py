"""The items that a source of provenance yields: messages, unreadable records, and ready-made nodes."""

from typing import NamedTuple

from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.nodes import Node


class Facts(NamedTuple):
    """What no message can express, such as a PROV record or a template. It holds no summaries: those are derived."""

    nodes: list[Node]
    size: int = 0
    is_restored: bool = False
    """They come from a dump, which has its own notes of the files that they came from."""


Item = Envelope | Unreadable | Facts


def weight(item: Item) -> int:
    """The item's size in bytes, for limiting a batch."""
    return item.size if isinstance(item, Facts) else len(item.body)
