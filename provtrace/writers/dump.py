"""Writes a dump of the whole store, which restores into any engine: a header, a line a record, and a checksum.

Summaries are left out, since restoring derives them from the records. Each record stands in a list, or a step
would pass for an envelope.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import IO

import msgspec

from provtrace.errors import UsageError
from provtrace.schema.controls import escape_controls, json_escape
from provtrace.schema.identity import Kind
from provtrace.store import View
from provtrace.store.protocol import FORMAT_VERSION, pages_of_kind
from provtrace.writers.writer import Subject, Writer

HEADER = b'{"provtraceDump":'
TRAILER = b'{"lines":'

# Redactions and tombstones come first, so that they apply to whatever arrives during a restore.
DUMPED = (
    Kind.REDACTIONS,
    Kind.REMOVAL,
    Kind.TOMBSTONE,
    Kind.STEP,
    Kind.STATEMENT,
    Kind.DESCRIPTION,
    Kind.IMPORT,
    Kind.PLAN,
    Kind.RECALL,
    Kind.REJECTED,
    Kind.SUBSCRIPTION,
)


class Tally:
    """Counts lines, and sums their hashes, so that equal stores give the same sum in whatever order."""

    def __init__(self) -> None:
        self.lines = self._sum = 0

    def add(self, line: bytes) -> None:
        self.lines += 1
        self._sum += int.from_bytes(sha256(line).digest())

    def trailer(self) -> dict[str, object]:
        return {"lines": self.lines, "checksum": f"{self._sum % 2**256:064x}"}


def write(subject: Subject, file: IO[bytes]) -> None:
    if subject.select:
        raise UsageError("A dump is always of the whole store.")
    tally = Tally()
    file.write(b"%b%d}\n" % (HEADER, FORMAT_VERSION))
    for document in _documents(subject.graph.store):
        tally.add(line := b"[%b]" % escape_controls(document, json_escape).encode())
        file.write(line + b"\n")
    file.write(msgspec.json.encode(tally.trailer()) + b"\n")


def _documents(view: View) -> Iterator[str]:
    for kind in DUMPED:
        for documents in pages_of_kind(view, kind):
            yield from documents.values()


WRITER = Writer(write, ".jsonl")
