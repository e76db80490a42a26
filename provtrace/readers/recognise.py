"""Works out which installed reader a file is for, and reads the file with it."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import IO, Any

import msgspec

from provtrace import plugins
from provtrace.errors import BadFile, ProvtraceError
from provtrace.extras import MissingExtra
from provtrace.plugins import BrokenPlugin, Plugin
from provtrace.readers.reader import LeftOut, Reader
from provtrace.readers.source import Source
from provtrace.schema.items import Item
from provtrace.schema.masking import mask
from provtrace.schema.splitting import messages_for
from provtrace.settings import Settings

_Installed = tuple[Plugin, Reader]


def read(file: IO[bytes], name: str, settings: Settings) -> Iterator[Item | LeftOut]:
    """Yield what the file holds. Raises `BadFile` if it cannot be read, perhaps after some items."""
    source = Source(file, name, settings)
    plugin, reader = _reader_for(source)
    try:
        with plugin.blamed("failed"):
            for item in reader.read(source):
                yield from [item] if isinstance(item, Item | LeftOut) else _addressed(item, settings)
    except (BrokenPlugin, MissingExtra) as error:
        raise BadFile(f"{name}: {error}") from error


def _reader_for(source: Source) -> _Installed:
    readers = list(plugins.working("provtrace.readers", Reader))
    if found := _likeliest(readers, attrgetter("recognises"), source):
        return found
    if not source.document:
        raise BadFile(f"{source.name} is empty.")
    if found := _likeliest(readers, attrgetter("guesses"), source):
        return found
    detail = f" ({source.json_error})" if source.json_error else ""
    expected = "; ".join(reader.description for _, reader in readers)
    raise BadFile(f"{source.name}: format not recognised{detail}. Expected, in UTF-8, one of: {expected}.")


def _likeliest(
    readers: list[_Installed], test: Callable[[Reader], Callable[[Source], float]], source: Source
) -> _Installed | None:
    def likelihood(plugin: Plugin, reader: Reader) -> float:
        try:
            with plugin.blamed(f"failed to look at {source.name}"):
                answer = test(reader)(source)
                return answer if isinstance(answer, float) else bool(answer)  # such as a regex's match
        except ProvtraceError as error:
            plugins.warn(mask(str(error), source.settings.not_secret))
            return 0

    likely = {(score, not it[0].is_ours): it for it in reversed(readers) if (score := likelihood(*it)) > 0}
    return likely[max(likely)] if likely else None


def _addressed(message: dict[str, Any], settings: Settings) -> list[Item]:
    """Put a reader's message in an envelope, or in several if it is too large for one."""
    match message:
        case {"activity": {"service": str(service), "id": str() | int() as id}} if service and id != "":
            body = msgspec.to_builtins(message)
            return [*messages_for(settings.scenario, service, str(id), body, settings)]
    raise ValueError("each message must be a dict whose `activity` has a `service` and an `id`")
