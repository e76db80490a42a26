"""Finds and rejects a message that keeps killing the process, or the store's transaction.

A process that dies cannot say why. So each attempt is noted in the store before it is made, and the messages of
an unfinished attempt are tried again in smaller groups.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b

import msgspec

from provtrace.chunks import chunks
from provtrace.errors import StoreUnavailable, TransactionFailed
from provtrace.ingest.messages import Outcome, ingest, set_aside
from provtrace.ingest.notes import read_note, revise_note
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Suspects
from provtrace.settings import Settings
from provtrace.store import Store

Message = Envelope | Unreadable

SUSPICIOUS = (TransactionFailed, MemoryError)
"""The failures that a message may be to blame for."""

_NO_SUSPECTS = Suspects(Kind.SUSPECTS.uid())
_GROUP_SIZES = (2**20, 32, 1)
"""How many messages are tried together after 0, 1 and 2 unfinished attempts. After 3, one is rejected."""
_LARGE_BYTES = 2**20
_DIED = "The process or the store died, perhaps for lack of memory."


def ingest_warily(store: Store, messages: Sequence[Message], settings: Settings) -> Outcome:
    """Like `ingest`, but note each attempt. If it fails, call it again: each failure narrows down the culprit."""
    outcome, suspects = Outcome([]), read_note(store, _NO_SUSPECTS)
    for count, group in _grouped(messages, suspects):
        if count == len(_GROUP_SIZES):
            outcome.rejected.extend(
                set_aside(store, each, _reason(suspects, each), settings) for each in group
            )
            continue
        _note(store, group, count + 1)
        try:
            outcome = outcome.plus(ingest(store, group, settings))
        except (StoreUnavailable, MemoryError) as error:
            with suppress(StoreUnavailable):
                is_suspicious = isinstance(error, SUSPICIOUS)
                _note(store, group, count + is_suspicious, str(error) if len(group) == 1 else "")
            raise
        _note(store, group, 0)
    if suspects.attempts:  # cleared last, or a second culprit's crash would reset the first's count
        _note(store, messages, 0)
    return outcome


def ingest_past_culprits(store: Store, messages: Sequence[Message], settings: Settings) -> Outcome:
    """Like `ingest`, but retry until a message that makes the transaction fail is set aside.

    This is for commands that drain the spool, and for the HTTP intake. Several may have the same messages at
    once, and would count each other's attempts. So attempts are noted only for large messages, or after a failure.
    """
    attempt = ingest_warily if any(map(is_large, messages)) else ingest
    for _ in range(len(_GROUP_SIZES) + 1):
        with suppress(*SUSPICIOUS):
            return attempt(store, messages, settings)
        attempt = ingest_warily
    return attempt(store, messages, settings)


def is_large(message: Message) -> bool:
    return len(message.body) > _LARGE_BYTES


def _grouped(messages: Iterable[Message], suspects: Suspects) -> Iterator[tuple[int, list[Message]]]:
    """Group the messages by their count of unfinished attempts, fewest first. Yields each count and group."""
    alike = defaultdict(list)
    for message in messages:
        alike[suspects.attempts.get(_digest(message), (0, ""))[0]].append(message)
    for count in sorted(alike):
        for group in chunks(alike[count], _GROUP_SIZES[min(count, len(_GROUP_SIZES) - 1)]):
            yield count, group


def _note(store: Store, messages: Iterable[Message], count: int, cause: str = "") -> None:
    noted = dict.fromkeys(map(_digest, messages), (count, cause))

    def edit(suspects: Suspects) -> Suspects:
        return Suspects(suspects.uid, {key: n for key, n in (suspects.attempts | noted).items() if n[0]})

    revise_note(store, _NO_SUSPECTS, edit)


def _reason(suspects: Suspects, message: Message) -> str:
    count, cause = suspects.attempts[_digest(message)]
    return (
        f"storing it failed {count} times in a row. {cause or _DIED} "
        "Split the message, or mend that and run: provtrace rejected retry"
    )


def _digest(message: Message) -> str:
    return blake2b(msgspec.msgpack.encode(message), digest_size=8).hexdigest()
