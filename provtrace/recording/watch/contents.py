"""Takes the versions of the files that a job touched, also of those that it has since changed."""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from provtrace.recording.threads import for_each
from provtrace.recording.watch.history import History
from provtrace.recording.watch.ledger import Found, Ledger
from provtrace.recording.watch.scope import holds_private_key
from provtrace.schema.files import LARGE_BYTES, Stamp

WORTH_A_THREAD_BYTES = 2**20

_BLOCK = 2**18
_KEY_BYTES = 2**15


class Private(Exception):
    """The file holds a private key."""


class Contents:
    def __init__(
        self, ledger: Ledger, history: History, before: Iterable[Found], after: Iterable[Found]
    ) -> None:
        """`before` and `after` the job, these files have been read already."""
        self._ledger, self._history = ledger, history
        self._before, self._after = ({file[:2]: file for file in files} for files in (before, after))

    def read_ahead(self, paths: Iterable[str]) -> None:
        """Read those of the files that are worth it several at a time."""

        def read_one(file: tuple[str, Stamp]) -> None:
            self._after[file] = read(*file)

        stamped = ((path, stamp) for path in paths if (stamp := stamp_of(path)))
        files = {(path, stamp) for path, stamp in stamped if WORTH_A_THREAD_BYTES < stamp.size <= LARGE_BYTES}
        for_each(read_one, list(files - self._after.keys() - self._before.keys()))

    def now(self, path: str, stamp: Stamp) -> Found:
        """Raises `Private`."""
        return self._after.get((path, stamp)) or read(path, stamp)

    def as_found(self, file: Found) -> Found:
        """The same, with its checksum if that can still be had. Raises `Private`."""
        if file.checksum or file.stamp.size > LARGE_BYTES:
            return file
        if known := self._before.get(file[:2]):
            return known
        for place in self._ledger.places(file):
            stamp, write = stamp_of(place), self._ledger.writes.get(place)
            has_grown = write and write.how == "appended" and write.kept and write.kept[:2] == file[:2]
            if stamp == file.stamp or (has_grown and stamp and stamp.size >= file.stamp.size):
                return Found(file.path, file.stamp, self.now(place, file.stamp).checksum)
        return self._history.recorded(file.path, file.stamp) or file


def read(path: str, stamp: Stamp) -> Found:
    """With the checksum of as many bytes as the stamp says, unless it is large or unreadable. Raises `Private`."""
    if stamp.size > LARGE_BYTES:
        return Found(path, stamp)
    digest, left = hashlib.sha256(), stamp.size
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        while left and (block := file.read(min(left, _BLOCK))):
            if stamp.size < _KEY_BYTES and holds_private_key(block):
                raise Private
            digest.update(block)
            left -= len(block)
        return Found(path, stamp, None if left else f"sha256:{digest.hexdigest()}")
    return Found(path, stamp)


def stamp_of(path: str) -> Stamp | None:
    """None unless a regular file is there."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None
