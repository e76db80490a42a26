"""Moves a Dgraph store from format 1, whose predicates lie beside the new ones until the end."""

from collections.abc import Iterator
from typing import Any

from provtrace.store.dgraph.cluster import Cluster
from provtrace.store.dgraph.predicates import STORE_KEY
from provtrace.store.dgraph.transaction import nquads, patiently
from provtrace.store.protocol import CLEARING, COPYING, FORMAT_VERSION, Migration, Store

_PAGE = 1000
_PREDICATES = """document terms uid wasGeneratedBy used reliedOn wasDerivedFrom wasPairedBy drewOn wasFedBy
    wasPartOf wasCalledBy wasAssociatedWith wasAttributedTo actedOnBehalfOf"""
# A program of format 1 that is still running has checked the format already. Without this index its next
# look-up fails, and it checks again. So the predicate is left in the schema even when it is empty.
_WITHOUT_LOOK_UP = "<pt.uid>: string ."


def begin_migration(cluster: Cluster, target: Store) -> Migration | None:
    def mark() -> str | None:
        stamp = cluster.stamp(txn := cluster.begin())
        if stamp.is_outdated and stamp.version < FORMAT_VERSION:
            cluster.create(txn, COPYING)
            return COPYING
        return stamp.migration

    with cluster.translated_errors():
        if (stage := patiently(mark)) is None:
            return None
        cluster.alter(schema=_WITHOUT_LOOK_UP)
    return _Migration(cluster, target, is_copied=stage == CLEARING)


class _Migration:
    def __init__(self, cluster: Cluster, target: Store, is_copied: bool) -> None:
        self._cluster, self.target, self._is_copied = cluster, target, is_copied

    def documents(self) -> Iterator[str]:
        after = "0x0"
        while rows := self._rows(f", first: {_PAGE}, after: {after}", "uid document: pt.document"):
            yield from (row["document"] for row in rows)
            after = rows[-1]["uid"]

    def count(self) -> int:
        return sum(row["count"] for row in self._rows("", "count(uid)"))

    def finish(self) -> None:
        cluster = self._cluster
        with cluster.translated_errors():
            (store,) = cluster.begin().select([STORE_KEY], "uid")
            self._commit(add=f'<{store["uid"]}> <pt.migration> "{CLEARING}" .')
            self._is_copied = True
            for name in _PREDICATES.split():
                cluster.alter(drop_attr=f"pt.{name}")
            cluster.alter(schema=_WITHOUT_LOOK_UP)
            stamps = cluster.begin().query("rows(func: has(pt.format)) { uid }")["rows"]
            old = [f"<{row['uid']}> <pt.format> * ." for row in stamps if row["uid"] != store["uid"]]
            self._commit(delete="\n".join([*old, f"<{store['uid']}> <pt.migration> * ."]))

    def _rows(self, paging: str, fields: str) -> list[Any]:
        if self._is_copied:
            return []
        with self._cluster.translated_errors():
            txn = self._cluster.begin(read_only=True)
            return txn.query(f"rows(func: has(pt.document){paging}) {{ {fields} }}")["rows"]

    def _commit(self, add: str = "", delete: str = "") -> None:
        patiently(lambda: self._cluster.begin().commit(nquads(add, delete)))
