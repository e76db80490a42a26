"""The SQLite engine: one file, its connections and their transactions."""

import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from provtrace.disk import make_database_file
from provtrace.errors import OutdatedStore, ProvtraceError, StoreUnavailable, Unstorable
from provtrace.schema.identity import Uid
from provtrace.store.protocol import FORMAT_VERSION, Change, Documents, View, check_format
from provtrace.store.sqlite import tables
from provtrace.store.sqlite.host import claim_for_this_host
from provtrace.store.sqlite.transaction import Transaction
from provtrace.store.sqlite.view import SqliteView

_APPLICATION_ID = int.from_bytes(b"prov")
_BUSY_SECONDS = 30
_SCHEMA = (
    *tables.SCHEMA,
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


def upgrade_lock(path: Path) -> Path:
    """A file that exists while the store is being upgraded, or if that was cut short."""
    return Path(f"{path}-upgrade")


class SqliteStore(SqliteView):
    def __init__(self, path: Path) -> None:
        super().__init__(self._reader)
        self.path = path
        self._idle_readers: list[sqlite3.Connection] = []
        self._write_lock = threading.Lock()
        with self._translated_errors():
            make_database_file(path)  # SQLite gives its side files the same mode
            claim_for_this_host(path)
            if upgrade_lock(path).exists():
                raise OutdatedStore(path)
            self._writer = self._connect()
            try:
                self._prepare()
            except BaseException:
                self._writer.close()
                raise

    def update(
        self, uids: Collection[Uid], change: Callable[[Documents], Change], exclusive: bool = False
    ) -> None:
        """SQLite has one writer at a time, so every update is exclusive."""
        with self._translated_errors(), self._transaction() as db:
            transaction = Transaction(db, uids)
            transaction.apply(change(transaction.stored))

    @contextmanager
    def snapshot(self) -> Iterator[View]:
        with self._reader() as db:
            db.execute("BEGIN")
            try:
                yield SqliteView(lambda: self._lent(db))
            finally:
                db.set_progress_handler(None, 0)
                db.rollback()

    def purge(self) -> None:
        with self._translated_errors(), self._write_lock:
            self._writer.execute("VACUUM")
            if self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreUnavailable(f"A long query keeps old pages in {self.path}-wal. Try again.")

    def close(self) -> None:
        with self._write_lock:
            for connection in (*self._idle_readers, self._writer):
                connection.close()

    def _prepare(self) -> None:
        db = self._writer
        if self._is_empty():
            db.execute("PRAGMA page_size = 8192")
            self._use_write_ahead_log()
            with self._transaction():
                for statement in _SCHEMA if self._is_empty() else ():  # unless another process was first
                    db.execute(statement)
        if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise ProvtraceError(f"{self.path} is another program's database. Choose another path.")
        check_format(version := db.execute("PRAGMA user_version").fetchone()[0], self.path)
        if version < FORMAT_VERSION:
            raise OutdatedStore(self.path)
        self._use_write_ahead_log()  # an upgrade leaves it without
        db.execute("PRAGMA synchronous = FULL")  # an acknowledged message must survive a power cut
        db.execute("PRAGMA cache_size = -49152")
        db.execute("PRAGMA wal_autocheckpoint = 2048")

    def _is_empty(self) -> bool:
        return self._writer.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    def _use_write_ahead_log(self) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._writer.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:  # this statement does not wait for locks by itself
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._write_lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def _reader(self) -> Iterator[sqlite3.Connection]:
        with self._translated_errors():
            try:
                reader = self._idle_readers.pop()
            except IndexError:
                reader = self._connect()
            try:
                yield reader
            finally:
                reader.set_progress_handler(None, 0)
                self._idle_readers.append(reader)

    @contextmanager
    def _lent(self, db: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
        with self._translated_errors():
            yield db

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DataError as error:
            raise Unstorable(f"SQLite refuses it: {error}") from error
        except (sqlite3.DatabaseError, OSError) as error:
            raise StoreUnavailable(f"Cannot use the store {self.path}: {error}.") from error
