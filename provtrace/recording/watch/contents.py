"""Takes the checksums of the files that a job touched, also of those that it has since changed."""

import hashlib
import os
from collections.abc import Iterable
from itertools import chain

from provtrace.recording.threads import for_each
from provtrace.recording.watch.ledger import Found, stamp_of
from provtrace.recording.watch.scope import holds_private_key
from provtrace.recording.watch.survey import Survey
from provtrace.schema.files import LARGE_BYTES, Stamp

_BLOCK = 2**18
_KEY_BYTES = 2**15
_WORTH_A_THREAD_BYTES = 2**20


class Contents:
    """For a file that is not the user's, or that turns out to be private, its methods return None."""

    def __init__(self, survey: Survey, outputs: Iterable[Found]) -> None:
        """The `outputs` have been read already, after the job."""
        self._survey, self._ledger = survey, survey.ledger
        self._before = {file[:2]: file for file in survey.baseline.known}
        self._after: dict[tuple[str, Stamp], Found | None] = {file[:2]: file for file in outputs}
        self._read_ahead()

    def now(self, path: str, stamp: Stamp) -> Found | None:
        if not (file := self._after.get((path, stamp)) or read(path, stamp)):
            self._survey.private.add(path)
        return file

    def as_found(self, file: Found) -> Found | None:
        """The same, with its checksum if that can still be had."""
        survey = self._survey
        if not survey.is_own(file.path):
            return None
        if file.checksum or file.stamp.size > LARGE_BYTES:
            return file
        if known := self._before.get(file[:2]):
            return known
        for place in self._ledger.places(file):
            if (stamp := stamp_of(place)) == file.stamp or (stamp and self._has_grown(file, place, stamp)):
                there = self.now(place, file.stamp)
                return there if place == file.path else there and there._replace(path=file.path)
        if recorded := survey.history.recorded(file.path, file.stamp):
            return recorded
        if survey.baseline.launch and file.stamp.mtime_ns > survey.baseline.began_ns:
            return None  # another rank of this step was writing it
        survey.doubt(f"{os.path.basename(file.path)} changed before its checksum was taken")
        return file

    def _has_grown(self, file: Found, place: str, stamp: Stamp) -> bool:
        write = self._ledger.writes.get(place)
        kept = write.kept if write and write.how == "appended" else None
        return kept is not None and kept[:2] == file[:2] and stamp.size >= file.stamp.size

    def _read_ahead(self) -> None:
        """Read the larger files several at a time."""

        def read_one(file: tuple[str, Stamp]) -> None:
            self._after[file] = read(*file)

        larger = (
            each.file.path for each in self._ledger.reads if each.file.stamp.size > _WORTH_A_THREAD_BYTES
        )
        written = (path for path, write in self._ledger.writes.items() if not write.kept)
        stamped = ((path, stamp_of(path)) for path in filter(self._survey.is_own, chain(larger, written)))
        files = {(path, stamp) for path, stamp in stamped if stamp and stamp.size > _WORTH_A_THREAD_BYTES}
        for_each(read_one, list(files - self._after.keys() - self._before.keys()))


def read(path: str, stamp: Stamp) -> Found | None:
    """With the checksum of as many bytes as the stamp says, unless it is large or unreadable. None if it is private."""
    if stamp.size > LARGE_BYTES:
        return Found(path, stamp)
    digest, left = hashlib.sha256(), stamp.size
    try:
        file = os.open(
            path, os.O_RDONLY
        )  # a job may have read a million small files, and `open` takes longer
        try:
            while left and (block := os.read(file, min(left, _BLOCK))):
                if stamp.size < _KEY_BYTES and holds_private_key(block):
                    return None
                digest.update(block)
                left -= len(block)
        finally:
            os.close(file)
    except OSError:
        return Found(path, stamp)
    return Found(path, stamp, None if left else f"sha256:{digest.hexdigest()}")
