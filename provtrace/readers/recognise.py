"""Works out which installed reader a file is for, and reads the file with it."""

import os
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

from provtrace import plugins
from provtrace.errors import BadFile, ProvtraceError
from provtrace.extras import MissingExtra
from provtrace.plugins import BrokenPlugin, Plugin
from provtrace.readers.reader import LeftOut, Reader
from provtrace.readers.source import Context, Source
from provtrace.readers.unsupported import NO_RECORDS, explanation
from provtrace.schema import lenient_json
from provtrace.schema.items import Item
from provtrace.schema.masking import mask
from provtrace.schema.splitting import messages_for
from provtrace.settings import Settings

Installed = tuple[Plugin, Reader]


def records_in(folder: Path) -> list[tuple[Path, Installed]]:
    """The workflow tools' records at any depth, each with its reader. Hidden folders are not searched.

    The oldest comes first, since a tool that runs another writes its record after that one.
    """
    readers, found = _readers(), dict[Path, Installed]()
    for parent, folders, _ in os.walk(folder):
        for plugin, reader in readers:
            with plugin.blamed(f"failed to look at {parent}"):
                found |= {record: (plugin, reader) for record in [reader.finds(Path(parent))] if record}
        folders[:] = [] if Path(parent) in found else [name for name in folders if not name.startswith(".")]
    if not found:
        raise BadFile(f"{folder} {NO_RECORDS}")
    return sorted(found.items(), key=lambda each: (each[0].stat().st_mtime_ns, each[0]))


def read(
    file: IO[bytes],
    name: str,
    settings: Settings,
    context: Context | None = None,
    installed: Installed | None = None,
) -> Iterator[Item | LeftOut]:
    """Yield what the file holds. Raises `BadFile` if it cannot be read, perhaps after some items."""
    source = Source(file, name, settings, context)
    plugin, reader = installed or _reader_for(source)
    try:
        with plugin.blamed("failed"):
            for item in reader.read(source):
                yield from [item] if isinstance(item, Item | LeftOut) else _addressed(item, settings)
    except (BrokenPlugin, MissingExtra) as error:
        raise BadFile(f"{name}: {error}") from error


def _readers() -> list[Installed]:
    return list(plugins.working("provtrace.readers", Reader))


def _reader_for(source: Source) -> Installed:
    readers = _readers()
    if found := _likeliest(readers, attrgetter("recognises"), source):
        return found
    if explained := explanation(source):
        raise BadFile(f"{source.name} {explained}")
    if not source.document:
        raise BadFile(f"{source.name} is empty.")
    if found := _likeliest(readers, attrgetter("guesses"), source):
        return found
    detail = f" ({source.json_error})" if source.json_error else ""
    expected = "; ".join(reader.description for _, reader in readers)
    raise BadFile(f"{source.name}: format not recognised{detail}. Expected, in UTF-8, one of: {expected}.")


def _likeliest(
    readers: list[Installed], test: Callable[[Reader], Callable[[Source], float]], source: Source
) -> Installed | None:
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
            body: dict[str, Any] = lenient_json.decode(lenient_json.encode(message))
            return [*messages_for(settings.scenario, service, str(id), body, settings)]
    raise ValueError("each message must be a dict whose `activity` has a `service` and an `id`")
