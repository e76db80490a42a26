"""rejected list and show: the messages that could not enter the graph."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec.structs import asdict

from provtrace.chunks import chunks
from provtrace.errors import Ambiguous, NotFound
from provtrace.graph.chronology import rank
from provtrace.graph.reading import Reading
from provtrace.graph.view import Graph
from provtrace.questions.answers import Answer
from provtrace.questions.extent import Extent
from provtrace.questions.served import served
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Rejected
from provtrace.schema.terms import Span
from provtrace.schema.times import moment
from provtrace.store import ALL

_AT_ONCE = 20  # each may have megabytes


class Rejection(Answer):
    """A message that could not enter the graph, and why."""

    uid: str
    received: datetime | None
    exchange: str
    routing_key: str
    size: int = msgspec.field(name="bytes")
    reason: str


class RejectedMessage(Rejection):
    """A rejection, with the message as it came but for its secrets."""

    body: bytes


@served()
def rejected(reading: Reading, extent: Extent) -> list[Rejection]:
    graph, ranked = reading.graph, {}
    hits = graph.hits([Span.of(Kind.REJECTED)], (extent.limit or ALL) + 1, order=extent.order)
    for uids in chunks([hit.uid for hit in extent.cut(reading, hits)], _AT_ONCE):
        for message in graph.afresh().load(uids, Rejected).values():
            ranked[rank(message, extent.order)] = rejection_of(message)
    return [ranked[key] for key in sorted(ranked)]


@served()
def rejected_message(reading: Reading, uid: str) -> RejectedMessage:
    (message,) = chosen(reading.graph, [uid])
    return with_body(message)


def chosen(graph: Graph, prefixes: list[str] | None) -> Iterator[Rejected]:
    """Those whose uids start like these, or with None all of them."""
    span = Span.of(Kind.REJECTED)
    if prefixes is None:
        return graph.scan(span, Rejected, page=_AT_ONCE)
    known, uids = graph.within([span]), []
    for prefix in prefixes:
        if len(matches := [uid for uid in known if uid.startswith(prefix)]) != 1:
            error = Ambiguous if matches else NotFound
            raise error(f"{len(matches)} rejected messages start with {prefix!r}. See: provtrace rejected")
        uids += matches
    return iter(graph.load(uids, Rejected).values())


def rejection_of(message: Rejected) -> Rejection:
    address = message.exchange, message.routing_key
    return Rejection(message.uid, moment(message.received), *address, len(message.body), message.reason)


def with_body(message: Rejected) -> RejectedMessage:
    return RejectedMessage(**asdict(rejection_of(message)), body=message.body)
