"""Checksums files, and remembers the results for later imports."""

import hashlib
import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from provtrace.disk import make_folder_within
from provtrace.settings import Settings

_CHUNK_BYTES = 2**16
_WORTH_SAVING_BYTES = 2**24
_SAVED_AT_ONCE = 1000


class Digests:
    """The cache is a file that holds no names. If it cannot be used, files are merely read again."""

    def __init__(self, settings: Settings) -> None:
        self._known: dict[bytes, str] = {}
        self._unsaved: list[tuple[bytes, str]] = []
        self._cache: sqlite3.Connection | None = None
        with suppress(OSError, sqlite3.Error):
            home = Path(settings.home).expanduser()
            make_folder_within(home, home)
            cache = sqlite3.connect(home / "digests.db", timeout=1, check_same_thread=False)
            cache.execute("PRAGMA synchronous = OFF")
            cache.execute("CREATE TABLE IF NOT EXISTS digests (key PRIMARY KEY, digest) WITHOUT ROWID")
            self._cache = cache

    def of(self, path: Path, algorithm: str) -> str:
        """Such as `md5:9f2c...`. A file that has to be read gets its SHA-256 in the same pass."""
        status = path.stat()
        key = _key(status, algorithm)
        if digest := self._known.get(key) or self._saved(key):
            return digest
        hashes, began = (
            {name: hashlib.new(name, usedforsecurity=False) for name in {algorithm, "sha256"}},
            time.time_ns(),
        )
        with path.open("rb", buffering=0) as file:
            while chunk := file.read(_CHUNK_BYTES):
                for each in hashes.values():
                    each.update(chunk)
        digests = {_key(status, name): f"{name}:{each.hexdigest()}" for name, each in hashes.items()}
        self._known |= digests
        if status.st_ctime_ns + _grain(status) < began:  # else it may be written again with the same times
            self._unsaved += digests.items()
        if len(self._unsaved) >= _SAVED_AT_ONCE or status.st_size > _WORTH_SAVING_BYTES:
            self._save()
        return digests[key]

    def close(self) -> None:
        if self._cache:
            with closing(self._cache):
                self._save()

    def _saved(self, key: bytes) -> str | None:
        with suppress(sqlite3.Error):
            for (digest,) in (
                self._cache.execute("SELECT digest FROM digests WHERE key = ?", [key]) if self._cache else ()
            ):
                return str(digest)
        return None

    def _save(self) -> None:
        rows, self._unsaved = self._unsaved, []
        if self._cache:
            with suppress(sqlite3.Error), self._cache:
                self._cache.executemany("INSERT OR IGNORE INTO digests VALUES (?, ?)", rows)


def _key(status: os.stat_result, algorithm: str) -> bytes:
    state = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, algorithm
    return hashlib.blake2b(repr(state).encode(), digest_size=16).digest()


def _grain(status: os.stat_result) -> int:
    """How coarse the file system's clock may be, in nanoseconds."""
    return 2 * 10**7 if status.st_ctime_ns % 10**9 else 2 * 10**9
