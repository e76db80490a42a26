"""Writes one change to a Neo4j store. Writers lock the store's node, so they run one at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import count
from typing import Any, NamedTuple

import neo4j

from provtrace.schema.edges import Edge, Label
from provtrace.schema.identity import Uid
from provtrace.schema.times import Time
from provtrace.store.neo4j.layout import GIVEN, KINDS, STORE, arrow, entry, place_text, position_text
from provtrace.store.projection import DATES, fields_of, type_of
from provtrace.store.protocol import Change, Documents, Row

LOCK = f"""MATCH {STORE} SET s.position = s.position + $count, s.removals = s.removals + toInteger($exclusive)
    RETURN s.position - $count + 1"""
"""Takes the lock, and allots positions. The first is the transaction's own, and the rest are for new nodes."""

_LONGEST_ID = 2000
"""In characters, of up to four bytes. Neo4j indexes no more than about 8 kB."""
_SET = "SET n = row, " + ", ".join(f"n.{name} = datetime(row.{name})" for name in DATES)
_ENDS = "MATCH (a) WHERE id(a) = row[0] MATCH (b) WHERE id(b) = row[1]"


class _Stored(NamedTuple):
    time: Time
    position: int


class Transaction:
    def __init__(self, txn: neo4j.Transaction, uids: Collection[Uid], position: int) -> None:
        self._txn, self._position = txn, position
        rows = self._ask(f"{GIVEN} RETURN collect([n.uid, id(n), n.time, n.position, n.document])", uids)
        self._nodes: dict[Uid, int] = {row[0]: row[1] for row in rows}
        self._old = {row[0]: _Stored(*row[2:4]) for row in rows}
        self._new: dict[Uid, int] = {}
        """The positions of the nodes that it creates."""
        self.stored: Documents = {row[0]: row[4] for row in rows}

    def apply(self, change: Change) -> None:
        edges = {edge for row in change.put.values() for edge in row.edges}
        self._new = dict(zip((uid for uid in change.put if uid not in self._old), count(self._position + 1)))
        self._find_ends([*edges, *change.unlink])
        self._unlink(change.unlink)
        self._for_rows("MATCH (n:ProvtraceNode {uid: row}) DETACH DELETE n", change.remove)
        self._put(change.put)
        self._index(change)
        self._link(edges)

    def _put(self, rows: dict[Uid, Row]) -> None:
        created, replaced = defaultdict(list), []
        for uid, row in rows.items():
            if uid in self._new:
                created[type_of(row)].append(_properties(uid, row, self._new[uid]))
            else:
                replaced.append(_properties(uid, row, self._old[uid].position) | {"changed": self._position})
        self._for_rows(f"MATCH (n:ProvtraceNode {{uid: row.uid}}) {_SET}", replaced)
        for label, properties in created.items():
            create = (
                f"CREATE (n:ProvtraceNode:{label}) {_SET}"
                if label
                else "CREATE (n:ProvtraceNode) SET n = row"
            )
            ((nodes,),) = self._for_rows(f"{create} RETURN collect([row.uid, id(n)])", properties)
            self._nodes.update(nodes)

    def _index(self, change: Change) -> None:
        """An entry has its node's time, so if that has changed, all of the node's are replaced."""
        old, new = set[str](), list[str]()
        for uid, terms in change.old_terms.items():
            old.update(_entries(uid, terms, *self._old[uid]))
        for uid, row in change.put.items():
            new += _entries(uid, row.terms, row.time, self._new.get(uid) or self._old[uid].position)
        self._for_rows("MATCH (e:ProvtraceEntry {text: row}) DELETE e", [*old.difference(new)])
        self._for_rows("CREATE (:ProvtraceEntry {text: row})", [text for text in new if text not in old])

    def _link(self, edges: Iterable[Edge]) -> None:
        """A new node's edges cannot exist yet, so they get CREATE, which is quicker than MERGE.

        A snapshot can tell that they are new by that node's position. Others need a position of their own.
        """
        fresh, others = list[Edge](), list[Edge]()
        for edge in edges:
            (fresh if edge[0] in self._new or edge[2] in self._new else others).append(edge)
        for label, pairs in self._pairs(fresh).items():
            self._for_rows(f"{_ENDS} CREATE (a){arrow((label,))}(b)", pairs)
        for label, pairs in self._pairs(others).items():
            self._for_rows(
                f"{_ENDS} MERGE (a){arrow((label,))}(b) ON CREATE SET r.position = $position", pairs
            )

    def _unlink(self, edges: list[Edge]) -> None:
        known = [edge for edge in edges if edge[0] in self._nodes and edge[2] in self._nodes]
        for label, pairs in self._pairs(known).items():
            self._for_rows(f"{_ENDS} MATCH (a){arrow((label,))}(b) DELETE r", pairs)

    def _pairs(self, edges: list[Edge]) -> dict[Label, list[tuple[int, int]]]:
        pairs, nodes = defaultdict(list), self._nodes
        for source, label, target in edges:
            pairs[label].append((nodes[source], nodes[target]))
        return pairs

    def _find_ends(self, edges: list[Edge]) -> None:
        ends = {end for source, _, target in edges for end in (source, target)}
        if unknown := ends - self._nodes.keys() - self._new.keys():
            self._nodes.update(self._ask(f"{GIVEN} RETURN collect([n.uid, id(n)])", unknown))

    def _ask(self, query: str, uids: Collection[Uid]) -> Any:
        return self._txn.run(query, uids=list(uids)).values()[0][0]

    def _for_rows(self, statement: str, rows: list[Any]) -> list[list[Any]]:
        if not rows:
            return []
        return self._txn.run(f"UNWIND $rows AS row {statement}", rows=rows, position=self._position).values()


def _properties(uid: Uid, row: Row, position: int) -> dict[str, Any]:
    properties: dict[str, Any] = {
        "uid": uid,
        "time": row.time,
        "position": position,
        "document": row.document,
    }
    if row.terms and (kind := row.terms[0]) in KINDS:
        properties["arrival"] = kind + position_text(position)
        properties["listed"] = kind + place_text(row.time, position)
    if type_of(row):
        properties |= fields_of(row.document)
        if len(id := properties.get("id", "")) > _LONGEST_ID:
            properties |= {"id": f"{id[:_LONGEST_ID]}…", "fullId": id}
    return properties


def _entries(uid: Uid, terms: list[str], time: Time, position: int) -> Collection[str]:
    if not (searched := set(terms) - KINDS):
        return ()
    hit = place_text(time, position) + uid
    return [entry(term, hit) for term in searched]
