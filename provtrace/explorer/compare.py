"""How two results differ. Each difference is spelled so that it can be seen."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from starlette.responses import Response

from provtrace.errors import Ambiguous, UnknownName
from provtrace.explorer.lists import ROWS
from provtrace.explorer.rendering import spelled
from provtrace.explorer.visit import Visit
from provtrace.questions.diff import Difference
from provtrace.questions.labels import in_words
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import encode
from provtrace.schema.words import as_typed

_SHOWN = 6
_MOST_WORDS_COMPARED = 1000

Pieces = list[tuple[str, bool]]
"""A text in pieces, each with whether the other side lacks it."""


class Side(NamedTuple):
    shown: list[Pieces]
    texts: list[str]
    """All of its values."""


def diff(visit: Visit) -> Response:
    """`other` is an id, or else words to search for."""
    node, other = (
        visit.library.node(visit.text("id"), Kind.ENTITY, Kind.ACTIVITY),
        visit.text("other").strip(),
    )
    if not other:
        return visit.page("choose_other", node=node, others=visit.library.alike(node))
    try:
        answer = visit.library.diff(node, other)
    except (UnknownName, Ambiguous):
        found = visit.library.quick_search(other, node.kind, ROWS, visit.text("after") or None)
        meant = found.nodes or visit.library.near_misses(other, Kind[node.kind.upper()]).nodes
        return visit.page("choose_other", node=node, others=meant, cursor=found.cursor)
    return visit.page(
        "diff",
        node=answer.subjects[0],
        diff=answer,
        sides_of=sides_of,
        spelled_all=lambda values: [*map(_readable, values)],
    )


def sides_of(found: Difference) -> tuple[Side, Side]:
    """In the plainest spelling in which the two differ."""
    for spell in (_readable, encode):
        a, b = (
            [
                spell(value) + "".join(f" ({n:,}×)" for n in counts[place : place + 1])
                for place, value in enumerate(values)
            ]
            for values, counts in ((found.a, found.counts_a), (found.b, found.counts_b))
        )
        if a != b:
            break
    if a == b:
        b = [f"{text}, with other content" for text in b]
    return Side(_telling(a, b), a), Side(_telling(b, a), b)


def _readable(value: Any) -> str:
    if isinstance(value, str) and (file := re.fullmatch(r"(file:[^?]*)\?(?:sha256=(.{8}).*|(.*))", value)):
        return f"{as_typed(file[1])} ({file[2] or file[3]})"
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        return in_words(value)
    return "(not set)" if value is None else spelled(value)


def _telling(ours: list[str], theirs: list[str]) -> list[Pieces]:
    """All of a few values. Of many, those that the other side lacks, or else those from where the order differs."""
    if len(ours) == len(theirs) == 1:
        return [_marked(ours[0], theirs[0])]
    others, shown = set(theirs), ours
    if len(ours) > _SHOWN:
        first = next((n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), len(theirs))
        shown = [text for text in ours if text not in others] or ours[min(first, len(ours) - _SHOWN) :]
    return [[(text, text not in others)] for text in shown[:_SHOWN]]


def _marked(ours: str, theirs: str) -> Pieces:
    words: Sequence[list[str]] = [re.findall(r"\s+|[^\s/,;]+|[/,;]", text) for text in (ours, theirs)]
    if max(map(len, words)) > _MOST_WORDS_COMPARED:
        words = [text.splitlines(keepends=True) for text in (ours, theirs)]
    changes = SequenceMatcher(None, words[0], words[1], autojunk=False).get_opcodes()
    return [
        ("".join(words[0][start:end]), how != "equal") for how, start, end, _, _ in changes if start < end
    ]
