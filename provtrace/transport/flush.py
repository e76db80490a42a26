"""Sends the messages that wait in the spool to the broker or the server."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from provtrace.errors import ProvtraceError
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.settings import Settings
from provtrace.transport.intake_report import Rejection
from provtrace.transport.spool import Spool
from provtrace.wording import counted

_BATCH_SIZE = 500
_COMMIT_SECONDS = 120  # a server may need this long for the largest message


class Sender(Protocol):
    def send(self, envelopes: Sequence[Envelope]) -> Sequence[Rejection | str | None]:
        """For each envelope: None if it was taken, a `Rejection` if it was set aside, or why it was not taken."""


class Flushed:
    """What became of the messages."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.sent = 0
        """How many have left the spool, including the rejected ones."""
        self.rejected: list[str] = []
        """The reason for each that the server has put in its rejected list."""
        self.staying: dict[Path, str] = {}
        """Those that are still in the spool, each with the reason."""

    def problems(self) -> list[str]:
        """Sentences for the user. There are none if all went well."""
        sentences = [
            f"{counted(count, 'message')} {fate}: {reason}"
            for fate, reasons in {"rejected": self.rejected, "not sent": self.staying.values()}.items()
            for reason, count in Counter(reasons).items()
        ]
        if self.rejected:
            sentences.append("The server keeps what it rejected. See: provtrace rejected")
        if self.staying:
            sentences.append(f"What was not sent waits in {self._folder} for: provtrace flush")
        return sentences


@contextmanager
def open_sender(settings: Settings, commit_seconds: float = _COMMIT_SECONDS) -> Iterator[Sender]:
    """A sender for the broker or, if none is set, for the server. Only that one's client is imported."""
    if settings.server and not settings.broker:
        from provtrace.transport.http import Server
        from provtrace.transport.posting import Poster

        with Server(settings.server, settings.token, commit_seconds) as server:
            yield Poster(server)
    else:
        from provtrace.transport.publisher import Publisher

        with Publisher(settings.require_broker(), settings.broker_timeout) as publisher:
            yield publisher


def flush(spool: Spool, paths: Sequence[Path], sender: Sender) -> Flushed:
    """Send these files, and delete each once its receipt is confirmed. A failure is reported, and not raised."""
    flushed = Flushed(spool.folder)
    try:
        for entries in spool.read(paths, _BATCH_SIZE):
            flushed.staying |= {path: item.reason for path, item in entries if isinstance(item, Unreadable)}
            envelopes = {path: item for path, item in entries if isinstance(item, Envelope)}
            for path, outcome in zip(envelopes, sender.send(list(envelopes.values())), strict=True):
                if isinstance(outcome, str):
                    flushed.staying[path] = outcome
                    continue
                spool.discard([path])
                flushed.sent += 1
                flushed.rejected += [outcome.reason] if outcome else []
    except ProvtraceError as error:
        flushed.staying = {path: str(error) for path in paths if os.path.exists(path)} | flushed.staying
    return flushed


def flush_to_server(settings: Settings) -> Flushed:
    """Send all that waits for the server in the settings. If nothing does, the server is not contacted."""
    spool = Spool.of(settings)
    if not (paths := spool.for_server(spool.waiting())):
        return Flushed(spool.folder)
    with open_sender(replace(settings, broker=None)) as sender:
        return flush(spool, paths, sender)
