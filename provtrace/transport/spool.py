"""A folder where messages wait, one file each. Any number of users and hosts may share it.

A file's name says where it is going: `TIME-RANDOM.broker.json`, `TIME-RANDOM.KEY.store.json` or
`TIME-RANDOM.KEY.server.json`. The file `stores/KEY` describes that store or server. With no key, it is not known.
"""

import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Self

from provtrace.disk import make_folder_within, make_private_folder, write_atomically
from provtrace.errors import BadMessage, ProvtraceError
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.items import weight
from provtrace.settings import Settings
from provtrace.transport.batch import Batch, batched
from provtrace.transport.destination import UNKNOWN_STORE, Destination
from provtrace.wording import counted

WATCHING = "watching"
"""The folder in the spool that has the log of each watched step, until the step is recorded."""

_FOR_BROKER = ".broker.json"
_FOR_STORE = ".store.json"
_FOR_SERVER = ".server.json"
_ENDINGS = (_FOR_BROKER, _FOR_STORE, _FOR_SERVER)
_ADDRESSED = re.compile(r"\.([0-9a-f]{16})\.(?:store|server)\.json$")


class Spool:
    """A spool folder. The settings decide where new messages are addressed to, and which ones are taken."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder, self._settings = folder, settings
        self._own = Destination.of(settings, folder)
        self._server = Destination.of_server(settings.server) if settings.server else None
        self._is_own = cache(partial(self._own.is_same_store, spool=folder))

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.spool_folder, settings)

    def put(self, envelope: Envelope, address: str | None = None) -> Path:
        """Write a message durably. By default it is addressed to the broker, or else the server, or else the store."""
        try:
            make_private_folder(self.folder)
            path = self.folder / f"{time.time_ns()}-{os.urandom(8).hex()}{address or self.address()}"
            write_atomically(path, envelope.to_json())
        except OSError as error:
            raise self._unusable(error) from error
        return path

    def waiting(self) -> list[Path]:
        """List every message, oldest first."""
        try:
            names = os.listdir(self.folder)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise self._unusable(error) from error
        return [self.folder / name for name in sorted(names) if name.endswith(_ENDINGS)]

    def for_store(self, paths: Iterable[Path], or_unknown: bool = True) -> list[Path]:
        """Select the messages for the store in the settings.

        With a broker set, only those whose job named that store count. With none, `or_unknown` adds those whose
        destination is not known.
        """
        no_broker = self._settings.broker is None

        def is_taken(path: Path, store: Destination | None) -> bool:
            if store:
                return self._is_own(store) and (store.chosen or no_broker)
            return or_unknown and no_broker and path.name.endswith(_FOR_STORE)

        return [path for path, store in self._with_stores(paths) if is_taken(path, store)]

    def for_broker(self, paths: Iterable[Path]) -> list[Path]:
        """Select the messages to publish: all but those whose job named a server or some other store."""
        return [path for path, store in self._with_stores(paths) if not self._is_kept_for(store)]

    def for_server(self, paths: Iterable[Path], or_unknown: bool = False) -> list[Path]:
        """Select the messages for the server in the settings. `or_unknown` adds those with no destination."""

        def is_taken(path: Path, destination: Destination | None) -> bool:
            return (
                destination == self._server if destination else or_unknown and path.name.endswith(_FOR_STORE)
            )

        return [path for path, store in self._with_stores(paths) if self._server and is_taken(path, store)]

    def describe(self, paths: Iterable[Path]) -> list[str]:
        """Say, for each destination, how many of these messages wait for it and how to deliver them."""

        def fate(path: Path, destination: Destination | None) -> str:
            if destination and destination.is_server:
                flag = "" if destination == self._server else f" --server {destination.name}"
                return f"for {destination.name}. See: provtrace flush{flag}"
            if destination and self._is_kept_for(destination):
                return f"for {destination.name}. Pass that as --store."
            lacks_broker = path.name.endswith(_FOR_BROKER) and not self._settings.broker
            return f"not yet sent. See: provtrace flush{' --broker URL' if lacks_broker else ''}"

        fates = Counter(fate(*each) for each in self._with_stores(paths))
        return [f"The spool holds {counted(count, 'message')} {text}" for text, count in fates.items()]

    def read(self, paths: Iterable[Path], size: int) -> Iterator[list[tuple[Path, Envelope | Unreadable]]]:
        """Read the files in batches, skipping any that another process has delivered meanwhile."""
        return batched(self._read_each(paths), size, lambda entry: weight(entry[1]))

    def batches(self, size: int) -> Iterator[Batch]:
        """Read, in one pass, the messages for the store in the settings."""
        for entries in self.read(self.for_store(self.waiting()), size):
            paths, messages = zip(*entries, strict=True)
            yield Batch(list(messages), partial(self.discard, paths))

    def discard(self, paths: Iterable[Path]) -> None:
        for path in paths:
            # In a sticky folder only its owner may delete it. Until then it is sent again, which is harmless.
            with suppress(FileNotFoundError, PermissionError):
                path.unlink()

    def address(self) -> str:
        """The end of a new file's name. The destination's description is written first, if it is missing."""
        if self._settings.broker:
            return _FOR_BROKER
        if self._settings.store == UNKNOWN_STORE and not self._server:
            return _FOR_STORE
        destination = self._server or self._own
        if not (description := self.folder / "stores" / destination.key).exists():
            make_folder_within(self.folder, description.parent)
            write_atomically(description, destination.to_json())
        return f".{destination.key}{_FOR_SERVER if self._server else _FOR_STORE}"

    def _with_stores(self, paths: Iterable[Path]) -> Iterator[tuple[Path, Destination | None]]:
        described = cache(self._described)
        for path in paths:
            addressed = _ADDRESSED.search(path.name)
            yield path, addressed and described(addressed[1])

    def _described(self, key: str) -> Destination:
        for known in filter(None, (self._own, self._server)):
            if key == known.key:
                return known
        try:
            return Destination.from_json((self.folder / "stores" / key).read_bytes())
        except (OSError, ValueError, RecursionError):
            return Destination((), chosen=True)

    def _is_kept_for(self, store: Destination | None) -> bool:
        """Whether a message must wait for this store, and not be published.

        With a broker set, one for a default store is published: its job had no settings, perhaps because its
        node reaches no broker.
        """
        if store is None or self._settings.broker is None:
            return store is not None
        return store.chosen and not self._is_own(store)

    def _read_each(self, paths: Iterable[Path]) -> Iterator[tuple[Path, Envelope | Unreadable]]:
        for path in paths:
            try:
                content = path.read_bytes()
            except FileNotFoundError:  # another process has delivered it
                continue
            except OSError as error:
                raise self._unusable(error) from error
            try:
                yield path, Envelope.from_json(content)
            except BadMessage as error:
                yield path, Unreadable(content, f"{path}: {error}")

    def _unusable(self, error: OSError) -> ProvtraceError:
        return ProvtraceError(
            f"Cannot use the spool {self.folder}: {error}. Fix that, or set PROVTRACE_SPOOL."
        )
