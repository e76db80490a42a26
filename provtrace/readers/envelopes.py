"""Reads files of messages, with one `{"exchange": ..., "routingKey": ..., "body": ...}` a line."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from provtrace.errors import BadMessage
from provtrace.readers.reader import LeftOut, Lines, line_reader
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.rejection import reason_for
from provtrace.settings import Settings

T = TypeVar("T")

_OTHER_KEYS = "keys of envelopes other than exchange, routingKey and body"


def recognises(line: bytes) -> bool:
    try:
        Envelope.from_json(line)
    except BadMessage:
        return False
    return True


def read(lines: Lines, settings: Settings) -> Iterator[Envelope | Unreadable | LeftOut]:
    def read_line(line: bytes) -> list[Envelope | LeftOut]:
        others: list[str] = []
        envelope = Envelope.from_json(line, settings.scenario, others)
        return [envelope, LeftOut(_OTHER_KEYS, "", len(others))] if others else [envelope]

    return read_each(lines, read_line)


def read_each(
    lines: Lines, read_line: Callable[[bytes], Iterable[T]], complaint: str = ""
) -> Iterator[T | Unreadable]:
    """Apply `read_line` to each line. A line on which it fails becomes an `Unreadable`, and the rest go on.

    A `LeftOut` gets the line's place.
    """
    for place, line in lines:
        try:
            items: Iterable[T | Unreadable] = list(read_line(line))
        except MemoryError:
            raise
        except Exception as error:  # noqa: BLE001
            items = [Unreadable(line.rstrip(b"\r\n"), f"{place}: {complaint}{reason_for(error)}")]
        for item in items:
            yield item._replace(place=place) if isinstance(item, LeftOut) else item


READER = line_reader("messages in envelopes", recognises, read, also_as_json=True)
