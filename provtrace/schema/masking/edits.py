"""Replaces parts of a text, and leaves the rest as it is."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from provtrace.schema.masking.names import MASK


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str = MASK


def is_masked_at(text: str, position: int) -> bool:
    """Whether a mask starts here. If so, what follows it is not secret, like the table in `password=***/orders`."""
    return re.compile(rf"{re.escape(MASK)}(?!\w)").match(text, position) is not None


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Apply the edits. Those that overlap become one, with the replacement of the outermost."""
    parts, position = list[str](), 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if start >= position:
            parts += text[position:start], replacement
        position = max(position, end)
    return "".join([*parts, text[position:]])
