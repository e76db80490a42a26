"""Accounts for every message: it enters the graph, or the rejected list with its reason and its bytes."""

from collections.abc import Sequence

from provtrace.errors import BadMessage, Unstorable
from provtrace.ingest.writer import remove, write
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.facts import facts_of
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Node, Rejected
from provtrace.schema.times import now
from provtrace.settings import Settings
from provtrace.store import Store


def ingest(store: Store, batch: Sequence[Envelope | Unreadable], settings: Settings) -> list[Rejected]:
    """Commit a batch and return what was rejected. If the store fails, the whole call can be repeated."""
    nodes: list[Node] = []
    rejected: list[Rejected] = []
    for item in batch:
        try:
            if isinstance(item, Unreadable):
                raise BadMessage(item.reason)
            nodes += facts_of(item, settings)
        except BadMessage as error:
            rejected.append(_rejection(item, error))
    try:
        write(store, [*nodes, *rejected])
    except Unstorable as error:
        if len(batch) > 1:  # halve the batch until the culprit stands alone
            half = len(batch) // 2
            return ingest(store, batch[:half], settings) + ingest(store, batch[half:], settings)
        rejected = [_rejection(batch[0], error)]
        write(store, rejected)
    return rejected


def retry(store: Store, rejected: Rejected, settings: Settings) -> Rejected | None:
    """Read a rejected message again. It leaves the list once it is in the graph, or else is returned."""
    if not (rejected.exchange or rejected.routing_key):  # it never had an envelope
        return rejected
    again = ingest(store, [Envelope(rejected.exchange, rejected.routing_key, rejected.body)], settings)
    if again:
        return again[0]
    remove(store, [rejected.uid])
    return None


def _rejection(item: Envelope | Unreadable, error: Exception) -> Rejected:
    envelope = item if isinstance(item, Envelope) else Envelope("", "", item.body)
    parts = envelope.exchange, envelope.routing_key, envelope.body
    return Rejected(Kind.REJECTED.uid(*parts), *parts, str(error), now())
