"""Labels nodes so that those which are shown together can be told apart, however little room there is."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple, TypeVar

from provtrace.questions.answers import Activity, Entity, Node
from provtrace.schema.identity import Uid
from provtrace.schema.terms import as_search_text
from provtrace.schema.times import iso_of

T = TypeVar("T")

_WORD_START = re.compile(r"(?<=[/.:\s])[^/.:\s]")
_DIGEST = re.compile("([0-9a-f]{8})[0-9a-f]{12,}")
_SHORTEST_SHARED = 12


class Label(NamedTuple):
    title: str
    note: str = ""
    """What tells it from others with the same title: its time, scenario or checksum."""

    def __str__(self) -> str:
        return f"{self.title} ({self.note})" if self.note else self.title


def labels_for(nodes: Iterable[Node]) -> dict[Uid, Label]:
    """By the nodes' keys. Files with one name get as many of their folders as it takes."""
    labels = {}
    for namesakes in _grouped(
        {node.key: node for node in nodes}.values(), lambda node: (node.kind, node.title)
    ):
        titles = _with_folders(namesakes)
        for twins in _grouped(namesakes, titles.__getitem__):
            for node, note in zip(twins, _notes(twins), strict=True):
                labels[node.key] = Label(titles[node], note)
    return labels


def when(moment: datetime | None) -> str:
    """To the second, in UTC."""
    return (iso_of(moment) or "")[:19].replace("T", " ")


def minute_of(node: Node) -> str:
    return when(node.time)[:16]


def in_words(value: object) -> str:
    """A JSON value without its brackets and quotes."""
    if isinstance(value, list):
        return "; ".join(map(in_words, value))
    if isinstance(value, dict):
        return ", ".join(f"{name} {in_words(item)}" for name, item in value.items() if item not in ([], {}))
    return "(none)" if value is None else as_search_text(value)


def shortened(texts: Collection[str], width: int) -> dict[str, str]:
    """Each text in so many letters. It loses first the start that it shares with another, and then its middle."""
    ordered, shared = sorted(set(texts)), defaultdict[str, int](int)
    for pair in pairwise(ordered):
        for text in pair:
            shared[text] = max(shared[text], _common_start(*pair))
    short = {text: _cut(text, shared[text], width) for text in ordered}
    for alike in _grouped(ordered, short.__getitem__):
        short |= _around_difference(alike, width) if alike[1:] else {}
    return short


def _with_folders(namesakes: list[Node]) -> dict[Node, str]:
    folders = {
        node.key: tuple(_DIGEST.sub(r"\1…", node.place.rstrip("/").removesuffix(node.title)).split("/")[:-1])
        for node in namesakes
        if isinstance(node, Entity) and not node.title.startswith(node.id)
    }
    places, depth = {*folders.values()}, 1
    if len(places) < 2:
        return {node: node.title for node in namesakes}
    while len({place[-depth:] for place in places}) < len(places):
        depth += 1
    return {node: "/".join([*folders.get(node.key, ())[-depth:], node.title]) for node in namesakes}


def _notes(twins: list[Node]) -> list[str]:
    """The first kind of fact in which all of them differ. A version that is not current always has its time."""
    if not twins[1:]:
        version = getattr(twins[0], "version", None)
        return [minute_of(twins[0]) or "earlier" if version and not version.is_current else ""]
    kinds = [
        [*map(minute_of, twins)],
        [when(node.time) for node in twins],
        [node.scenario if isinstance(node, Activity) else "" for node in twins],
        [node.group or "" for node in twins],
        [(getattr(node, "checksum", None) or "")[:15] for node in twins],
        [re.split("[/.:]", node.id)[-1][-24:] for node in twins],
    ]
    return next((notes for notes in kinds if len({*notes}) == len(twins)), [node.key[-8:] for node in twins])


def _cut(text: str, shared: int, width: int) -> str:
    if len(text) <= width:
        return text
    is_command = " " in text  # whose start says what it is
    starts = [] if is_command else [found.start() for found in _WORD_START.finditer(text, 0, shared + 1)]
    if starts and shared >= _SHORTEST_SHARED:
        text = "…" + text[next((start for start in starts if len(text) - start < width), starts[-1]) :]
    head = (width - 1) * (3 if is_command else 2) // 5
    return text if len(text) <= width else f"{text[:head]}…{text[head + 1 - width :]}"


def _around_difference(texts: list[str], width: int) -> dict[str, str]:
    """Keep the place where each first differs from the one most like it, and a command's start or a name's end."""
    short = {}
    for n, text in enumerate(texts):
        at = max(_common_start(text, other) for other in texts[max(0, n - 1) : n + 2] if other != text)
        head = text[: width // 4] if " " in text else ""
        word = max(text.rfind(mark, 0, at) for mark in (" " if head else "/.:")) + 1
        start = max(len(head), word, at - width // 3)
        kept = f"{head}{'…' * (start > len(head))}{text[start:]}"
        tail = "" if head else kept[-(width // 2) :]
        short[text] = kept if len(kept) <= width else f"{kept[: width - 1 - len(tail)]}…{tail}"
    return short


def _common_start(a: str, b: str) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [*groups.values()]
