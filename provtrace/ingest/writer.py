"""Merges nodes into a store, writing only what changes."""

from collections.abc import Callable, Collection, Iterable
from typing import cast

from provtrace.errors import Unstorable
from provtrace.schema.edges import Edge
from provtrace.schema.identity import Uid
from provtrace.schema.merge import merge, merge_all
from provtrace.schema.nodes import Node, Redactions, decode, encode
from provtrace.schema.redaction import REDACTIONS, Redactor, identities
from provtrace.store import Change, Documents, Store

Rows = dict[Uid, tuple[str, list[Edge], list[str]]]
"""Each node's document, edges and terms: all that there is to write, if it is new."""


def rows_of(nodes: Iterable[Node]) -> Rows:
    return {uid: (encode(node), node.edges(), node.terms()) for uid, node in merge_all(nodes).items()}


def add_rows(rows: Rows, more: Rows) -> None:
    """Merge `more` into `rows`, in place."""
    disputed = [uid for uid in rows.keys() & more.keys() if rows[uid][0] != more[uid][0]]
    merged = rows_of(decode(side[uid][0]) for uid in disputed for side in (rows, more))
    rows |= more
    rows |= merged


def write(store: Store, nodes: Iterable[Node]) -> None:
    write_rows(store, rows_of(nodes))


def write_rows(store: Store, rows: Rows, ends: Collection[Uid] = ()) -> None:
    """Merge rows into the store, in one transaction.

    Both ends of each edge must be among the rows, or be stored already and listed in `ends`.
    """

    def change(stored: Documents) -> Change:
        if missing := [uid for uid in ends if uid not in stored and uid not in rows]:
            raise Unstorable(f"It refers to {missing[0]}, which is not in the store.")
        return change_for(_redacted(rows, stored) if REDACTIONS in stored else rows, stored)

    if rows:
        store.update({*rows, *ends, REDACTIONS}, change)


def rewrite(store: Store, uids: Collection[Uid], edit: Callable[[Node], Node]) -> None:
    """Replace each stored node with `edit(node)`. Unlike `write`, this does not merge."""

    def change(stored: Documents) -> Change:
        change = Change()
        for document in stored.values():
            _replace(change, document, old := decode(document), edit(old))
        return change

    store.update(uids, change)


def remove(store: Store, uids: Collection[Uid]) -> None:
    def change(stored: Documents) -> Change:
        return Change(
            remove=list(stored), unindex={uid: decode(text).terms() for uid, text in stored.items()}
        )

    store.update(uids, change)


def change_for(rows: Rows, stored: Documents) -> Change:
    """Work out what must be written to merge the rows with the stored documents."""
    change = Change()
    for uid, (document, edges, terms) in rows.items():
        if uid not in stored:
            change.put[uid], change.index[uid] = document, terms
            change.link += edges
        elif document != stored[uid]:
            _replace(change, stored[uid], old := decode(stored[uid]), merge(old, decode(document)))
    return change


def _replace(change: Change, old_document: str, old: Node, new: Node) -> None:
    if (document := encode(new)) != old_document:
        old_terms, new_terms = set(old.terms()), set(new.terms())
        change.put[new.uid] = document
        change.link += set(new.edges()) - set(old.edges())
        change.index[new.uid], change.unindex[new.uid] = new_terms - old_terms, old_terms - new_terms


def _redacted(rows: Rows, stored: Documents) -> Rows:
    """Mask redacted values in the rows, so that a redelivered message cannot bring one back."""
    redactor = Redactor(cast(Redactions, decode(stored[REDACTIONS])).fingerprints)
    nodes = [decode(document) for document, _, _ in rows.values()]
    if redactor.is_in(
        "\0".join(text for node in nodes if node.uid not in stored for text in identities(node))
    ):
        raise Unstorable("an id holds a value that was redacted")
    return rows_of(map(redactor.scrub, nodes))
