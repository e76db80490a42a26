"""Receipts: small files in the spool that say how each output was written.

Later steps check their inputs against them, and so need no broker, server or store.
"""

from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import msgspec

from provtrace.disk import make_folder_within, write_atomically


class Receipt(msgspec.Struct, frozen=True, omit_defaults=True):
    """The last recorded writing of an artifact."""

    id: str
    time: int
    kind: str | None = None
    checksum: str | None = None
    mtime_ns: int = 0
    callers: tuple[str, ...] = ()
    """The activities that the writer ran inside."""


class Receipts:
    """The receipts in one spool, keyed by a URI, a checksum, the name of a setup, or the id of a large file."""

    def __init__(self, spool: Path) -> None:
        self._spool = spool

    def get(self, key: str) -> Receipt | None:
        with suppress(OSError, ValueError):
            return msgspec.json.decode(self._path(key).read_bytes(), type=Receipt)
        return None

    def put(self, key: str, receipt: Receipt) -> None:
        path = self._path(key)
        make_folder_within(self._spool, path.parent)
        write_atomically(path, msgspec.json.encode(receipt), durable=False)

    def _path(self, key: str) -> Path:
        name = file_name(key)
        return self._spool / "receipts" / name[:2] / name


def file_name(key: str) -> str:
    return blake2b(ascii(key).encode(), digest_size=16).hexdigest()
