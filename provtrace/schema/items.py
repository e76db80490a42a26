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
    """How much of a batch it takes, which goes by the memory that it needs.

    That follows its number of ids and values far more than its length. A list of short ids weighs about its bytes.
    """
    return item.size if isinstance(item, Facts) else max(12 * item.body.count(b","), len(item.body) // 8)
