"""Receipts: small files in the spool that say how each output was written.

Later steps check their inputs against them, and so need no broker, server or store.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import IO, Self

import msgspec
from msgspec.structs import replace

from provtrace.disk import make_folder_within, write_atomically
from provtrace.schema.files import Stamp, Version
from provtrace.schema.times import now
from provtrace.transport.spool import WATCHING

_LOCK_SECONDS = 20


class Receipt(msgspec.Struct, frozen=True, omit_defaults=True):
    """The last recorded writing of an artifact."""

    id: str
    time: int
    kind: str | None = None
    checksum: str | None = None
    mtime_ns: int = 0
    callers: tuple[str, ...] = ()
    """The activities that the writer ran inside."""
    size: int = 0
    others: "tuple[Receipt, ...]" = ()
    """More that is kept under the same key."""

    @classmethod
    def of(cls, version: Version, kind: str | None = None, callers: tuple[str, ...] = ()) -> Self:
        stamp = version.stamp
        return cls(version.id, now(), kind, version.checksum, stamp.mtime_ns, callers, stamp.size)

    def is_of(self, stamp: Stamp) -> bool:
        """Whether the file has not been written since."""
        return self.mtime_ns == stamp.mtime_ns and self.size in (0, stamp.size)


class Receipts:
    """The receipts in one spool, keyed by a URI, a checksum, the name of a setup, or the id of a large file."""

    def __init__(self, spool: Path) -> None:
        self._spool = spool

    def get(self, key: str) -> Receipt | None:
        return _read(self._path(key))

    def put(self, key: str, receipt: Receipt) -> None:
        path = self._path(key)
        make_folder_within(self._spool, path.parent)
        write_atomically(path, msgspec.json.encode(receipt), durable=False)

    def all(self, key: str) -> list[Receipt]:
        receipt = self.get(key)
        return [*receipt.others, replace(receipt, others=())] if receipt else []

    def put_all(self, key: str, receipts: list[Receipt]) -> None:
        if receipts:
            self.put(key, replace(receipts[-1], others=tuple(receipts[:-1])))
        else:
            self.delete(self._path(key))

    def oldest_open_step_ns(self) -> int | None:
        """When the first of the watched steps began that are not recorded yet, apart from this process's own."""
        with suppress(OSError, ValueError):
            names = (name.split("-") for name in os.listdir(self._spool / WATCHING))
            return min(int(began) for began, process, _ in names if int(process) != os.getpid())
        return None

    @contextmanager
    def locked(self, key: str) -> Iterator[None]:
        """Take turns with other steps at a receipt. If the file system has no locks, or that takes long, go ahead."""
        with ExitStack() as stack:
            with suppress(OSError):
                make_folder_within(self._spool, folder := self._path(key).parent)
                lock = stack.enter_context((folder / ".lock").open("a"))
                with suppress(OSError):
                    os.fchmod(lock.fileno(), folder.stat().st_mode & 0o666)
                deadline = time.monotonic() + _LOCK_SECONDS
                while not _takes(lock) and time.monotonic() < deadline:
                    time.sleep(0.005)
            yield

    def before(self, time: int) -> dict[Path, str]:
        """The file of each receipt from before a time, and the id that it tells of."""
        receipts = ((path, _read(path)) for path in self._spool.glob("receipts/*/[!.]*"))
        return {path: receipt.id for path, receipt in receipts if receipt and receipt.time < time}

    def delete(self, path: Path) -> bool:
        """Whether it could be deleted. In a shared spool it may be someone else's."""
        with suppress(OSError):
            path.unlink()
            return True
        return False

    def _path(self, key: str) -> Path:
        name = file_name(key)
        return self._spool / "receipts" / name[:2] / name


def _takes(lock: IO[str]) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _read(path: Path) -> Receipt | None:
    with suppress(OSError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=Receipt)
    return None


def file_name(key: str) -> str:
    return blake2b(ascii(key).encode(), digest_size=16).hexdigest()
