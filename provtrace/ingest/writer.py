"""Merges nodes into a store, writing only what changes."""

from collections.abc import Collection, Iterable

from provtrace.schema.identity import Uid
from provtrace.schema.merge import merge, merge_all
from provtrace.schema.nodes import Node, decode, encode
from provtrace.schema.records import with_summaries
from provtrace.store import Change, Documents, Row, Store

Rows = dict[Uid, Row]


def row_of(node: Node) -> Row:
    return Row(encode(node), node.listed_at(), node.terms(), node.edges())


def rows_of(nodes: Iterable[Node]) -> Rows:
    return {uid: row_of(node) for uid, node in merge_all(nodes).items()}


def add_rows(rows: Rows, more: Rows) -> None:
    """Merge `more` into `rows`, in place."""
    disputed = [uid for uid in rows.keys() & more.keys() if rows[uid].document != more[uid].document]
    merged = rows_of(decode(side[uid].document) for uid in disputed for side in (rows, more))
    rows |= more
    rows |= merged


def write(store: Store, nodes: Iterable[Node]) -> None:
    """Merge nodes into the store, with the summaries that follow from them."""
    write_rows(store, rows_of(with_summaries(nodes)))


def write_rows(store: Store, rows: Rows) -> None:
    if rows:
        store.update(rows, lambda stored: change_for(rows, stored))


def remove(store: Store, uids: Collection[Uid]) -> None:
    """Delete nodes that no summary follows from."""

    def change(stored: Documents) -> Change:
        return Change(
            remove=list(stored), old_terms={uid: decode(text).terms() for uid, text in stored.items()}
        )

    store.update(uids, change)


def change_for(rows: Rows, stored: Documents) -> Change:
    """Work out what must be written to merge the rows with the stored documents."""
    change = Change()
    for uid, row in rows.items():
        if uid not in stored:
            change.put[uid] = row
        elif row.document != stored[uid]:
            old = decode(stored[uid])
            if (merged := row_of(merge(old, decode(row.document)))).document != stored[uid]:
                change.put[uid], change.old_terms[uid] = merged, old.terms()
    return change
