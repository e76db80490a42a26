"""Takes a batch that an import has read on another machine."""

import time

import msgspec
from msgspec.structs import replace

from provtrace.errors import BadFile
from provtrace.graph.reading import Reading
from provtrace.library.backend import fault_line
from provtrace.questions import answers
from provtrace.questions.served import served
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.identity import Kind, is_uid
from provtrace.schema.items import Facts, Item
from provtrace.schema.nodes import (
    Agent,
    Described,
    Entity,
    Node,
    Note,
    Plan,
    Scenario,
    Statement,
    decode,
    encode,
)
from provtrace.schema.times import now


@served("send")
def receive(
    reading: Reading, messages: list[Envelope], unreadable: list[Unreadable], facts: list[list[str]]
) -> list[str]:
    """Store them, and return a line for each that was rejected. `facts` are documents of nodes."""
    from provtrace import metrics  # these are slow to import
    from provtrace.ingest.messages import ingest

    started = time.monotonic()
    items: list[Item] = [*messages, *unreadable]
    items += [
        Facts([_admitted(reading, _checked(document)) for document in documents]) for documents in facts
    ]
    rejected = ingest(reading.store, items, reading.settings)
    metrics.count_batch(len(items) - len(rejected), len(rejected), time.monotonic() - started)
    return [fault_line(message.routing_key, message.reason) for message in rejected]


def _checked(document: str) -> Node:
    """A malformed node would break other people's questions."""
    try:
        node = decode(document)
        if isinstance(node, Note) or not (
            is_uid(node.uid) and node.uid.startswith(Kind[type(node).__name__.upper()])
        ):
            raise ValueError("its uid is not of its kind")
        node.terms()
        if isinstance(node, Described):
            msgspec.convert(msgspec.to_builtins(answers.describe(node)), answers.Node)
        return node
    except (ValueError, RecursionError, OverflowError, TypeError, AttributeError, LookupError) as error:
        raise BadFile(f"A record is damaged: {error}.") from error


def _admitted(reading: Reading, node: Node) -> Node:
    """A sender may describe things, and add a template. All else, as in a dump, could rewrite the record."""
    match node:
        case Entity() | Agent() | Scenario() if node.uid == Kind(node.uid[:3]).uid(node.id):
            if not (isinstance(node, Entity) and node.is_generated):
                return node
        case Statement():
            if node.uid == Kind.STATEMENT.uid(node.scenario, encode([node.record, node.derivations])):
                return node
        case Plan() if node.uid == Kind.PLAN.uid(node.id) and "curate" not in reading.caller.roles:
            stored = reading.graph.load([node.uid], Plan).get(node.uid)
            if stored is None or stored.outline == node.outline:
                return replace(node, time=now())
    reading.caller.require("curate")
    return node
