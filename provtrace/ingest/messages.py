"""Stores each message in the graph, or else in the rejected list with its reason and its bytes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from provtrace.errors import BadMessage, Unstorable
from provtrace.ingest.writer import Rows, add_rows, remove, rows_of, write, write_rows
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.facts import facts_of
from provtrace.schema.identity import SUMMARIES
from provtrace.schema.items import Facts, Item
from provtrace.schema.nodes import Import, ImportedFile, Node, Rejected
from provtrace.schema.records import with_summaries
from provtrace.schema.rejection import reason_for, rejection
from provtrace.settings import Settings
from provtrace.store import Store


class Prepared(NamedTuple):
    """A batch that has been parsed and merged in memory, ready to commit."""

    rows: Rows
    rejected: list[Rejected]


class Outcome(NamedTuple):
    """What of a batch did not enter the graph."""

    rejected: list[Rejected]
    retracted: int = 0
    """How many records a tombstone kept out."""

    def plus(self, other: "Outcome") -> "Outcome":
        return Outcome(self.rejected + other.rejected, self.retracted + other.retracted)


def ingest(
    store: Store, batch: Sequence[Item], settings: Settings, file: ImportedFile | None = None
) -> Outcome:
    return commit(store, batch, prepare(batch, settings), settings, file)


def prepare(batch: Sequence[Item], settings: Settings) -> Prepared:
    """Parse and merge a batch, without a store. Even an unforeseen error rejects only the message at fault."""
    try:
        return _prepare(batch, settings)
    except MemoryError:
        raise
    except Exception as error:
        if len(batch) > 1:
            return joined(prepare([item], settings) for item in batch)
        if isinstance(batch[0], Facts):
            raise
        rejected = rejection(batch[0], reason_for(error), settings)
        return Prepared(rows_of([rejected]), [rejected])


def _prepare(batch: Sequence[Item], settings: Settings) -> Prepared:
    rejected = []

    def nodes() -> Iterator[Node]:
        """Each is merged at once, while it is still in the processor's cache."""
        for item in batch:
            if isinstance(item, Facts):
                yield from with_summaries(item.nodes)
            elif isinstance(item, Unreadable):
                rejected.append(rejection(item, item.reason, settings))
            else:
                try:
                    yield from facts_of(item, settings)
                except BadMessage as error:
                    rejected.append(rejection(item, str(error), settings))
        yield from rejected

    return Prepared(rows_of(nodes()), rejected)


def joined(parts: Iterable[Prepared]) -> Prepared:
    """Combine prepared batches, as if they had been prepared as one."""
    whole = Prepared({}, [])
    for part in parts:
        add_rows(whole.rows, part.rows)
        whole.rejected.extend(part.rejected)
    return whole


def commit(
    store: Store,
    batch: Sequence[Item],
    prepared: Prepared,
    settings: Settings,
    file: ImportedFile | None = None,
) -> Outcome:
    """Write a prepared batch, and the file that it came from. If the store fails, the call can be repeated."""
    rows = prepared.rows
    if file:
        rows = rows | rows_of([Import.of(file, (uid for uid in rows if not uid.startswith(SUMMARIES)))])
    try:
        return Outcome(prepared.rejected, write_rows(store, rows, settings))
    except Unstorable as error:
        if half := len(batch) // 2:  # halve the batch until the culprit stands alone
            return ingest(store, batch[:half], settings, file).plus(
                ingest(store, batch[half:], settings, file)
            )
        if isinstance(batch[0], Facts):
            raise
        return Outcome([set_aside(store, batch[0], str(error), settings)])


def set_aside(store: Store, message: Envelope | Unreadable, reason: str, settings: Settings) -> Rejected:
    """Put a message in the rejected list without reading it into the graph."""
    write(store, [rejected := rejection(message, reason, settings)], settings)
    return rejected


def retry(store: Store, rejected: Rejected, settings: Settings) -> Rejected | None:
    """Read a rejected message again. It leaves the list once it is in the graph, or else is returned."""
    if not (rejected.exchange or rejected.routing_key):  # it never had an envelope
        return rejected
    again = ingest(
        store, [Envelope(rejected.exchange, rejected.routing_key, rejected.body)], settings
    ).rejected
    if not again or again[0].uid != rejected.uid:  # its uid changes if a secret has been masked since
        remove(store, [rejected.uid])
    return again[0] if again else None
