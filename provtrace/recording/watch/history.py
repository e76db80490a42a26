"""What the receipts of other steps tell of a job's files, and the receipts that the job leaves for them."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path

from provtrace.recording.receipts import Receipt, Receipts
from provtrace.recording.watch.ledger import Found
from provtrace.schema.files import Stamp, Version

MOST_RECEIPTS = 2000
"""How many a step leaves for undeclared outputs. Each is a file, and clusters ration those."""

_MOST_UNCLAIMED = 500


class History:
    def __init__(
        self, receipts: Receipts, callers: tuple[str, ...] = (), killed_ns: int | None = None
    ) -> None:
        """`killed_ns` is given for a step that is finished late, when others may have run since."""
        self._receipts, self._callers, self._killed_ns = receipts, callers, killed_ns

    def receipt(self, path: str) -> Receipt | None:
        return self._receipts.get(_uri(path))

    def recorded(self, path: str, stamp: Stamp) -> Found | None:
        """The file with its checksum, if a step left it at the path as it is."""
        receipt = self.receipt(path)
        return Found(path, stamp, receipt.checksum) if receipt and receipt.is_of(stamp) else None

    def in_turn(self, path: str) -> AbstractContextManager[None]:
        return self._receipts.locked(_uri(path))

    def has_receipt_since(self, path: str, time_ns: int) -> bool:
        return (receipt := self.receipt(path)) is not None and 1000 * receipt.time > time_ns

    def was_written_since(self, path: str) -> bool:
        """Whether a later step has written what this killed one had."""
        return self._killed_ns is not None and self.has_receipt_since(path, self._killed_ns)

    def note_unclaimed(self, files: Iterable[Found]) -> None:
        """Keep what the job found of files that a step may have written which is still running, or was killed."""
        if (since_ns := self._receipts.oldest_open_step_ns()) is None:
            return
        for file in islice((file for file in files if file.stamp.mtime_ns > since_ns), _MOST_UNCLAIMED):
            if not self.recorded(file.path, file.stamp):
                with self._receipts.locked(key := f"unclaimed:{_uri(file.path)}"):
                    new = Receipt.of(version(file))
                    others = [each for each in self._receipts.all(key) if each.id != new.id]
                    self._receipts.put_all(key, [*others, new][-_MOST_UNCLAIMED:])

    def claim(self, path: str, since_ns: int) -> list[Found]:
        """What other steps have found at a path that the job wrote, and is newer than the job. The oldest is first."""
        if not self._receipts.get(key := f"unclaimed:{_uri(path)}"):
            return []
        with self._receipts.locked(key):
            noted = sorted(self._receipts.all(key), key=lambda each: each.mtime_ns)
            self._receipts.put_all(key, [each for each in noted if each.mtime_ns <= since_ns])
        newer = (each for each in noted if each.mtime_ns > since_ns)
        return [Found(path, Stamp(0, each.size, each.mtime_ns), each.checksum) for each in newer]

    def note_written(self, file: Found) -> None:
        if not self.was_written_since(file.path):
            self._receipts.put(_uri(file.path), Receipt.of(version(file), None, self._callers))


def version(file: Found) -> Version:
    return Version.of(Path(file.path), file.stamp, file.checksum)


def found(version: Version) -> Found:
    return Found(str(version.path), version.stamp, version.checksum)


def _uri(path: str) -> str:
    return Path(path).as_uri()
