"""Removes a leaked value from everything stored."""

from collections.abc import Iterator

from provtrace.errors import ProvtraceError, UsageError
from provtrace.ingest.writer import write
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Node, Redactions, decode, encode
from provtrace.schema.redaction import REDACTIONS, Redactor, fingerprints_of, identities
from provtrace.schema.terms import Span
from provtrace.store import Store
from provtrace.store.protocol import pages

MIN_LENGTH = 4


class Redaction:
    def __init__(self, store: Store, value: str) -> None:
        if len(value.strip("*")) < MIN_LENGTH:
            raise UsageError(f"A value of under {MIN_LENGTH} characters would be found everywhere.")
        self._store, self._value = store, value
        self._fingerprints = fingerprints_of(value)
        self._redactor = Redactor(self._fingerprints)

    def find(self) -> Iterator[tuple[Node, Node]]:
        """Each node that holds the value, and what it would become. It reads the whole store."""
        spelled = encode(self._value)[1:-1]
        for kind in Kind:
            for documents in pages(self._store, Span.of(kind), 20 if kind == Kind.REJECTED else 1000):
                suspects = (text for text in documents.values() if kind == Kind.REJECTED or spelled in text)
                for node in map(decode, suspects):
                    if any(self._value in text for text in identities(node)):
                        raise ProvtraceError(
                            f"The value is part of the id of the {kind.name.lower()} {node.uid}. Changing an id "
                            "would break the lineage through it, so nothing was redacted. Revoke the secret instead."
                        )
                    if (scrubbed := self._redactor.scrub(node)) is not node:
                        yield node, scrubbed

    def apply(self) -> None:
        write(self._store, [Redactions(REDACTIONS, self._fingerprints)])  # first, for what arrives meanwhile
        self._store.purge()
