"""Reads and revises the collectors' notes, which are replaced and never merged."""

from collections.abc import Callable
from typing import TypeVar, cast

from provtrace.schema.nodes import Note, decode, encode
from provtrace.store import Change, Documents, Store

N = TypeVar("N", bound=Note)


def read_note(store: Store, blank: N) -> N:
    return _stored(store.load([blank.uid]), blank)


def revise_note(store: Store, blank: N, edit: Callable[[N], N]) -> N:
    """In one transaction. Returns the note as it then is."""
    revised = blank

    def change(stored: Documents) -> Change:
        nonlocal revised
        revised = edit(_stored(stored, blank))
        return Change(put={blank.uid: encode(revised)})

    store.update([blank.uid], change)
    return revised


def _stored(documents: Documents, blank: N) -> N:
    return cast(N, decode(documents[blank.uid])) if documents else blank
