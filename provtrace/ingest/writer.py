"""Merges nodes into a store, writing only what changes."""

from collections.abc import Callable, Collection, Iterable
from typing import cast

from provtrace.errors import Unstorable
from provtrace.schema.identity import Uid
from provtrace.schema.merge import merge, merge_all
from provtrace.schema.nodes import Node, Redactions, decode, encode
from provtrace.schema.redaction import REDACTIONS, Redactor, identities
from provtrace.store import Change, Documents, Store


def write(store: Store, nodes: Iterable[Node], ends: Collection[Uid] = ()) -> None:
    """One transaction. Both ends of each node's edges are among the nodes, or are stored and among `ends`."""
    merged = merge_all(nodes)

    def change(stored: Documents) -> Change:
        if missing := [uid for uid in ends if uid not in stored and uid not in merged]:
            raise Unstorable(f"It refers to {missing[0]}, which is not in the store.")
        return change_for(_redacted(merged.values(), stored), stored)

    if merged:
        store.update({*merged, *ends, REDACTIONS}, change)


def rewrite(store: Store, uids: Collection[Uid], edit: Callable[[Node], Node]) -> None:
    """Replaces nodes, where `write` would merge."""

    def change(stored: Documents) -> Change:
        change = Change()
        for document in stored.values():
            _replace(change, document, old := decode(document), edit(old))
        return change

    store.update(uids, change)


def change_for(nodes: Iterable[Node], stored: Documents) -> Change:
    change = Change()
    for node in nodes:
        uid = node.uid
        if uid in stored:
            _replace(change, stored[uid], old := decode(stored[uid]), merge(old, node))
        else:
            change.put[uid] = encode(node)
            change.link += node.edges()
            change.index += [(term, uid) for term in node.terms()]
    return change


def remove(store: Store, uids: Collection[Uid]) -> None:
    def change(stored: Documents) -> Change:
        terms = [(term, uid) for uid, document in stored.items() for term in decode(document).terms()]
        return Change(remove=list(stored), unindex=terms)

    store.update(uids, change)


def _replace(change: Change, old_document: str, old: Node, new: Node) -> None:
    if (document := encode(new)) != old_document:
        old_terms, new_terms = set(old.terms()), set(new.terms())
        change.put[new.uid] = document
        change.link += set(new.edges()) - set(old.edges())
        change.index += [(term, new.uid) for term in new_terms - old_terms]
        change.unindex += [(term, new.uid) for term in old_terms - new_terms]


def _redacted(nodes: Collection[Node], stored: Documents) -> Iterable[Node]:
    """A message that is delivered again must not bring back what was redacted."""
    if REDACTIONS not in stored:
        return nodes
    redactor = Redactor(cast(Redactions, decode(stored[REDACTIONS])).fingerprints)
    if redactor.is_in(
        "\0".join(text for node in nodes if node.uid not in stored for text in identities(node))
    ):
        raise Unstorable("an id holds a value that was redacted")
    return map(redactor.scrub, nodes)
