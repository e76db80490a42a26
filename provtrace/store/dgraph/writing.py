"""Turns a change into a Dgraph mutation. It writes only what differs, since Dgraph's time goes by the value."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from pydgraph.proto import api_pb2 as api

from provtrace.schema.identity import Uid
from provtrace.schema.times import Time
from provtrace.store.dgraph.predicates import EDGES, index_entry
from provtrace.store.dgraph.transaction import Transaction
from provtrace.store.projection import fields_of, type_of
from provtrace.store.protocol import Change, Row

_EVERY_VALUE = api.Value(default_val="_STAR_ALL")
_BOTH_WAYS = " ".join(f"{name} {{ uid }} ~{name} {{ uid }}" for name in EDGES.values())


class Stored(NamedTuple):
    node: str
    """Dgraph's own id."""
    time: Time
    document: str


def look_up(txn: Transaction, uids: Collection[Uid]) -> dict[Uid, Stored]:
    rows = txn.select(uids, "uid t: pt.time d: pt.json")
    return {row["u"]: Stored(row["uid"], row["t"], row["d"]) for row in rows}


def mutation_for(txn: Transaction, change: Change, stored: dict[Uid, Stored]) -> api.Mutation:
    """Look up what else the change touches, and build its mutation."""
    edges = [edge for row in change.put.values() for edge in row.edges]
    ends = {end for source, _, target in (*edges, *change.unlink) for end in (source, target)}
    nodes = {row["u"]: row["uid"] for row in txn.select(ends - stored.keys() - change.put.keys(), "uid")}
    nodes |= {uid: each.node for uid, each in stored.items()}
    quads = _Quads()
    for source, label, target in set(change.unlink).difference(edges) if change.unlink else ():
        if source in nodes and target in nodes:
            quads.delete(subject=nodes[source], predicate=EDGES[label], object_id=nodes[target])
    for row in txn.select(change.remove, f"uid types: dgraph.type {_BOTH_WAYS}"):
        quads.remove(row, stored[row["u"]].document)
    for uid, row in change.put.items():
        if uid in stored:
            quads.replace(stored[uid], change.old_terms.get(uid, []), row)
        else:
            nodes[uid] = f"_:{uid}"
            quads.create(nodes[uid], uid, row)
    for source, label, target in set(edges):
        quads.add(subject=nodes[source], predicate=EDGES[label], object_id=nodes[target])
    return quads.mutation


class _Quads:
    def __init__(self) -> None:
        self.mutation = api.Mutation()
        self.add, self.delete = self.mutation.set.add, getattr(self.mutation, "del").add

    def create(self, node: str, uid: Uid, row: Row) -> None:
        values = [("pt.key", uid), ("pt.json", row.document), *_indexed(row.terms)]
        if type_of(row):
            values += _shown(row.document).items()
        self._set(node, values)
        self.add(subject=node, predicate="pt.time").object_value.int_val = row.time

    def replace(self, old: Stored, old_terms: list[str], row: Row) -> None:
        node, before, after = old.node, _indexed(old_terms), _indexed(row.terms)
        self._set(node, [("pt.json", row.document), *(after - before)])
        for predicate, value in before - after:
            self.delete(subject=node, predicate=predicate).object_value.str_val = value
        if row.time != old.time:
            self.add(subject=node, predicate="pt.time").object_value.int_val = row.time
        if type_of(row):
            shown, to_show = _shown(old.document), _shown(row.document)
            self._set(node, to_show.items() - shown.items())
            self._clear(node, shown.keys() - to_show.keys())

    def remove(self, row: dict[str, Any], document: str) -> None:
        """Dgraph has no way to delete a node's values and edges but by naming them."""
        node = row["uid"]
        self._clear(node, ["pt.key", "pt.json", "pt.time", "pt.term"])
        if "types" in row:
            self._clear(node, ["dgraph.type", *_shown(document)])
        for name in EDGES.values():
            for target in row.get(name, ()):
                self.delete(subject=node, predicate=name, object_id=target["uid"])
            for source in row.get(f"~{name}", ()):
                self.delete(subject=source["uid"], predicate=name, object_id=node)

    def _set(self, node: str, values: Iterable[tuple[str, str]]) -> None:
        for predicate, value in values:
            self.add(subject=node, predicate=predicate).object_value.str_val = value

    def _clear(self, node: str, predicates: Iterable[str]) -> None:
        for predicate in predicates:
            self.delete(subject=node, predicate=predicate, object_value=_EVERY_VALUE)


def _indexed(terms: list[str]) -> set[tuple[str, str]]:
    return set(map(index_entry, terms))


def _shown(document: str) -> dict[str, str]:
    return {f"prov.{name}": value for name, value in fields_of(document).items()}
