"""Merges nodes into a store, writing only what changes."""

from collections.abc import Collection, Iterable

from provtrace.schema.identity import Uid
from provtrace.schema.merge import merge, merge_all
from provtrace.schema.nodes import Node, decode, encode
from provtrace.store import Change, Documents, Store


def write(store: Store, nodes: Iterable[Node]) -> None:
    """One transaction. Both ends of each node's edges must be among the nodes."""
    merged = merge_all(nodes)
    if merged:
        store.update(merged, lambda stored: change_for(merged.values(), stored))


def change_for(nodes: Iterable[Node], stored: Documents) -> Change:
    change = Change()
    for node in nodes:
        uid = node.uid
        if uid not in stored:
            change.put[uid] = encode(node)
            change.link += node.edges()
            change.index += [(term, uid) for term in node.terms()]
            continue
        old = decode(stored[uid])
        new = merge(old, node)
        if (document := encode(new)) != stored[uid]:
            old_terms, new_terms = set(old.terms()), set(new.terms())
            change.put[uid] = document
            change.link += set(new.edges()) - set(old.edges())
            change.index += [(term, uid) for term in new_terms - old_terms]
            change.unindex += [(term, uid) for term in old_terms - new_terms]
    return change


def remove(store: Store, uids: Collection[Uid]) -> None:
    def change(stored: Documents) -> Change:
        terms = [(term, uid) for uid, document in stored.items() for term in decode(document).terms()]
        return Change(remove=list(stored), unindex=terms)

    store.update(uids, change)
