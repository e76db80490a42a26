"""Merges nodes into a store, writing only what changes."""

from collections.abc import Callable, Collection, Iterable
from typing import cast

from provtrace.ingest.leaks import leaks
from provtrace.schema.identity import RECORDS, SUMMARIES, Kind, Uid
from provtrace.schema.merge import merge, merge_all
from provtrace.schema.nodes import Import, Node, Redactions, Tombstone, decode, encode, is_tombstone
from provtrace.schema.records import with_summaries
from provtrace.schema.redaction import REDACTIONS, Redactor, text_of
from provtrace.settings import Settings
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


def write(store: Store, nodes: Iterable[Node], settings: Settings) -> None:
    """Merge nodes into the store, with the summaries that follow from them."""
    write_rows(store, rows_of(with_summaries(nodes)), settings)


def write_rows(store: Store, rows: Rows, settings: Settings) -> int:
    """Merge rows into the store in one transaction, without redacted values and retracted records.

    Returns how many retracted ones there were.
    """
    retracted: set[Uid] = set()

    def change(stored: Documents) -> Change:
        admitted = rows
        if buried := {uid for uid, document in stored.items() if is_tombstone(document)}:
            returned = (uid for uid in buried if not is_tombstone(rows[uid].document))
            retracted.update(uid for uid in returned if cast(Tombstone, decode(stored[uid])).removal)
            admitted = rows_of(with_summaries(_sent(rows, but=buried)))
        if REDACTIONS in stored:
            _check_for_leaks(admitted, stored, settings)
        return change_for(admitted, stored)

    while rows:
        try:
            store.update({*rows, REDACTIONS}, change)
            break
        except _Leak as leak:  # the scrubbed records have other uids, which must be looked up too
            rows = leak.scrubbed
    return len(retracted)


class _Leak(Exception):
    def __init__(self, scrubbed: Rows) -> None:
        self.scrubbed = scrubbed


def _check_for_leaks(rows: Rows, stored: Documents, settings: Settings) -> None:
    texts = (
        text_of(decode(row.document)) if uid.startswith(Kind.REJECTED) else row.document
        for uid, row in rows.items()
        if not uid.startswith(SUMMARIES) and row.document != stored.get(uid)
    )
    if not (secrets := leaks(texts, cast(Redactions, decode(stored[REDACTIONS])), settings)):
        return
    redactor, sent = Redactor(secrets), _sent(rows)
    changed = {node.uid: new for node in sent if (new := redactor.scrub(node)) is not node}
    if not changed:
        return
    # Format 1 redacted a record under its old uid, so one that is stored needs no second copy.
    repeats = {uid for uid in changed if uid.startswith(RECORDS) and uid in stored}
    moved = {uid: new.uid for uid, new in changed.items() if uid not in repeats}
    nodes = (changed.get(node.uid, node) for node in sent if node.uid not in repeats)
    followed = (node.following(moved) if isinstance(node, Import) else node for node in nodes)
    raise _Leak(rows_of(with_summaries(followed)))


def _sent(rows: Rows, but: Collection[Uid] = ()) -> list[Node]:
    """The nodes that the rows were made from."""
    return [
        decode(row.document) for uid, row in rows.items() if not (uid.startswith(SUMMARIES) or uid in but)
    ]


def rewrite(store: Store, uids: Collection[Uid], edit: Callable[[Node], Node]) -> None:
    """Replace stored nodes from which no summary follows with `edit(node)`. Unlike `write`, this does not merge."""
    store.update(
        uids, lambda stored: replacing(stored, map(edit, map(decode, stored.values()))), exclusive=True
    )


def replacing(stored: Documents, nodes: Iterable[Node], change: Change | None = None) -> Change:
    """A change that puts the nodes in place of any that are stored."""
    change = change or Change()
    for node in nodes:
        change.put[node.uid] = row_of(node)
        if node.uid in stored:
            change.old_terms[node.uid] = decode(stored[node.uid]).terms()
    return change


def remove(store: Store, uids: Collection[Uid]) -> None:
    """Delete nodes that no summary follows from."""

    def change(stored: Documents) -> Change:
        return Change(
            remove=list(stored), old_terms={uid: decode(text).terms() for uid, text in stored.items()}
        )

    store.update(uids, change, exclusive=True)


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
