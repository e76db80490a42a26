"""The log that preload.c writes: a file of events for each host, in one folder."""

import heapq
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from provtrace.schema.files import Stamp

OPENED, READ, TRUNCATED, OVERWRITTEN, OPENED_PIPE = "o", "r", "t", "v", "q"
MADE_FOLDER, ENTERED, RESOLVED = "e", "g", "n"
MOVED, MOVED_FOLDER, LINKED = "m", "d", "l"
STARTING, NOT_STARTED, STARTED, LOADED = "x", "f", "p", "c"
CALLEE_READ, CALLEE_WROTE = "k", "w"
"""A step inside the job writes these as it ends. The name is the file's checksum."""
CALLED = "a"
"""It writes this as it starts, with its frame as the name."""

NO_STAMP = Stamp(0, 0, 0)

_END = "\0\n"
_UNSPOILED = bytes(16)
_BLOCK = 2**16


class Event(NamedTuple):
    time_ns: int
    kind: str
    path: str = ""
    """The real path of the file."""
    stamp: Stamp = NO_STAMP
    name: str = ""
    """The path as the job spelled it, or the one that the file had before."""
    detail: int = 0
    """The flags of an open, the offset at a truncation, or the parent or child at a start."""
    host: str = ""
    image: int = 0
    """The process that loaded the program. Its forks have the same."""
    process: int = 0
    variables: tuple[str, ...] = ()

    @classmethod
    def here(
        cls, kind: str, path: str = "", stamp: Stamp = NO_STAMP, name: str = "", detail: int = 0
    ) -> Self:
        place = os.uname().nodename, os.getpid(), os.getpid()
        return cls(time.time_ns(), kind, path, stamp, name, detail, *place)


class Log:
    def __init__(self, folder: Path) -> None:
        self.folder, self._whole = folder, folder / "whole"
        self._offsets: dict[Path, int] = {}
        self._is_torn = False

    @classmethod
    def create(cls, folder: Path) -> Self:
        folder.mkdir(0o700)
        (log := cls(folder))._whole.write_bytes(_UNSPOILED)
        return log

    @property
    def is_whole(self) -> bool:
        with suppress(FileNotFoundError):
            return self._whole.read_bytes() == _UNSPOILED and not self._is_torn
        return False

    def skip_to_end(self) -> None:
        self._offsets = {path: path.stat().st_size for path in self._files()}

    def last_written_ns(self) -> int:
        return max(path.stat().st_mtime_ns for path in (self.folder, *self._files()))

    def events(self) -> Iterator[Event]:
        """Those since the last call, in the order of their times."""
        return heapq.merge(*map(self._read, self._files()), key=lambda event: event.time_ns)

    def append(self, events: Iterable[Event]) -> None:
        with (self.folder / f"{os.uname().nodename}.log").open("ab", buffering=0) as file:
            for each in events:
                numbers = each.time_ns, each.image, each.process, each.detail, *each.stamp
                header = " ".join([each.kind, *(f"{number:d}" for number in numbers)])
                file.write(os.fsencode(f"{header}\0{each.path}\0{each.name}{_END}"))

    def _files(self) -> list[Path]:
        return [self.folder / name for name in os.listdir(self.folder) if name.endswith(".log")]

    def _read(self, log: Path) -> Iterator[Event]:
        host = log.stem
        while records := self._next_records(log):
            for record in records:
                try:
                    header, path, name, *variables = record.split("\0")
                    kind, *numbers = header.split(" ")
                    now, image, process, detail, inode, size, mtime = map(int, numbers)
                except ValueError:
                    self._is_torn = True
                    continue
                stamp = Stamp(inode, size, mtime if mtime < 2**63 else mtime - 2**64)
                yield Event(now, kind, path, stamp, name, detail, host, image, process, (*variables,))

    def _next_records(self, log: Path) -> list[str]:
        """The file is opened for each block, since a job may have more hosts than we may have open files."""
        with log.open("rb") as file:
            file.seek(offset := self._offsets.get(log, 0))
            whole, end, rest = file.read(_BLOCK).rpartition(_END.encode())
        self._is_torn |= len(rest) == _BLOCK
        self._offsets[log] = offset + len(whole) + len(end)
        return os.fsdecode(whole).split(_END) if end else []
