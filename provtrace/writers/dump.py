"""Writes a dump of the whole store, which restores into any engine: a header, a line a node, and a count."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

from provtrace.errors import UsageError
from provtrace.graph.view import Graph
from provtrace.schema.controls import escape_controls, json_escape
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Activity, Agent, Described, Node, Uids, decode, encode
from provtrace.schema.terms import Span
from provtrace.store import Store
from provtrace.store.protocol import FORMAT_VERSION, pages
from provtrace.writers.writer import Subject, Writer

HEADER = b'{"provtraceDump":'
TRAILER = b'{"lines":'

_FIRST = (Kind.REDACTIONS, Kind.SCENARIO, Kind.AGENT, Kind.ENTITY, Kind.ACTIVITY)
_RESTORING_ORDER = (*_FIRST, *(kind for kind in Kind if kind not in _FIRST))


def write(subject: Subject, file: IO[bytes]) -> None:
    """Read the nodes that refer to others first, so that nothing they refer to is missed during collection."""
    if subject.select:
        raise UsageError("A dump is always of the whole store.")
    store, count = subject.graph.store, 0
    with ExitStack() as stack:
        parts = {kind: stack.enter_context(tempfile.TemporaryFile()) for kind in _RESTORING_ORDER}
        for kind in reversed(_RESTORING_ORDER):
            for line in _lines_of(store, kind):
                parts[kind].write(escape_controls(line, json_escape).encode())
                count += 1
        file.write(b"%b%d}\n" % (HEADER, FORMAT_VERSION))
        for part in parts.values():
            part.seek(0)
            shutil.copyfileobj(part, file)
    file.write(b"%b%d}\n" % (TRAILER, count))


def _lines_of(store: Store, kind: Kind) -> Iterator[str]:
    for documents in pages(store, Span.of(kind), 20 if kind == Kind.REJECTED else 2000):
        # A caller or principal may come later in the file, so the line brings enough of it to link to.
        needed = {uid: _of_own_kind(text) for uid, text in documents.items()} if kind in _SELF_LINKED else {}
        others = Graph(store).load({other for uids in needed.values() for other in uids}, Described)
        for uid, text in documents.items():
            stubs = (encode(_stub(others[other])) for other in needed.get(uid, ()))
            yield f"[{','.join([text, *stubs])}]\n"


_SELF_LINKED = (Kind.ACTIVITY, Kind.AGENT)


def _of_own_kind(document: str) -> Uids:
    node = decode(document)
    return node.callers if isinstance(node, Activity) else node.principals if isinstance(node, Agent) else ()


def _stub(node: Described) -> Node:
    """A minimal node with the same identity, which the full node merges into."""
    if isinstance(node, Activity):
        return Activity(node.uid, node.id, scenario=node.scenario, service=node.service)
    return Agent(node.uid, node.id)


WRITER = Writer(write, ".jsonl")
