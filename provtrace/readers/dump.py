"""A complete dump, which restores into any store: a header, a line for each node, and a count."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import msgspec

from provtrace.errors import BadFile
from provtrace.graph.view import Graph
from provtrace.readers.envelopes import Lines
from provtrace.schema.controls import escape_controls, json_escape
from provtrace.schema.identity import Kind
from provtrace.schema.items import Facts
from provtrace.schema.nodes import Activity, Agent, Described, Node, Uids, decode, encode
from provtrace.schema.terms import Span
from provtrace.settings import Settings
from provtrace.store import Store
from provtrace.store.protocol import FORMAT_VERSION, check_format, pages

_HEADER = b'{"provtraceDump":'
_TRAILER = b'{"lines":'
_FIRST = (Kind.REDACTIONS, Kind.SCENARIO, Kind.AGENT, Kind.ENTITY, Kind.ACTIVITY)
_RESTORING_ORDER = (*_FIRST, *(kind for kind in Kind if kind not in _FIRST))


def write(store: Store, file: IO[bytes]) -> None:
    """What refers to others is read first and written last, so a dump taken during collection is whole."""
    count = 0
    with ExitStack() as stack:
        parts = {kind: stack.enter_context(tempfile.TemporaryFile()) for kind in _RESTORING_ORDER}
        for kind in reversed(_RESTORING_ORDER):
            for line in _lines_of(store, kind):
                parts[kind].write(escape_controls(line, json_escape).encode())
                count += 1
        file.write(b"%b%d}\n" % (_HEADER, FORMAT_VERSION))
        for part in parts.values():
            part.seek(0)
            shutil.copyfileobj(part, file)
    file.write(b"%b%d}\n" % (_TRAILER, count))


def recognises(line: bytes) -> bool:
    return line.startswith(_HEADER)


def read(lines: Lines, settings: Settings) -> Iterator[Facts]:
    count, expected, place = 0, None, ""
    for place, line in lines:
        try:
            if line.startswith(_HEADER):
                check_format(msgspec.json.decode(line, type=dict[str, int])["provtraceDump"], place)
            elif line.startswith(_TRAILER):
                expected = (expected or 0) + msgspec.json.decode(line, type=dict[str, int])["lines"]
            else:
                nodes = [
                    decode(bytes(raw).decode()) for raw in msgspec.json.decode(line, type=list[msgspec.Raw])
                ]
                nodes[0].terms()  # a value of the wrong type fails here, where its line is known
                count += 1
                yield Facts(nodes, len(line))
        except (ValueError, RecursionError, OverflowError, TypeError, AttributeError, LookupError) as error:
            raise BadFile(f"{place}: the dump is damaged ({error}), and is only partly restored.") from error
    if count != expected:
        raise BadFile(f"{place}: the dump is cut short or has lost lines, and is only partly restored.")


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
    if isinstance(node, Activity):
        return Activity(node.uid, node.id, scenario=node.scenario, service=node.service)
    return Agent(node.uid, node.id)
