"""Files of messages: `{"exchange": ..., "routingKey": ..., "body": ...}`, one a line."""

from collections.abc import Iterable, Iterator

from provtrace.errors import BadMessage
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.settings import Settings


def is_envelope(line: bytes) -> bool:
    try:
        Envelope.from_json(line)
    except BadMessage:
        return False
    return True


def read(
    lines: Iterable[tuple[int, bytes]], place: str, settings: Settings
) -> Iterator[Envelope | Unreadable]:
    for number, line in lines:
        if line.strip():
            try:
                yield Envelope.from_json(line, settings.scenario)
            except BadMessage as error:
                yield Unreadable(line.rstrip(b"\r\n"), f"{place}{number}: {error}")
