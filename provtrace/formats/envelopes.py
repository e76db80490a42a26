"""Files of messages: `{"exchange": ..., "routingKey": ..., "body": ...}`, one a line."""

from collections.abc import Iterable, Iterator

from provtrace.errors import BadMessage
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.settings import Settings

Lines = Iterable[tuple[str, bytes]]
"""Each behind its place, such as `file:12`."""


def recognises(line: bytes) -> bool:
    try:
        Envelope.from_json(line)
    except BadMessage:
        return False
    return True


def read(lines: Lines, settings: Settings) -> Iterator[Envelope | Unreadable]:
    for place, line in lines:
        try:
            yield Envelope.from_json(line, settings.scenario)
        except BadMessage as error:
            yield Unreadable(line.rstrip(b"\r\n"), f"{place}: {error}")
