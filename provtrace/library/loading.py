"""Opens the files and folders of an import, and reads them in batches."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeGuard

from provtrace.errors import BadFile
from provtrace.library.backend import Load
from provtrace.schema.files import as_text, file_version
from provtrace.schema.imported import Records
from provtrace.schema.items import Facts, Item, weight
from provtrace.schema.masking import mask
from provtrace.schema.nodes import ImportedFile
from provtrace.settings import Settings
from provtrace.transport.batch import batched

if TYPE_CHECKING:
    from provtrace.readers.recognise import Installed

File = str | os.PathLike[str] | IO[bytes]
Progress = Callable[[str, int, int | None], object]


class Loading:
    def __init__(self, settings: Settings, records: Records | None, progress: Progress | None) -> None:
        """Without `records`, the messages are to be published."""
        self._settings, self._records = settings, records
        self._progress = progress or (lambda work, done, total: None)
        self.unreadable: list[str] = []
        self.left_out: list[str] = []

    def batches_of(self, files: Iterable[File]) -> Iterator[Iterator[Load]]:
        """Each run of batches must be stored before the next is read, since a tool's steps are joined with others'."""
        from provtrace.readers.recognise import records_in  # slow to import

        for is_folder, some in groupby(files, lambda file: _is_path(file) and os.path.isdir(file)):
            if not is_folder:
                yield chain.from_iterable(self._batches(file, file) for file in some)
                continue
            for folder in some:
                with self._tolerating(_name(folder)):
                    for record, reader in records_in(Path(_name(folder))):
                        yield self._batches(record, folder, reader)

    def _batches(self, file: File, named: File, reader: Installed | None = None) -> Iterator[Load]:
        """`named` is what the user gave, and may later retract."""
        name, done = _name(file), 0
        with self._tolerating(name), ExitStack() as stack:
            if not isinstance(file, str | os.PathLike):
                opened = file
            else:
                opened = io.BytesIO() if os.path.isdir(file) else stack.enter_context(open(file, "rb"))
            note = self._note_for(named)
            size = os.path.getsize(name) if _is_path(file) and os.path.isfile(name) else None
            path = Path(name) if _is_path(file) and (size is not None or os.path.isdir(name)) else None
            for batch in batched(self._items(opened, name, path, reader), self._settings.batch_size, weight):
                yield Load(batch, None if isinstance(batch[0], Facts) and batch[0].is_restored else note)
                done += len(batch)
                if not reader:  # which reports its own
                    self._progress(f"{Path(name).name}: {done:,} records", opened.tell() if size else 0, size)

    def _items(
        self, file: IO[bytes], name: str, path: Path | None, reader: Installed | None
    ) -> Iterator[Item]:
        """What was read before a fault of the whole file is kept."""
        from provtrace.readers.reader import LeftOut  # these are slow to import
        from provtrace.readers.recognise import read
        from provtrace.readers.source import Context

        omitted: dict[str, LeftOut] = {}
        with self._tolerating(name):
            for item in read(
                file, name, self._settings, Context(path, self._records, self._progress), reader
            ):
                if isinstance(item, LeftOut):
                    first = omitted.get(item.what) or item._replace(number=0)
                    omitted[item.what] = first._replace(number=first.number + item.number)
                elif isinstance(item, Facts) and not self._records:
                    raise BadFile("Only messages can be published. Import this file without --publish.")
                else:
                    yield item
        for what, place, number in omitted.values():
            self.left_out.append(self._masked(f"Left out {what}: {number:,}, the first at {place}."))

    @contextmanager
    def _tolerating(self, name: str) -> Iterator[None]:
        try:
            yield
        except BadFile as error:
            self.unreadable.append(self._masked(str(error)))
        except OSError as error:
            self.unreadable.append(self._masked(f"Cannot read {error.filename or name}: {error.strerror}."))

    def _masked(self, text: str) -> str:
        masked: str = mask(as_text(text), self._settings.not_secret)
        return masked

    def _note_for(self, file: File) -> ImportedFile | None:
        """A pipe or an open file has no name by which to retract it."""
        if _is_path(file) and os.path.isdir(file):
            return ImportedFile(Path(file).resolve().as_uri(), "folder", self._settings.scenario)
        if not (_is_path(file) and os.path.isfile(file)):
            return None
        version = file_version(Path(file))
        return ImportedFile(version.uri, version.tag, self._settings.scenario)


def _is_path(file: File) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(file, str | os.PathLike)


def _name(file: File) -> str:
    name = os.fspath(file) if _is_path(file) else str(getattr(file, "name", "-"))
    return "-" if name == "<stdin>" else name
