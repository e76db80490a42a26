"""Reads a Neo4j store. Every query leaves out what is past the position `$bound`, and ends in one `answer`."""

import re
from collections import defaultdict
from collections.abc import Collection

from provtrace.schema.edges import Labels
from provtrace.schema.identity import Uid
from provtrace.schema.terms import Span
from provtrace.store.neo4j import listing
from provtrace.store.neo4j.layout import GIVEN, KINDS, WITHIN_BOUND, arrow, entry, parse_hit
from provtrace.store.neo4j.readers import Reader
from provtrace.store.protocol import ALL, Documents, Hit, Index, Order, closure

_UID = re.compile(r"[a-z]{2}-[0-9a-f]{32}")
_MAX_STARTS = 8  # Neo4j searches from each start apart, so many of them would cover the same ground


class Neo4jView:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._ask = reader, reader.ask
        self._named: set[Uid] = set()
        """What the summaries that changed after the bound refer to. It can be loaded, however new it is."""

    def load(self, uids: Collection[Uid]) -> Documents:
        query = f"""{GIVEN}
            RETURN collect([n.uid, n.document, n.position > $bound, n.changed > $bound]) AS answer"""
        documents = {}
        for uid, document, is_new, has_changed in self._ask(query, uids=list(uids)):
            if not is_new or uid in self._named:
                documents[uid] = document
                if is_new or has_changed:
                    self._named.update(_UID.findall(document))
        return documents

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        query = f"""{GIVEN}{arrow(labels, reverse)}(far) WHERE n.position <= $bound AND {WITHIN_BOUND}
            WITH n, collect(far.uid) AS ends RETURN collect([n.uid, ends]) AS answer"""
        return dict(self._ask(query, uids=list(set(uids))))

    def reach(
        self, uids: Collection[Uid], labels: Labels, reverse: bool = False, limit: int = ALL
    ) -> set[Uid]:
        if len(uids) > _MAX_STARTS:
            return closure(uids, lambda level: set().union(*self.edges(level, labels, reverse).values()))
        query = f"""{GIVEN} MATCH path = (n){arrow(labels, reverse, "*")}(far)
            WHERE all(each IN nodes(path) WHERE each.position <= $bound)
                AND all(each IN relationships(path) WHERE coalesce(each.position, 0) <= $bound)
            WITH DISTINCT far LIMIT $limit RETURN collect(far.uid) AS answer"""
        return set(self._ask(query, uids=list(uids), limit=limit))

    def find(self, index: Index, limit: int, after: Hit | None = None, order: Order = "arrival") -> list[Hit]:
        return listing.page(self._ask, index, limit, after, order)

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        query = """UNWIND $starts AS start MATCH (e:ProvtraceEntry) WHERE e.text STARTS WITH start
            RETURN collect(e.text) AS answer"""
        found = defaultdict(list)
        for text in self._ask(query, starts=[*map(entry, set(terms))]):
            term, _, rest = text.partition("\t")
            if (hit := parse_hit(rest)).position <= self._reader.bound:
                found[term].append(hit.uid)
        for kind in KINDS.intersection(terms):
            for hit in self.find(Span.of(kind), ALL):
                found[kind].append(hit.uid)
        return dict(found)

    def count(self, index: Index, limit: int | None = None) -> int:
        return listing.count(self._ask, index, limit)
