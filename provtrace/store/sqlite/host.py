"""Keeps an SQLite file from being open on two hosts at once.

SQLite coordinates its write-ahead log through shared memory, so two hosts on a network file system would corrupt
it. A marker file beside the database names the host that opened it last. Further lines in the marker, its
"signs", identify that host if its name changes, as a re-created container's does.
"""

import socket
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from provtrace.disk import replacing
from provtrace.errors import ProvtraceError

_LOCAL_FILE_SYSTEMS = {"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


def claim_for_this_host(database: Path) -> None:
    """Record that this host has the database open, or refuse if another host does."""
    marker, log = Path(f"{database}-host"), Path(f"{database}-wal")
    name, signs = socket.gethostname(), _signs(database)
    holder, *holders_signs = (marker.read_text().strip() if marker.exists() else "").split("\n")
    if holder == name:
        if holders_signs != signs:
            with suppress(OSError):  # a user who cannot write here may keep the old marker
                _mark(marker, [name, *signs], database)
        return
    if set(signs) & set(holders_signs):
        _close_abandoned_log(database)
    # SQLite deletes the log when the last connection closes.
    if holder and log.exists():
        raise ProvtraceError(
            f"{database} is open on {holder}, and SQLite is safe on one host at a time. "
            f"Run this command on {holder}, ask its API, or use Dgraph or Neo4j. "
            f"If nothing runs there any more, delete {marker}."
        )
    _mark(marker, [name, *signs], database)


def _mark(marker: Path, lines: list[str], database: Path) -> None:
    with replacing(marker, mode=database.stat().st_mode & 0o666) as file:
        file.write("\n".join(lines).encode())


def _signs(database: Path) -> list[str]:
    """Facts about this machine. Two hosts that share one of them see each other's file locks."""
    try:
        kernel = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines()]
    except OSError:
        return []
    types = {Path(folder.replace("\\040", " ")): type for _, folder, type, *_ in mounts}
    file_system = next((types[path] for path in (database, *database.parents) if path in types), None)
    return [f"kernel {kernel}", *(["local disk"] if file_system in _LOCAL_FILE_SYSTEMS else [])]


def _close_abandoned_log(database: Path) -> None:
    """Open and close the database. If its last user was killed, that moves the log into the file and deletes it."""
    with closing(sqlite3.connect(database)) as db:
        db.execute("PRAGMA schema_version")
