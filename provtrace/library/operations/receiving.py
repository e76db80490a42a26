"""Takes a batch that an import has read on another machine."""

import time

import msgspec
from msgspec.structs import replace

from provtrace.errors import BadFile
from provtrace.graph.reading import Reading
from provtrace.library.backend import Taken
from provtrace.questions import answers
from provtrace.questions.served import served
from provtrace.schema.edges import DESCRIBING
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.identity import RECORDS, Kind, is_uid
from provtrace.schema.items import Facts, Item
from provtrace.schema.nodes import (
    Activity,
    Described,
    Description,
    ImportedFile,
    Node,
    Note,
    Plan,
    Statement,
    Summary,
    Tombstone,
    decode,
)
from provtrace.schema.records import summaries_of
from provtrace.schema.times import now

_CLOCK_ERROR = 86_400 * 10**6  # a day, in microseconds


@served("send")
def receive(
    reading: Reading,
    messages: list[Envelope],
    unreadable: list[Unreadable],
    facts: list[list[str]],
    file: ImportedFile | None,
) -> Taken:
    """`facts` are documents of nodes."""
    from provtrace import metrics  # these are slow to import
    from provtrace.ingest.messages import ingest

    started = time.monotonic()
    items: list[Item] = [*messages, *unreadable]
    items += [
        Facts([_admitted(reading, _checked(document)) for document in documents]) for documents in facts
    ]
    rejected, retracted = ingest(reading.store, items, reading.settings, file)
    metrics.count_batch(len(items) - len(rejected), len(rejected), time.monotonic() - started)
    return Taken.of(items, rejected, retracted)


def _checked(document: str) -> Node:
    """A malformed node would break other people's questions."""
    try:
        node = decode(document)
        kinds = RECORDS if isinstance(node, Tombstone) else Kind[type(node).__name__.upper()]
        if isinstance(node, Note | Summary) or not (is_uid(node.uid) and node.uid.startswith(kinds)):
            raise ValueError("its uid is not of its kind")
        node.terms()
        summaries = summaries_of(node)
        for summary in summaries:
            summary.terms()
            if isinstance(summary, Described):
                msgspec.convert(msgspec.to_builtins(answers.describe(summary)), answers.Node)
        ends = {end for source, _, target in node.edges() for end in (source, target)}
        if not ends <= {node.uid, *(summary.uid for summary in summaries)}:
            raise ValueError("it has an edge to a node that it does not mention")
        if isinstance(node, Statement):
            from provtrace.writers.prov import document_of  # slow to import
            from provtrace.writers.prov_triples import as_turtle

            document_of(node)
            as_turtle([node])
        return node
    except Exception as error:
        raise BadFile(f"A record is damaged: {error!s:.200}.") from error


def _admitted(reading: Reading, node: Node) -> Node:
    """A sender may describe things, and add a template. All else, as in a dump, could rewrite the record."""
    if isinstance(node, Plan) and node.uid == Kind.PLAN.uid(node.id):
        if (stored := reading.graph.load([node.uid], Plan).get(node.uid)) and stored.outline != node.outline:
            reading.caller.require("curate", f"Replacing the template {node.id!r:.100}")
        # The latest version stands, so one that has just been read goes by this clock and not the caller's.
        return replace(node, time=now()) if node.time > now() - _CLOCK_ERROR else node
    if not _is_description(node):
        reading.caller.require("curate", "Restoring a dump")
    return node


def _is_description(node: Node) -> bool:
    if isinstance(node, Statement):
        return node == Statement.of(node.scenario, node.record, node.about, node.derivations, node.triples)
    if not isinstance(node, Description) or node != Description.of(node.summaries, node.links, node.scenario):
        return False
    return all(label in DESCRIBING for _, label, _ in node.links) and all(map(_is_modest, node.summaries))


def _is_modest(summary: Described) -> bool:
    """It claims no generation, and nothing from the future, which could never be corrected."""
    times = [time or 0 for time, _ in (*summary.values.values(), *summary.attributes.values())]
    is_past = max(times, default=0) < now() + _CLOCK_ERROR
    return (
        is_past
        and not isinstance(summary, Activity)
        and "generator" not in summary.values
        and summary.uid == summary.kind.uid(summary.id)
    )
