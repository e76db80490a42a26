"""rejected list and show: the messages that could not enter the graph."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec.structs import asdict

from provtrace.chunks import chunks
from provtrace.errors import Ambiguous, NotFound
from provtrace.graph.chronology import rank
from provtrace.graph.lists import NodeList, rough_length
from provtrace.graph.paging import Window, page_of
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
_PAGES_SEARCHED = 200
_EXCERPT = 600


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


class RejectedPage(Answer):
    messages: list[RejectedMessage]
    """Newest first, each with only the start of its body."""
    total: int
    """Of all rejected messages. It is rough."""
    cursor: str | None


@served()
def rejected_page(reading: Reading, text: str, after: str | None) -> RejectedPage:
    """The next few whose reason, address or body has the text. It gives up early if few do."""
    graph, span, messages = reading.graph, Span.of(Kind.REJECTED), list[RejectedMessage]()
    for _ in range(_PAGES_SEARCHED):
        window = Window.of(_AT_ONCE - len(messages), after, "newest")
        page = page_of(NodeList.within(fresh := graph.afresh(), [span]), window)
        for each in fresh.load(page.places, Rejected).values():
            told = f"{each.reason} {each.exchange} {each.routing_key} {each.body.decode(errors='replace')}"
            if text.casefold() in told.casefold():
                messages.append(RejectedMessage(**asdict(rejection_of(each)), body=each.body[:_EXCERPT]))
        after = page.next_cursor
        if not after or len(messages) > _AT_ONCE // 2:
            break
    return RejectedPage(messages, rough_length(graph, [span]), after)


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
    if all(prefix in graph.load(Kind.REJECTED.among([prefix]), Rejected) for prefix in prefixes):
        return iter(graph.load(prefixes, Rejected).values())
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
