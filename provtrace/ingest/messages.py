"""Accounts for every message: it enters the graph, or the rejected list with its reason and its bytes."""

from collections.abc import Sequence
from itertools import chain

from provtrace.errors import BadMessage, Unstorable
from provtrace.ingest.writer import remove, write
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.facts import facts_of
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.items import Facts, Item
from provtrace.schema.merge import merge_all
from provtrace.schema.nodes import Node, Rejected
from provtrace.schema.times import now
from provtrace.settings import Settings
from provtrace.store import Store


class Prepared:
    """A batch, read and merged. That needs no store, so it can overlap the commit of the batch before."""

    def __init__(self, batch: Sequence[Item], settings: Settings) -> None:
        self.batch, self._settings = batch, settings
        self._rejected: list[Rejected] = []
        self._ends: set[Uid] = set()
        self._nodes = merge_all(chain.from_iterable(map(self._facts, batch)))

    def commit(self, store: Store) -> list[Rejected]:
        """Returns what was rejected. If the store fails, the call can be repeated."""
        try:
            write(store, self._nodes.values(), self._ends)
            return self._rejected
        except Unstorable as error:
            if half := len(self.batch) // 2:  # halve the batch until the culprit stands alone
                halves = self.batch[:half], self.batch[half:]
                return [rejected for part in halves for rejected in ingest(store, part, self._settings)]
            if isinstance(self.batch[0], Facts):
                raise
            write(store, culprit := [_rejection(self.batch[0], error)])
            return culprit

    def _facts(self, item: Item) -> list[Node]:
        if isinstance(item, Facts):
            self._ends |= {
                end for node in item.nodes for source, _, target in node.edges() for end in (source, target)
            }
            return item.nodes
        try:
            if isinstance(item, Unreadable):
                raise BadMessage(item.reason)
            return facts_of(item, self._settings)
        except BadMessage as error:
            self._rejected.append(_rejection(item, error))
            return [self._rejected[-1]]


def ingest(store: Store, batch: Sequence[Item], settings: Settings) -> list[Rejected]:
    return Prepared(batch, settings).commit(store)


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
