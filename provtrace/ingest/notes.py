"""Reads and updates notes: the service's own state in the store, which is replaced and never merged."""

from collections.abc import Callable
from typing import TypeVar, cast

from provtrace.ingest.writer import row_of
from provtrace.schema.nodes import Note, decode
from provtrace.store import Change, Documents, Store

N = TypeVar("N", bound=Note)


def read_note(store: Store, blank: N) -> N:
    """Return the stored note with the uid of `blank`, or `blank` if there is none."""
    return _stored(store.load([blank.uid]), blank)


def revise_note(store: Store, blank: N, edit: Callable[[N], N]) -> None:
    """Replace the note with `edit(note)`, in one transaction. `edit` may be called more than once."""
    store.update([blank.uid], lambda stored: Change({blank.uid: row_of(edit(_stored(stored, blank)))}))


def _stored(documents: Documents, blank: N) -> N:
    return cast(N, decode(documents[blank.uid])) if documents else blank
