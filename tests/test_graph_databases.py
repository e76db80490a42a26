"""What is particular to Dgraph and Neo4j: PROV-DM in their own languages, taking turns, and migrating in place."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import datetime
from itertools import count

import pytest
from openlineage.client.serde import Serde

from provtrace.errors import Abandoned, OutdatedStore, StoreUnavailable
from provtrace.ingest.writer import remove, row_of
from provtrace.library.hosting import Host
from provtrace.schema.access import OWNER
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Entity
from provtrace.schema.terms import Span
from provtrace.store import Change, open_store
from provtrace.store.dgraph import cluster, exclusion, snapshot
from provtrace.store.neo4j import format_1
from tests.graphs import SETTINGS, ask, ids, message, record
from tests.program import ROOT
from tests.servers import Dgraph
from tests.test_docs import blocks
from tests.test_import import messages
from tests.test_openlineage import EVENTS
from tests.test_store import bare, put

PAGE = ROOT / "docs/graph-databases.md"
NESTED, SOURCES, USERS, WORKS = range(4)
TRACERS_QUERY = blocks(ROOT / "docs/graphql.md", "graphql")[0].replace('"b340/cfg-3"', "$id")


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.servers) for name in ("dgraph", "neo4j")])
def server(request):
    return request.getfixturevalue(request.param)


def documented(server, number, **variables):
    """The rows of one of the page's queries."""
    if isinstance(server, Dgraph):
        (rows,) = server.query(blocks(PAGE, "dql")[number], **variables).values()
        return rows
    with closing(open_store(server.url)) as store:
        names, rows = store.cypher(blocks(PAGE, "cypher")[number], variables)
    return [row[0] if number == NESTED else dict(zip(names, row, strict=True)) for row in rows]


def plain(value, name=""):
    """Without what the languages spell differently: nulls, lists of one, and dates."""
    if isinstance(value, list):
        items = sorted(map(plain, value), key=repr)
        return items[0] if len(items) == 1 else items
    if isinstance(value, dict):
        return {key: plain(each, key) for key, each in sorted(value.items()) if each not in (None, [])}
    return datetime.fromisoformat(value) if name.endswith("Date") else value


def test_the_documented_queries_answer_as_graphql_does(server, provtrace):
    provtrace.set(store=server.empty())
    (provtrace.folder / "raw.txt").write_text("raw")
    provtrace("run", "-i", "raw.txt", "-o", "copy.txt", "--", "cp", "raw.txt", "copy.txt")
    assert provtrace.names("upstream", "copy.txt")  # which takes it from the spool
    fit = {
        "id": "fit",
        "name": "uid(x) 🧪",
        "type": "_STAR_ALL",
        "uri": "s3://b/fit",
        "wasAttributedTo": "ann",
    }
    agent = {"id": "fitter", "actedOnBehalfOf": "ann"}
    with closing(open_store(server.url)) as store:
        record(store, message("cut.1", input=["raw", "mask"], timestamp="2026.03.01 11:00:00.120"))
        record(store, message("cut.1", output="clean", timestamp="2026.03.01 11:30:00.000"))
        record(
            store,
            message("fit.2", input="clean", output=fit, agent=agent, timestamp="0066-03-01T12:00+02:00"),
        )
        for event in EVENTS:
            record(store, *messages(Serde.to_json(event)))
        entities = ids(ask(store, "{ entities { nodes { id } } }")["entities"])
        assert len(entities) == 9
        for id in entities:
            nested = ask(store, f"query ($id: String!) {TRACERS_QUERY}", id=id)["entity"]
            assert plain(documented(server, NESTED, id=id)) == plain(nested)
            fields = "upstream { entities { nodes { id } } } wasUsedBy { id scenario service status }"
            entity = ask(store, f"query ($id: String!) {{ entity(id: $id) {{ {fields} }} }}", id=id)["entity"]
            assert ids(documented(server, SOURCES, id=id)) == ids(entity["upstream"]["entities"])
            assert plain(documented(server, USERS, id=id)) == plain(entity["wasUsedBy"])
    assert ids(documented(server, SOURCES, id="fit")) == ["clean", "mask", "raw"]
    assert ids(documented(server, WORKS, agent="ann")) == ["fit"]


def test_fields_follow_the_document_and_go_with_it(server):
    uid = Kind.ENTITY.uid("a")
    versions = [{"name": (1, "first"), "uri": (1, "s3://a"), "created": (1, 0)}, {"name": (2, "second")}]
    first, second = (row_of(Entity(uid, "a", values)) for values in versions)
    with closing(open_store(server.empty())) as store:
        store.update([uid], lambda _: Change({uid: first}))
        assert plain(documented(server, NESTED, id="a")).keys() == {
            "uid",
            "id",
            "name",
            "uri",
            "creationDate",
        }
        store.update([uid], lambda _: Change({uid: second}, old_terms={uid: first.terms}))
        assert plain(documented(server, NESTED, id="a")) == {"uid": uid, "id": "a", "name": "second"}
        store.update([uid], lambda _: Change(remove=[uid], old_terms={uid: second.terms}))
        assert (documented(server, NESTED, id="a"), store.count(Span.of(Kind.ENTITY))) == ([], 0)
    if isinstance(server, Dgraph):
        assert server.query("{ left(func: has(prov.name)) { uid } }") == {"left": []}


def test_an_id_may_be_longer_than_an_index_takes(server):
    id = "🧪" * 20_000
    with closing(open_store(server.empty())) as store:
        record(store, message(input="a", output=id))
    if isinstance(server, Dgraph):
        assert ids(documented(server, SOURCES, id=id)) == ["a"]
    else:
        assert server.run("MATCH (e:Entity {id: $id}) RETURN e.fullId", id=id[:2000] + "…") == [[id]]


def test_a_trickle_of_writes_does_not_starve_an_exclusive_update(dgraph, monkeypatch):
    """It outlasts the lease, which it must therefore renew."""
    monkeypatch.setattr(exclusion, "_RENEWAL_SECONDS", 0.1)
    monkeypatch.setattr(exclusion, "_LAPSE_SECONDS", 0.7)
    done, everything = threading.Event(), Span("t", "t")

    def trickle():
        with closing(open_store(dgraph.url)) as other:
            for number in count():
                put(other, index=[("t", f"n{number}")])
                if done.is_set():
                    return

    def change(_):
        before = store.count(everything)
        time.sleep(1)
        return Change({"grown": bare(str(store.count(everything) - before))})

    with closing(open_store(dgraph.empty())) as store, ThreadPoolExecutor(1) as pool:
        trickling = pool.submit(trickle)
        try:
            store.update(["grown"], change, exclusive=True)
        finally:
            done.set()
        trickling.result()
        assert store.load(["grown"]) == {"grown": "0"}


def test_a_killed_exclusive_update_holds_nobody_up(server, monkeypatch):
    monkeypatch.setattr(exclusion, "_LAPSE_SECONDS", 0.1)
    killed = f"""import os, provtrace.store
provtrace.store.open_store({server.empty()!r}).update([], lambda _: os.kill(os.getpid(), 9), True)"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == -9
    with closing(open_store(server.url)) as store:
        put(store, documents={"a": "1"})
        assert store.load("a") == {"a": "1"}


def test_a_long_snapshot_notices_that_dgraph_has_lost_its_state(dgraph, monkeypatch):
    monkeypatch.setattr(snapshot, "_SECONDS_BEFORE_COUNTING", 0)
    with closing(open_store(dgraph.empty())) as store:
        record(store, message(output="a"))

        steps = Span.of(Kind.STEP)
        with store.snapshot() as view:
            assert view.count(steps) == view.count(steps) == 1
            record(store, message(output="b"))
            assert len(view.find(steps, 9)) == 1
        with ExitStack() as stack:
            view = stack.enter_context(store.snapshot())
            assert view.count(steps) == view.count(steps) == 2
            dgraph.empty()  # which a snapshot sees as it does a compaction
            for end in (lambda: view.find(steps, 9), stack.close):
                with pytest.raises(StoreUnavailable, match="discarded"):
                    end()


OLD = [
    json.dumps({"is": kind, "uid": uid, **more})
    for kind, uid, more in [
        *(("entity", Kind.ENTITY.uid(str(n)), {"id": str(n)}) for n in range(1100)),
        ("entity", Kind.ENTITY.uid("long"), {"id": "x" * 20_000}),
        ("activity", Kind.ACTIVITY.uid("a"), {"id": "a"}),
        ("step", Kind.STEP.uid("a"), {"activity": Kind.ACTIVITY.uid("a")}),
        ("namedtokens", Kind.TOKENS.uid(), {}),
    ]
]


class Killed(BaseException):
    pass


def kill_after(monkeypatch, owner, name, word):
    """Stop the migration once it has sent a statement with this word."""
    real = getattr(owner, name)

    def call(*arguments, **options):
        real(*arguments, **options)
        if word in repr((arguments, options)):
            raise Killed

    monkeypatch.setattr(owner, name, call)


def test_a_migration_can_be_begun_again_until_it_is_finished(server, monkeypatch):
    url = server.format_1(OLD)

    def is_refused():
        with closing(open_store(url)) as store:
            for use in (lambda: store.load("a"), lambda: put(store, documents={"a": "1"})):
                with pytest.raises(OutdatedStore, match=r"://127\S* has an earlier format"):
                    use()
        return True

    assert is_refused()
    for _ in range(2):
        with closing(open_store(url)) as store:
            migration = store.migration()
            assert (list(migration.documents()), migration.count()) == (OLD, len(OLD))
            record(migration.target, message(input="0", output="1"))
            assert migration.target.count(Span.of(Kind.ENTITY)) == 2
        assert is_refused()
    with closing(open_store(url)) as store, monkeypatch.context() as patch:
        migration = store.migration()
        kill_after(patch, cluster.Cluster, "alter", "pt.terms")
        kill_after(patch, format_1, "alter", "DROP")
        with pytest.raises(Killed):
            migration.finish()
    assert is_refused()
    with closing(open_store(url)) as store:
        migration = store.migration()
        assert (list(migration.documents()), migration.count()) == ([], 0)
        migration.finish()
        assert (store.migration(), store.count(Span.of(Kind.ENTITY))) == (None, 2)
    assert ids(documented(server, SOURCES, id="1")) == ["0"]
    if isinstance(server, Dgraph):
        for name in ("uid", "document", "terms", "wasPartOf"):
            assert server.query(f"{{ old(func: has(pt.{name})) {{ uid }} }}") == {"old": []}
        assert server.query("{ stamps(func: has(pt.format)) { pt.format } }") == {
            "stamps": [{"pt.format": 2}]
        }
    else:
        assert server.run("MATCH (n:Provtrace|ProvtraceTerm) RETURN count(n)") == [[0]]
        labels = {row[0] for (row,) in server.run("SHOW RANGE INDEXES YIELD labelsOrTypes")}
        assert labels == {"ProvtraceStore", "ProvtraceNode", "ProvtraceEntry", "Entity", "Activity", "Agent"}


def test_an_empty_server_needs_no_migration(server):
    with closing(open_store(server.empty())) as store:
        assert store.migration() is None


def test_a_query_that_loses_its_snapshot_is_told_to_try_again(neo4j):
    with closing(open_store(neo4j.empty())) as store:
        record(store, message(output="a"))
        with pytest.raises(Abandoned) as refusal:
            Host(store, SETTINGS).visit(OWNER).answer(lambda: remove(store, [Kind.ENTITY.uid("a")]))
    assert refusal.value.code == "UNAVAILABLE"
