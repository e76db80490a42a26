"""Accounts for every message: it enters the graph, or the rejected list with its reason and its bytes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from provtrace.errors import BadMessage, Unstorable
from provtrace.ingest.writer import Rows, add_rows, remove, rows_of, write, write_rows
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.facts import facts_of
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.items import Facts, Item
from provtrace.schema.nodes import Node, Rejected
from provtrace.schema.times import now
from provtrace.settings import Settings
from provtrace.store import Store


class Prepared(NamedTuple):
    """A batch, read and merged. That needs no store."""

    rows: Rows
    rejected: list[Rejected]
    ends: set[Uid]
    """What facts link to, which an earlier batch may have stored."""


def ingest(store: Store, batch: Sequence[Item], settings: Settings) -> list[Rejected]:
    return commit(store, batch, prepare(batch, settings), settings)


def prepare(batch: Sequence[Item], settings: Settings) -> Prepared:
    nodes: list[Node] = []
    rejected, ends = [], set[Uid]()
    for item in batch:
        if isinstance(item, Facts):
            nodes += item.nodes
            ends |= {
                end for node in item.nodes for source, _, target in node.edges() for end in (source, target)
            }
            continue
        try:
            if isinstance(item, Unreadable):
                raise BadMessage(item.reason)
            nodes += facts_of(item, settings)
        except BadMessage as error:
            rejected.append(_rejection(item, str(error)))
    return Prepared(rows_of([*nodes, *rejected]), rejected, ends)


def joined(parts: Iterable[Prepared]) -> Prepared:
    """As if they had been prepared as one batch."""
    whole = Prepared({}, [], set())
    for part in parts:
        add_rows(whole.rows, part.rows)
        whole.rejected.extend(part.rejected)
        whole.ends.update(part.ends)
    return whole


def commit(store: Store, batch: Sequence[Item], prepared: Prepared, settings: Settings) -> list[Rejected]:
    """Returns what was rejected. If the store fails, the call can be repeated."""
    try:
        write_rows(store, prepared.rows, prepared.ends)
        return prepared.rejected
    except Unstorable as error:
        if half := len(batch) // 2:  # halve the batch until the culprit stands alone
            return ingest(store, batch[:half], settings) + ingest(store, batch[half:], settings)
        if isinstance(batch[0], Facts):
            raise
        return [set_aside(store, batch[0], str(error), settings)]


def set_aside(store: Store, message: Envelope | Unreadable, reason: str, settings: Settings) -> Rejected:
    """Put a message in the rejected list without reading it into the graph."""
    write(store, [rejected := _rejection(message, reason)])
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


def _rejection(item: Envelope | Unreadable, reason: str) -> Rejected:
    envelope = item if isinstance(item, Envelope) else Envelope("", "", item.body)
    parts = envelope.exchange, envelope.routing_key, envelope.body
    return Rejected(Kind.REJECTED.uid(*parts), *parts, reason, now())
