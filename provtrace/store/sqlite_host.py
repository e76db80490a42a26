"""Keeps an SQLite file on one host at a time.

Its write-ahead log is coordinated through shared memory, so two hosts that open the file over a
network file system would corrupt it.
"""

import socket
from pathlib import Path

from provtrace.errors import ProvtraceError


def claim_for_this_host(database: Path) -> None:
    marker = Path(f"{database}-host")
    here = socket.gethostname()
    holder = marker.read_text().strip() if marker.exists() else None
    if holder == here:
        return
    # SQLite deletes the log when the last connection closes.
    if holder and Path(f"{database}-wal").exists():
        raise ProvtraceError(
            f"{database} is open on {holder}, and SQLite is safe on one host at a time. "
            f"Run this command on {holder}, ask its API, or use Dgraph or Neo4j. "
            f"If nothing runs there any more, delete {marker}."
        )
    marker.write_text(here)
