"""Full walks, ids only, beside each engine's bare recursive query. And one page of a long list."""

import json
import sqlite3
from contextlib import closing
from functools import partial
from statistics import median

from benchmarks.report import beside_mlmd, compare, seconds
from provtrace.chunks import chunks
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from provtrace.store import Change, Ends, Row, open_store
from provtrace.store.sqlite.tables import listed, number
from provtrace.store.sqlite.uid_index import GIVEN, given
from tests.graphs import message, record
from tests.servers import Dgraph, Neo4j


def run(folder, scale):
    sizes = {"deep": int(10_000 * scale), "wide": int(100_000 * scale)}
    messages = [
        message(f"s.deep-{n}", input=f"link-{n}" if n else "deep", output=f"link-{n + 1}")
        for n in range(sizes["deep"])
    ]
    messages += [message(f"s.wide-{n}", input="wide", output=f"leaf-{n}") for n in range(sizes["wide"])]

    def measure(engine, address, bare):
        def timed(walk, root):
            def checked():
                assert walk(Kind.ENTITY.uid(root)) == sizes[root]

            return seconds(checked)

        with closing(open_store(address)) as store:
            record(store, *messages)
            for root in sizes:
                mine = partial(timed, partial(ours, store), root)
                compare(
                    f"{engine}, {sizes[root]:,} {root}", "s", mine, "bare query", partial(timed, bare, root)
                )
            if engine == "SQLite":
                beside_mlmd("SQLite, wide, entities", mine, folder, "wide", sizes["wide"], rounds=3)

    measure("SQLite", str(folder / "graph.db"), partial(bare_sql, folder / "graph.db"))
    paging("SQLite", str(folder / "lists.db"), scale)
    for server, bare in ((Dgraph(folder / "dgraph"), bare_dql), (Neo4j(folder / "neo4j"), bare_cypher)):
        with server:
            measure(type(server).__name__, server.url, partial(bare, server))
            paging(type(server).__name__, server.empty(), scale)


def paging(engine, address, scale):
    """Pages of 100, newest first, each in a snapshot of its own. The members are a second apart."""
    lists = {"a term": Span("term", "term"), "a hub's users": Ends("hub", Label.USED, reverse=True)}

    def page(index, after):
        with store.snapshot() as view:
            assert len(view.find(index, 100, after, "newest")) == 100

    def add(rows):
        store.update(rows, lambda _: Change(rows))

    with closing(open_store(address)) as store:
        add({"hub": Row("{}", 0, [], [])})
        for length in (int(20_000 * scale), int(200_000 * scale)):
            for some in chunks(list(range(store.count(lists["a term"]), length)), 5000):
                uids = {n: Kind.ACTIVITY.uid(str(n)) for n in some}
                terms = [Kind.ACTIVITY, "term"]
                add({uid: Row("{}", n * 10**6, terms, [(uid, Label.USED, "hub")]) for n, uid in uids.items()})
            (middle,) = store.find(Span("term", "term", since=length // 2 * 10**6), 1, None, "oldest")
            for name, index in lists.items():
                first, later = (
                    median(seconds(page, index, after) for _ in range(15)) * 1000 for after in (None, middle)
                )
                print(f"{engine}, {name}, {length:,}: first page {first:.1f} ms, a later one {later:.1f} ms")


def ours(store, root):
    return len(Walk(downstream=True)(Graph(store), [root]).entities)


def bare_sql(path, root):
    labels = listed(number(label, reverse=True) for label in (Label.READ, Label.WRITTEN_BY))
    query = f"""
        WITH RECURSIVE reached (key) AS (
            SELECT nodes.key FROM {GIVEN}
            UNION SELECT far FROM reached JOIN edges ON near = key AND +label IN {labels}
        ) SELECT json_group_array(uid) FROM reached CROSS JOIN nodes USING (key) WHERE uid LIKE 'en-%' AND uid != ?"""
    with closing(sqlite3.connect(path)) as db:
        return len(json.loads(db.execute(query, [given([root]), root]).fetchone()[0]))


def bare_dql(server, root):
    query = f"""{{ var(func: eq(pt.key, "{root}")) @recurse {{ ~pt.read made as ~pt.written_by }}
                   rows(func: uid(made)) {{ pt.key }} }}"""
    return len(server.query(query)["rows"])


def bare_cypher(server, root):
    walk = f"(:ProvtraceNode {{uid: '{root}'}})<-[:READ|WAS_WRITTEN_BY*]-(far:Entity)"
    return len(server.run(f"MATCH {walk} WITH DISTINCT far RETURN collect(far.uid)")[0][0])
