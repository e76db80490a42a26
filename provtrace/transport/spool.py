"""A folder where messages wait, one file each. Any number of users and hosts may share it."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from provtrace.disk import make_private_folder, write_atomically
from provtrace.errors import BadMessage, ProvtraceError
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.settings import Settings
from provtrace.transport.batch import Batch, batched

_FOR_BROKER = ".broker.json"
_FOR_STORE = ".store.json"


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.spool_folder)

    def put(self, envelope: Envelope, for_broker: bool) -> Path:
        suffix = _FOR_BROKER if for_broker else _FOR_STORE
        path = self.folder / f"{time.time_ns()}-{os.urandom(8).hex()}{suffix}"
        try:
            make_private_folder(self.folder)
            write_atomically(path, envelope.to_json())
        except OSError as error:
            raise self._unusable(error) from error
        return path

    def waiting(self, for_store_only: bool = False) -> list[Path]:
        """Oldest first."""
        suffixes = _FOR_STORE if for_store_only else (_FOR_STORE, _FOR_BROKER)
        try:
            return sorted(path for path in self.folder.iterdir() if path.name.endswith(suffixes))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise self._unusable(error) from error

    def read(self, paths: Iterable[Path], size: int) -> Iterator[list[tuple[Path, Envelope | Unreadable]]]:
        return batched(self._read_each(paths), size, lambda entry: len(entry[1].body))

    def batches(self, size: int) -> Iterator[Batch]:
        """One pass over the messages that were never meant for a broker."""
        for entries in self.read(self.waiting(for_store_only=True), size):
            paths, messages = zip(*entries, strict=True)
            yield Batch(list(messages), partial(self.discard, paths))

    def discard(self, paths: Iterable[Path]) -> None:
        for path in paths:
            # In a sticky folder only its owner may; until then it is sent again, which is harmless.
            with suppress(FileNotFoundError, PermissionError):
                path.unlink()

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
