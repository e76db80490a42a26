"""What the receipts of other steps tell of a job's files, and the receipts that the job leaves for them."""

from contextlib import AbstractContextManager
from pathlib import Path

from provtrace.recording.receipts import Receipt, Receipts
from provtrace.recording.watch.ledger import Found
from provtrace.schema.files import Stamp, Version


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

    def was_written_since(self, path: str) -> bool:
        return bool(
            self._killed_ns and (receipt := self.receipt(path)) and 1000 * receipt.time > self._killed_ns
        )

    def note_replaced(self, file: Found) -> None:
        """Keep what a file was before the job changed it, in case it is the output of a step that was killed."""
        if not self.recorded(file.path, file.stamp):
            self._receipts.put(f"unclaimed:{_uri(file.path)}", Receipt.of(version(file)))

    def claim(self, path: str, since_ns: int) -> Found | None:
        """For a killed step: what a later one found at the path, if that was written after this one began."""
        key = f"unclaimed:{_uri(path)}"
        if not ((receipt := self._receipts.get(key)) and receipt.mtime_ns > since_ns):
            return None
        self._receipts.discard(key)
        return Found(path, Stamp(0, receipt.size, receipt.mtime_ns), receipt.checksum)

    def note_written(self, file: Found) -> None:
        if not self.was_written_since(file.path):
            self._receipts.put(_uri(file.path), Receipt.of(version(file), None, self._callers))


def version(file: Found) -> Version:
    return Version.of(Path(file.path), file.stamp, file.checksum)


def found(version: Version) -> Found:
    return Found(str(version.path), version.stamp, version.checksum)


def _uri(path: str) -> str:
    return Path(path).as_uri()
