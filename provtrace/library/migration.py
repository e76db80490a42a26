"""Brings a store from format 1 to the present one."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from provtrace.disk import database_file
from provtrace.errors import OutdatedStore, ProvtraceError, StoreUnavailable, UsageError
from provtrace.library.backend import Notify
from provtrace.settings import Settings, without_password
from provtrace.store import Store, open_store
from provtrace.store.protocol import FORMAT_VERSION, Migratable, Migration

T = TypeVar("T")

_SECONDS_BETWEEN_REPORTS = 2


def open_upgraded(settings: Settings, notify: Notify) -> Store:
    """Open the store. An SQLite file is upgraded first, if it has an earlier format."""
    try:
        return open_store(settings.store_address)
    except OutdatedStore:
        if database_file(settings.store_address) is None:
            raise
    migrate(settings, notify)
    return open_upgraded(settings, notify)


def migrate(settings: Settings, notify: Notify) -> bool:
    """Returns whether there was anything to do."""
    if settings.server:
        raise UsageError(
            f"A store is migrated directly, and not through the server {without_password(settings.server)}. "
            "Stop the server, and pass its store as --store."
        )
    if (file := database_file(settings.store_address)) is not None:
        return _migrate_file(file, settings, notify)
    with closing(open_store(settings.store_address)) as store:
        if not (isinstance(store, Migratable) and (migration := store.migration())):
            return False
        _convert(migration, settings, notify)
        return True


def _migrate_file(file: Path, settings: Settings, notify: Notify) -> bool:
    from provtrace.store.sqlite import format_1

    if not file.exists():
        raise StoreUnavailable(
            f"There is no store at {file}. Correct --store, PROVTRACE_STORE or the config file."
        )
    try:
        open_store(str(file)).close()
        return False
    except OutdatedStore:
        with format_1.migration(file) as migration:
            if migration:
                _convert(migration, settings, notify)
                notify(f"The old store is kept as {migration.copy}, with any secrets that it had.")
            return migration is not None


def _convert(migration: Migration, settings: Settings, notify: Notify) -> None:
    from provtrace.ingest.writer import write  # these are slow to import
    from provtrace.readers.format_1 import Conversion
    from provtrace.schema.nodes import encode
    from provtrace.transport.batch import batched

    notify(f"Upgrading {without_password(settings.store_address)} to format {FORMAT_VERSION}.")
    count = migration.count()
    with Conversion(_reported(migration.documents(), count, "Read", notify), settings) as conversion:
        nodes = _reported(conversion.nodes(), conversion.total, "Converted", notify)
        for batch in batched(nodes, settings.batch_size, lambda node: len(encode(node))):
            write(migration.target, batch, settings)
    if migration.count() != count:
        raise ProvtraceError(
            "An earlier provtrace is still writing to the store. Stop it, and migrate again."
        )
    migration.finish()
    if conversion.left_out:
        notify(f"Left out {conversion.left_out:,} entities and activities whose messages the store had lost.")
    if conversion.has_redactions:
        notify(
            "Format 1 kept a quick hash of each redacted value. To replace it with a slow one, redact the value again."
        )


def _reported(items: Iterable[T], total: int, done: str, notify: Notify) -> Iterator[T]:
    due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
    for number, item in enumerate(items):
        if time.monotonic() > due:
            notify(f"{done} {min(number, total):,} of {total:,} records.")
            due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
        yield item
