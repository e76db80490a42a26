"""What a format provides to be imported: an entry point in the group `provtrace.readers` names a `Reader`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from provtrace.readers.source import HEAD_LINES, Source
from provtrace.settings import Settings

if TYPE_CHECKING:
    from provtrace.schema.items import Item

Lines = Iterable[tuple[str, bytes]]
"""Pairs of a place, such as `file:12`, and the line there."""


class LeftOut(NamedTuple):
    """Input that a reader passed over, although nothing is wrong with it. The import adds up those of a kind."""

    what: str
    """A plural, such as "lines that are not about provenance"."""
    place: str
    """Where the first of them is, such as `file:12`."""
    number: int = 1


class Reader(NamedTuple):
    description: str
    """How "format not recognised" lists it, such as "a WfFormat trace"."""
    read: Callable[[Source], Iterable[dict[str, Any] | Item | LeftOut]]
    """Yields a message for each run, as a dict whose `activity` has a `service` and an `id`."""
    recognises: Callable[[Source], float] = lambda source: False
    """Tells by the file's name or first lines whether it has this format: True, False, or a likelihood
    in between. The likeliest reader gets the file, and in a tie another package's wins over ours."""
    guesses: Callable[[Source], float] = lambda source: False
    """The same, but it is asked only if no reader recognises the file, and so it may look at all of it."""
    finds: Callable[[Path], Path | None] = lambda folder: None
    """Gives the record that a folder holds or is, if any. It is asked about every folder in one that is imported."""


def line_reader(
    description: str,
    is_record: Callable[[bytes], bool],
    read: Callable[[Lines, Settings], Iterable[Item | LeftOut]],
    also_as_json: bool = False,
) -> Reader:
    """A reader that streams a format with one record a line.

    With `also_as_json`, it also takes a JSON list of records, or one record spread over several lines.
    """

    def recognises(source: Source) -> float:
        # One good line is enough, since the others may be damaged. But it may be an item of a list.
        return 0 if source.starts_json_list else sum(map(is_record, source.head)) / HEAD_LINES

    def guesses(source: Source) -> bool:
        return also_as_json and any(map(is_record, source.json_items[:HEAD_LINES]))

    def read_source(source: Source) -> Iterable[Item | LeftOut]:
        if recognises(source):
            return read(source.lines(), source.settings)
        items = ((f"{source.name}, item {n}", item) for n, item in enumerate(source.json_items, 1))
        return read(items, source.settings)

    return Reader(description, read_source, recognises, guesses)
