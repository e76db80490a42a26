"""Follows a job's events, to tell which files it found there and read, and which it wrote."""

import os
import stat
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from provtrace.recording.watch import events
from provtrace.recording.watch.events import Event
from provtrace.recording.watch.shelf import Shelf
from provtrace.schema.files import Stamp


class Found(NamedTuple):
    """A file as it was before the job touched it."""

    path: str
    stamp: Stamp
    checksum: str | None = None


class Read(NamedTuple):
    file: Found
    time_ns: int
    is_code: bool = False


class Write(NamedTuple):
    how: Literal["replaced", "appended", "patched", "updated"]
    """Only an `updated` file was open for reading too."""
    kept: Found | None = None
    """What may remain in it from before the job."""


class Ledger:
    def __init__(self) -> None:
        self.reads: Shelf[Read] = Shelf()
        self.writes: Shelf[Write] = Shelf()
        self.handed: Shelf[Read] = Shelf()
        """What the job wrote, and a step inside it then read."""
        self._moved: Shelf[str] = Shelf()
        self._origins: dict[str, str] = {}
        self._real_folder = lru_cache(1024)(os.path.realpath)

    def read(self, event: Event, is_code: bool = False, checksum: str | None = None) -> str | None:
        """Returns the key of the read, or None if the job made the file itself."""
        write = self.writes.get(event.path)
        if file := write.kept if write else Found(event.path, event.stamp, checksum):
            return self.add_read(Read(file, event.time_ns, is_code))
        return None

    def add_read(self, read: Read) -> str:
        key = key_of(read.file.path, read.file.stamp)
        if not (known := self.reads.get(key)):
            self.reads.put(key, read)
        elif read.is_code and not known.is_code:
            self.reads.put(key, known._replace(is_code=True))
        return key

    def write(self, event: Event) -> None:
        flags, write = event.detail, self.writes.get(event.path)
        is_readable = flags & os.O_ACCMODE == os.O_RDWR
        found = Found(event.path, event.stamp)
        if write and event.stamp.size and not event.name:  # a program has inherited it
            return
        if flags & os.O_APPEND and (not write or write.how == "appended"):
            write = write or Write("appended", found if event.stamp.size else None)
        elif not event.stamp.size or flags & os.O_TRUNC:
            write = Write("replaced")
        elif not write or (write.kept and write.how != "updated"):
            write = Write("updated" if is_readable else "patched", write.kept if write else found)
        self.writes.put(event.path, write)

    def truncate(self, event: Event) -> None:
        """Fortran replaces a file by writing from its start, and cutting it off where it has got to."""
        write = self.writes.get(event.path)
        if not event.stamp.size or (write and write.how == "updated" and event.detail == event.stamp.size):
            self.overwrite(event)
        elif write and write.how == "appended":
            self.writes.put(event.path, write._replace(how="patched"))

    def overwrite(self, event: Event) -> None:
        self.writes.put(event.path, Write("replaced"))

    def move(self, event: Event) -> None:
        """A rename, or a hard link."""
        old = self._real(event.name)
        # A file that had no name yet is linked by its descriptor.
        found = None if old.startswith("/proc/") else Found(old, event.stamp)
        write = self.writes.get(old) or Write("patched", found)
        if event.kind == events.MOVED:
            self.writes.put(old, None)
        self.writes.put(event.path, write)
        self._moved.put(str(event.stamp.inode), event.path)

    def move_folder(self, event: Event, recorded: Callable[[str, Stamp], Found | None]) -> None:
        """Of the files that were in it already, those that a step made count as moved. The rest are not read."""
        old = self._real(event.name.rstrip("/"))
        for path, write in list(self.writes.items(f"{old}/")):
            self.writes.put(path, None)
            self.writes.put(event.path + path.removeprefix(old), write)
        self._moved.put(old, event.path)
        origin = self._origins[event.path] = self._origins.pop(old, old)
        paths = (f"{folder}/{name}" for folder, _, names in os.walk(event.path) for name in names)
        for path in (path for path in paths if not self.writes.get(path)):
            if (stamp := stamp_of(path)) and (
                file := recorded(origin + path.removeprefix(event.path), stamp)
            ):
                self.writes.put(path, Write("patched", file))

    def callee_read(self, event: Event) -> None:
        """Its detail says whether the callee printed to the job, which then depends on what the callee read."""
        write = self.writes.get(event.path)
        if write and not (write.kept and write.kept[:2] == (event.path, event.stamp)):
            file = _as_seen(event)
            self.handed.put(_content_key(file), Read(file, event.time_ns))
            if write.kept:
                self.read(event._replace(time_ns=0))
            self.callee_wrote(event)
        elif event.detail:
            self.read(event, checksum=event.name or None)

    def callee_wrote(self, event: Event) -> None:
        """From here on, the file is the job's only if it changes again."""
        if self.writes.get(event.path):
            self.writes.put(event.path, Write("patched", _as_seen(event)))

    def was_handed(self, file: Found) -> bool:
        return self.handed.get(_content_key(file)) is not None

    def places(self, file: Found) -> Iterator[str]:
        """Where a file's content may be now."""
        path = self._moved.get(str(file.stamp.inode)) or file.path
        if not ((write := self.writes.get(path)) and write.kept is None):
            yield path
        if path != file.path and not self.writes.get(file.path):
            yield file.path
        folder = path
        while folder := folder.rpartition("/")[0]:
            if moved := self._moved.get(folder):
                yield moved + path.removeprefix(folder)

    def _real(self, name: str) -> str:
        folder, _, last = name.rpartition("/")
        return f"{self._real_folder(folder or '/').rstrip('/')}/{last}"


def key_of(path: str, stamp: Stamp) -> str:
    return f"{path}\0{stamp.size} {stamp.mtime_ns}"


def _content_key(file: Found) -> str:
    return f"{file.path}\0{file.checksum}"


def _as_seen(event: Event) -> Found:
    return Found(event.path, event.stamp, event.name or None)


def stamp_of(path: str) -> Stamp | None:
    """None unless a regular file is there."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return Stamp.from_status(status) if stat.S_ISREG(status.st_mode) else None
