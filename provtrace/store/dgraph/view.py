"""Reads a Dgraph store."""

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager

import grpc

from provtrace.schema.edges import Labels
from provtrace.schema.identity import Uid
from provtrace.schema.terms import Span
from provtrace.store.dgraph.listing import Listing
from provtrace.store.dgraph.predicates import EDGES, edge
from provtrace.store.dgraph.transaction import Transaction, among, in_chunks
from provtrace.store.projection import TYPES
from provtrace.store.protocol import ALL, Documents, Hit, Index, Order, closure


class DgraphView:
    def __init__(self, reading: Callable[[], AbstractContextManager[Transaction]]) -> None:
        self._reading = reading

    def load(self, uids: Collection[Uid]) -> Documents:
        with self._reading() as txn:
            return {row["u"]: row["d"] for row in txn.select(uids, "d: pt.json") if "d" in row}

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        with self._reading() as txn:
            return _edges(txn, uids, labels, reverse)

    def reach(
        self, uids: Collection[Uid], labels: Labels, reverse: bool = False, limit: int = ALL
    ) -> set[Uid]:
        if not uids:
            return set()
        with self._reading() as txn:
            hops = {label.name: edge(label, reverse) for label in _in_use(txn, labels)}
            # Outside a `var` block, @recurse answers with a tree, which doubles at every diamond.
            blocks = f"""
                var(func: {among(uids)}) @recurse {{ {" ".join(f"{v} as {name}" for v, name in hops.items())} }}
                rows(func: uid({",".join(hops)}), first: {limit:d}) {{ u: pt.key }}"""
            try:
                return {row["u"] for row in txn.query(blocks)["rows"]} if hops else set()
            except grpc.RpcError as error:
                if "Exceeded query edge limit" not in str(error):
                    raise
            return closure(uids, lambda level: set().union(*_edges(txn, level, labels, reverse).values()))

    def find(self, index: Index, limit: int, after: Hit | None = None, order: Order = "arrival") -> list[Hit]:
        with self._reading() as txn:
            return Listing(txn, index).page(limit, after, order)

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        found = defaultdict(list)
        with self._reading() as txn:
            for some in in_chunks(set(terms) - TYPES.keys()):
                variables, wanted = {f"$t{number}": term for number, term in enumerate(some)}, set(some)
                block = f"rows(func: eq(pt.term, [{','.join(variables)}])) {{ u: pt.key t: pt.term }}"
                for row in txn.query(block, variables)["rows"]:
                    for term in wanted.intersection(row["t"]):
                        found[term].append(row["u"])
            for kind in TYPES.keys() & terms:
                for hit in Listing(txn, Span(kind, kind)).page(ALL, None, "arrival"):
                    found[kind].append(hit.uid)
        return dict(found)

    def count(self, index: Index, limit: int | None = None) -> int:
        with self._reading() as txn:
            return Listing(txn, index).count(limit)


def _edges(txn: Transaction, uids: Collection[Uid], labels: Labels, reverse: bool) -> dict[Uid, list[Uid]]:
    predicates = [edge(label, reverse) for label in dict.fromkeys(labels)]
    rows = txn.select(uids, " ".join(f"{name} {{ u: pt.key }}" for name in predicates))
    ends = {row["u"]: [far["u"] for name in predicates for far in row.get(name, ())] for row in rows}
    return {uid: far for uid, far in ends.items() if far}


def _in_use(txn: Transaction, labels: Labels) -> Labels:
    """The labels that some edge has. @recurse runs a task for each label at each level, even an unused one."""
    found = txn.query(
        " ".join(f"{label.name}(func: has({EDGES[label]}), first: 1) {{ uid }}" for label in labels)
    )
    return tuple(label for label in labels if found[label.name])
