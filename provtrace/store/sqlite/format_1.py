"""Upgrades an SQLite store from format 1.

The new store is built beside the old one and then copied into it in one transaction, so a kill at any point
leaves one or the other. Renaming would not be safe: another process may be waiting for the file's lock.
"""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

from provtrace.disk import make_database_file
from provtrace.errors import StoreUnavailable
from provtrace.store.protocol import Store
from provtrace.store.sqlite.store import SqliteStore, upgrade_lock

_PATIENCE_SECONDS = 5


class SqliteMigration:
    def __init__(self, path: Path, old: sqlite3.Connection, target: SqliteStore) -> None:
        self._path, self._old, self._draft = path, old, target.path
        self.target: Store = target
        names = (Path(f"{path}.format-1{f'.{number}' if number else ''}") for number in count())
        self.copy = next(name for name in names if not name.exists())
        """Where the old store is kept."""

    def documents(self) -> Iterator[str]:
        return (document for (document,) in self._old.execute("SELECT document FROM nodes ORDER BY key"))

    def count(self) -> int:
        return int(self._old.execute("SELECT count(*) FROM nodes").fetchone()[0])

    def finish(self) -> None:
        self.target.close()
        make_database_file(unfinished := Path(f"{self._draft}-copy"))
        with closing(sqlite3.connect(unfinished)) as copy:
            self._old.backup(copy)
        unfinished.rename(self.copy)
        self._old.execute("PRAGMA journal_mode = DELETE")  # with a log, its page size could not change
        with closing(sqlite3.connect(self._draft)) as draft:
            draft.backup(self._old)


@contextmanager
def migration(path: Path) -> Iterator[SqliteMigration | None]:
    """Wait for any other process's upgrade, and lock the store for this one's if it still needs it."""
    try:
        with ExitStack() as stack:
            make_database_file(lock := upgrade_lock(path))
            fcntl.flock(stack.enter_context(lock.open("r+b")), fcntl.LOCK_EX)
            stack.callback(lock.unlink, missing_ok=True)
            stack.callback(_delete_drafts, path)
            old = stack.enter_context(closing(sqlite3.connect(path, _PATIENCE_SECONDS, isolation_level=None)))
            if old.execute("PRAGMA user_version").fetchone() != (1,):
                yield None
                return
            _take_for_itself(old, path)
            _delete_drafts(path)  # the old store may have changed since
            target = stack.enter_context(closing(SqliteStore(Path(f"{path}-draft"))))
            yield SqliteMigration(path, old, target)
    except (sqlite3.Error, OSError) as error:
        raise StoreUnavailable(f"Cannot upgrade the store {path}: {error}. It is unchanged.") from error


def kept_copies(path: Path) -> list[Path]:
    return sorted(each for each in path.parent.iterdir() if each.name.startswith(f"{path.name}.format-1"))


def _take_for_itself(db: sqlite3.Connection, path: Path) -> None:
    db.execute("PRAGMA locking_mode = EXCLUSIVE")
    try:
        db.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise StoreUnavailable(
            f"The store {path} must be upgraded, but an earlier provtrace has it open. Stop that, and try again."
        ) from error
    db.execute("COMMIT")


def _delete_drafts(path: Path) -> None:
    for suffix in ("", "-wal", "-shm", "-host", "-copy", "-copy-journal", "-copy-wal", "-copy-shm"):
        Path(f"{path}-draft{suffix}").unlink(missing_ok=True)
