"""The contract that every engine keeps."""

import random
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import pydgraph
import pytest

from provtrace.errors import ProvtraceError, StoreUnavailable, UsageError
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from provtrace.schema.times import UNDATED
from provtrace.store import ALL, Change, Ends, Row, open_store
from provtrace.store.protocol import FORMAT_VERSION
from tests.graphs import message, record
from tests.program import ROOT
from tests.servers import free_port

RED, BLUE = Label.READ, Label.WRITTEN_BY


def put(store, *, documents=None, link=(), index=(), times=None):
    """A node that is put again must be given its terms again."""
    uids = {uid for source, _, target in link for uid in (source, target)} | {uid for _, uid in index}
    documents = dict.fromkeys(sorted(uids), "{}") | (documents or {})
    terms = {uid: [] for uid in documents}
    for term, uid in index:
        terms[uid].append(term)
    rows = {uid: Row(text, (times or {}).get(uid, 0), terms[uid], []) for uid, text in documents.items()}
    next(iter(rows.values())).edges.extend(link)
    store.update(rows, lambda stored: Change(rows, old_terms={uid: terms[uid] for uid in stored}))


def bare(document, edges=()):
    return Row(document, 0, [], list(edges))


def paged(store, index, order, size=3):
    hits = store.find(index, size, None, order)
    while hits and (page := store.find(index, size, hits[-1], order)):
        assert len(page) <= size
        hits += page
    return [hit.uid for hit in hits]


def found(store, low, high=None):
    return sorted(hit.uid for hit in store.find(Span(low, high or low), 100))


@pytest.mark.parametrize(
    "text", ["uid(x)", "val(x)", "[1.0,2]", "_:a", "*", "'\"\\\n\t", "🧪", "x" * 10**6], ids=len
)
def test_documents_come_back_exactly(store, text):
    put(store, documents={"a": text})
    assert store.load(["a", "absent"]) == {"a": text}


def test_update_shows_what_is_stored_and_replaces_it(store):
    put(store, documents={"a": "1", "c": "untouched"})
    store.update(["a", "b"], lambda stored: Change({"a": bare(repr(stored)), "b": bare("new")}))
    assert store.load("abc") == {"a": "{'a': '1'}", "b": "new", "c": "untouched"}


def test_a_failed_change_leaves_the_store_as_it_was(store):
    with pytest.raises(LookupError):
        store.update(["a"], lambda _: Change({"a": bare("1", [("a", RED, "absent")])}))
    assert store.load(["a"]) == {}
    put(store, documents={"a": "2"})
    assert store.load(["a"]) == {"a": "2"}


def test_asking_about_nothing(store):
    assert (store.load([]), store.edges([], (RED,)), store.reach([], (RED,))) == ({}, {}, set())
    assert (store.edges(["absent"], (RED,)), store.reach(["absent"], (RED,))) == ({}, set())
    assert (store.find(Span("a", "z"), 5), store.count(Span("a", "z"))) == ([], 0)


def test_edges_are_sets_and_go_both_ways(store):
    for _ in range(2):
        put(store, link=[("a", RED, "b"), ("a", RED, "b"), ("a", BLUE, "c"), ("d", RED, "b")])
    assert store.edges("abd", (RED,)) == {"a": ["b"], "d": ["b"]}
    assert sorted(store.edges("a", (RED, BLUE))["a"]) == ["b", "c"]
    assert sorted(store.edges("b", (RED,), reverse=True)["b"]) == ["a", "d"]


def test_reach_keeps_to_its_labels_and_direction(store):
    put(store, link=[("a", RED, "b"), ("b", BLUE, "c"), ("c", RED, "d"), ("x", RED, "b")])
    assert store.reach("a", (RED,)) == {"b"}
    assert store.reach("a", (RED, BLUE)) == {"b", "c", "d"}
    assert store.reach("c", (RED, BLUE), reverse=True) == {"a", "b", "x"}


def test_reach_stops_at_a_limit(store):
    put(store, link=[(s, RED, t) for s, t in pairwise("abcdef")])
    assert len(store.reach("a", (RED,), limit=2)) == 2
    assert store.reach("a", (RED,), limit=6) == set("bcdef")


def test_reach_includes_a_start_only_if_it_comes_back_to_it(store):
    put(store, link=[("in", RED, "a"), *((s, RED, t) for s, t in pairwise("abca"))])
    assert store.reach(["in"], (RED,)) == store.reach("a", (RED,)) == {"a", "b", "c"}


def test_spans_include_both_ends_and_give_each_document_once(store):
    put(store, index=[("k1", "a"), ("k2", "b"), ("k3", "b"), ("k3", "c"), ("k30", "d"), ("K2", "e")])
    assert found(store, "k3") == ["b", "c"]
    assert found(store, "k2", "k3") == ["b", "c"]
    assert found(store, "k0", "k~") == ["a", "b", "c", "d"]
    assert (store.count(Span("k2", "k3")), store.count(Span("k3", "k3"))) == (2, 2)


@pytest.mark.parametrize("span", [Span("all", "all"), Span("n", "o")])
def test_pages_cover_a_span_once(store, span):
    uids = [f"u{n}" for n in range(25)]
    put(store, index=[(term, uid) for uid in uids for term in ("all", f"n{uid}", f"nn{uid}")])
    seen, after = [], None
    while page := store.find(span, 7, after):
        assert len(page) == min(7, 25 - len(seen))
        seen += [hit.uid for hit in page]
        after = page[-1]
    assert sorted(seen) == sorted(uids)


LISTS = [
    Span("en-", "en-"),
    Span("all", "all"),
    Span("n", "o"),
    Ends("hub", Label.USED, reverse=True),
    Ends("hub", Label.GENERATED_BY),
    Ends("hub", Label.MADE_FROM),
]
TIMES = {"c": 5, "f": UNDATED, "a": 2**55 + 1, "e": 5, "g": -7, "b": 2**55, "d": 5}


def put_member(store, uid, at):
    link = [(uid, Label.USED, "hub"), ("hub", Label.GENERATED_BY, uid), ("hub", Label.MADE_FROM, uid)]
    index = [(term, uid) for term in ("en-", "all", f"n{uid}", f"nn{uid}")]
    put(store, link=link, index=index, times={uid: at})


def test_lists_come_by_time_either_way_or_by_arrival(store):
    for uid, at in TIMES.items():
        put_member(store, uid, at)
    for index in LISTS:
        assert paged(store, index, "arrival") == list(TIMES), index
        assert paged(store, index, "oldest") == list("fgcedba"), index
        assert paged(store, index, "newest") == list("abdecgf"), index
        assert {hit.uid: hit.time for hit in store.find(index, 10)} == TIMES
        assert store.count(index) == 7
        assert 3 <= store.count(index, 3) <= 7
    assert paged(store, Ends("absent", Label.USED), "newest") == []


def test_a_span_may_bound_the_time(store):
    for uid, at in TIMES.items():
        put_member(store, uid, at)
    for span in LISTS[:3]:
        bounded = span._replace(since=5, until=2**55)
        assert (paged(store, bounded, "newest"), paged(store, bounded, "arrival")) == (
            list("bdec"),
            list("cebd"),
        )
        assert (store.count(bounded), store.count(span._replace(until=4))) == (4, 2)


def test_a_node_whose_time_changes_moves_in_every_list(store):
    for uid, at in ("a", 1), ("b", 2), ("c", 3), ("c", 0):
        put_member(store, uid, at)
    for index in LISTS:
        assert paged(store, index, "oldest") == list("cab"), index


def test_a_cursor_survives_writes_and_the_removal_of_its_node(store):
    for at, uid in enumerate("abcd"):
        put_member(store, uid, at)
    cursors = [store.find(index, 2, None, "newest")[-1] for index in LISTS]
    store.update("c", lambda _: Change(remove=["c"], old_terms={"c": ["en-", "all", "nc", "nnc"]}))
    put_member(store, "newer", 9)
    put_member(store, "older", -1)
    for index, cursor in zip(LISTS, cursors, strict=True):
        assert [hit.uid for hit in store.find(index, 9, cursor, "newest")] == ["b", "a", "older"], index


def test_long_lists_page_as_short_ones_do(store):
    """Engines have other ways for long lists. The times have ties, bursts and gaps, and others lie between."""
    pick = random.Random(1)
    rows, times = {"hub": bare("{}")}, {}
    for number in range(3000):
        uid = f"ac-{number}"
        at = pick.choice([UNDATED, 5, pick.randrange(40), pick.randrange(10**7), pick.randrange(2**55)])
        rows[uid] = Row("{}", at, ["ac-"], [])
        if number % 6:
            rows[uid], times[uid] = (
                Row("{}", at, ["ac-", "all", f"n{number % 7}"], [(uid, Label.USED, "hub")]),
                at,
            )
    store.update(rows, lambda _: Change(rows))
    everything = store.find(Span("all", "all"), ALL)
    assert {hit.uid: hit.time for hit in everything} == times
    bounds = [(None, None), (5, None), (None, 10**6), (6, 10**9)]
    spans = [Span(*terms, *each) for terms in (("all", "all"), ("n", "o")) for each in bounds]
    for index in (*spans, Ends("hub", Label.USED, reverse=True)):
        since, until = index[2:] if isinstance(index, Span) else (None, None)
        members = [hit for hit in everything if (since or UNDATED) <= hit.time <= (until or 2**60)]
        assert store.count(index) == len(members), index
        orders = {"arrival": members, "oldest": sorted(members), "newest": sorted(members, reverse=True)}
        for order, hits in orders.items():
            assert store.find(index, 30, None, order) == hits[:30], (index, order)
            for start in (pick.randrange(1, len(hits)), pick.randrange(1, len(hits)), len(hits) - 9):
                assert store.find(index, 30, hits[start - 1], order) == hits[start:][:30], (
                    index,
                    order,
                    start,
                )


def test_a_position_is_never_given_again(store):
    put(store, index=[("t", "a")])
    (last,) = store.find(Span("t", "t"), 1)
    store.update("a", lambda _: Change(remove=["a"], old_terms={"a": ["t"]}))
    put(store, index=[("t", "b")])
    assert [hit.uid for hit in store.find(Span("t", "t"), 1, last)] == ["b"]


def test_edges_are_linked_and_unlinked_between_nodes_that_were_not_looked_up(store):
    put(store, link=[("a", RED, "b"), ("a", Label.USED, "b")], times={"a": 3, "b": 4})
    gone = [("a", Label.USED, "b"), ("b", BLUE, "a"), ("a", RED, "absent")]
    store.update("c", lambda _: Change({"c": bare("{}", [("b", RED, "a")])}, unlink=gone))
    assert store.edges("ab", (RED, BLUE, Label.USED)) == {"a": ["b"], "b": ["a"]}
    assert store.edges("ab", (RED, BLUE, Label.USED), reverse=True) == {"a": ["b"], "b": ["a"]}


def test_a_snapshot_does_not_list_what_comes_after_its_first_read(store):
    put(store, index=[("en-", "a")])
    with store.snapshot() as view:
        assert view.count(Span("en-", "en-")) == 1
        put(store, index=[("en-", "a"), ("en-", "b")], link=[("b", RED, "a")])
        assert (found(view, "en-"), view.count(Span("en-", "en-"))) == (["a"], 1)
        assert (view.load("b"), view.edges("a", (RED,), True), view.reach("a", (RED,), True)) == (
            {},
            {},
            set(),
        )
    assert found(store, "en-") == ["a", "b"]


def test_a_snapshot_does_not_follow_a_later_edge_between_earlier_nodes(store):
    put(store, link=[("a", RED, "b"), ("c", RED, "d")])
    with store.snapshot() as view:
        assert view.count(Ends("b", RED, reverse=True)) == 1
        put(store, link=[("b", RED, "c"), ("d", RED, "b"), ("a", RED, "b")], index=[("t", "new")])
        assert (view.reach("a", (RED,)), view.edges("abd", (RED,))) == ({"b"}, {"a": ["b"]})
        assert (view.count(Ends("b", RED, True)), paged(view, Ends("b", RED, True), "newest")) == (1, ["a"])
        assert view.having(["t"]) == {}


def test_what_a_document_in_a_snapshot_refers_to_can_be_loaded(store):
    first, second = Kind.AGENT.uid("first"), Kind.AGENT.uid("second")
    put(store, documents={"a": first, first: "{}"})
    with store.snapshot() as view:
        view.load([first])
        put(store, documents={"a": second, second: "{}"})
        assert view.load(view.load("a").values())


def test_a_snapshot_outlasts_a_removal_or_says_to_try_again(store):
    put(store, index=[("t", "a"), ("t", "b")])
    try:
        with store.snapshot() as view:
            assert view.load("a")
            store.update("b", lambda _: Change(remove=["b"], old_terms={"b": ["t"]}), exclusive=True)
            outcome = found(view, "t")
    except StoreUnavailable as error:
        outcome = str(error)[-10:]
    assert outcome == ("Try again." if hasattr(store, "cypher") else ["a", "b"])


def test_what_an_exclusive_update_reads_holds_until_it_commits(empty_store):
    """Each writes its own node, and only if the other's is absent."""
    address = empty_store()

    def claim(job):
        turn, exclusive = job
        own, other = f"{exclusive}-{turn}", f"{not exclusive}-{turn}"

        def change(stored):
            is_taken = stores[exclusive].load([other]) if exclusive else other in stored
            time.sleep(0.02)
            return Change({} if is_taken else {own: bare("{}")})

        stores[exclusive].update([own] if exclusive else [own, other], change, exclusive)

    with closing(open_store(address)) as first, closing(open_store(address)) as second:
        stores = first, second
        for turn in range(5):
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(claim, [(turn, False), (turn, True)]))
            assert len(first.load([f"True-{turn}", f"False-{turn}"])) == 1


def test_many_terms_are_looked_up_at_once(store):
    odd = ['"', "\\x00", "[1,2]", "a b"]
    put(store, index=[("en-", "a"), ("t", "a"), ("t", "b"), ("other", "a"), *((term, "b") for term in odd)])
    having = store.having(["t", "en-", "absent", *odd])
    assert {term: sorted(uids) for term, uids in having.items()} == {
        "t": ["a", "b"],
        "en-": ["a"],
        **{t: ["b"] for t in odd},
    }


def test_a_term_can_be_replaced(store):
    put(store, index=[("kept", "a"), ("old", "a"), ("old", "b")])
    store.update(
        "a", lambda _: Change({"a": Row("{}", 0, ["kept", "new"], [])}, old_terms={"a": ["kept", "old"]})
    )
    assert (found(store, "old"), found(store, "kept"), found(store, "new")) == (["b"], ["a"], ["a"])


def test_removal_takes_the_edges_at_both_ends(store):
    put(store, link=[("a", RED, "b"), ("b", RED, "c"), ("a", RED, "c")], index=[("t", "b")])
    store.update("b", lambda _: Change(remove=["b"], old_terms={"b": ["t"]}))
    assert (store.load("b"), found(store, "t")) == ({}, [])
    put(store, documents={"b": "again"})
    assert store.edges("abc", (RED,)) == {"a": ["c"]}
    assert store.edges("abc", (RED,), reverse=True) == {"c": ["a"]}


def test_concurrent_updates_lose_nothing(empty_store):
    address = empty_store()

    def one_more(stored):
        row = Row(str(int(stored.get("n", 0)) + 1), 0, ["t"], [])
        return Change({"n": row}, old_terms={uid: ["t"] for uid in stored})

    def count_up(_):
        with closing(open_store(address)) as store:
            for _ in range(15):
                store.update("n", one_more)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_up, range(4)))
    with closing(open_store(address)) as store:
        assert (store.load("n"), store.count(Span("t", "t"))) == ({"n": "60"}, 1)


def test_dgraph_is_set_up_while_another_writer_is_under_way(dgraph):
    with closing(open_store(dgraph.empty())) as store, pydgraph.DgraphClientStub(dgraph.server) as stub:
        pydgraph.DgraphClient(stub).txn().mutate(set_nquads='_:other <pt.json> "not committed" .')
        put(store, documents={"a": "1"})
        assert store.load("a") == {"a": "1"}


def test_a_newer_format_is_refused(empty_store, request):
    address = empty_store()
    with closing(open_store(address)) as store:
        store.load("a")
    scheme, _, place = address.partition("://")
    if scheme == "sqlite":
        with closing(sqlite3.connect(place)) as db:
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    elif scheme == "neo4j":
        request.getfixturevalue("neo4j").run(f"MATCH (s:ProvtraceStore) SET s.format = {FORMAT_VERSION + 1}")
    else:
        with pydgraph.DgraphClientStub(place) as stub:
            stamp = f'_:s <pt.format> "{FORMAT_VERSION + 1}" .'
            pydgraph.DgraphClient(stub).txn().mutate(set_nquads=stamp, commit_now=True)
    with pytest.raises(ProvtraceError, match="Upgrade provtrace"):
        open_store(address).load("a")


@pytest.mark.parametrize("engine", ["dgraph", "neo4j"])
def test_an_absent_server_means_try_again(engine):
    store = open_store(f"{engine}://127.0.0.1:{free_port()}")
    with closing(store), pytest.raises(StoreUnavailable, match="Connection refused"):
        store.load("a")


def test_cypher_reads_naturally_and_cannot_write(provtrace, neo4j):
    provtrace.set(store=neo4j.empty())
    provtrace("emit", "fit.1", '{"input": "a", "output": {"id": "b", "type": "Fit"}}')
    query = "MATCH (:Entity {type: $t})-[:WAS_GENERATED_BY]->(a:Activity)-[:USED]->(e) RETURN e.id, a.service"
    assert provtrace.json("query", "--cypher", query, "-v", "t=Fit") == [{"e.id": "a", "a.service": "fit"}]
    assert "not allowed" in provtrace("query", "--cypher", "MATCH (n) DETACH DELETE n", status=1).stderr
    assert "neo4j:neo4j@" not in provtrace("status").stdout


def test_sqlite_tells_apart_uids_with_one_hash_before_and_after_they_settle(sqlite):
    twins = ["plumless", "buckeroo"]
    assert len({crc32(uid.encode()) for uid in twins}) == 1
    put(sqlite, documents={twins[0]: "first"})
    assert sqlite.load(twins) == {twins[0]: "first"}
    documents = {twins[0]: "first"}
    for size in (1, 5, 70, 900, 3000, 2, 11_000, 400):
        documents |= (more := {f"{size}-{n}": str(n) for n in range(size)} | {twins[1]: "second"})
        put(sqlite, documents=more)
        assert sqlite.load([*documents, "absent"]) == documents
    with closing(sqlite3.connect(sqlite.path)) as db:
        entries, settled = db.execute("SELECT count(*), sum(slot >> 30) FROM uids").fetchone()
    assert entries == len(documents) > settled > entries / 2


def test_a_document_that_is_removed_and_put_again_is_there_once(store):
    put(store, documents={f"u{n}": "{}" for n in range(200)})
    store.update(["u199"], lambda _: Change(remove=["u199"]))
    put(store, link=[("u199", RED, "u1")])
    assert store.edges(["u199"], (RED,)) == {"u199": ["u1"]}


@pytest.mark.parametrize(
    "address",
    [
        "postgres://me:secret@host/db",
        "dgraph://",
        "dgraph://me:secret@host:x",
        "dgraph://me:secret@host?sslmode=x",
    ],
)
def test_a_wrong_address_is_explained_without_its_password(address):
    with pytest.raises(UsageError, match="dgraph://") as error:
        open_store(address)
    assert "secret" not in str(error.value)


def test_sqlite_leaves_other_databases_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as db:
        db.execute("CREATE TABLE theirs (x)")
    before = (tmp_path / "theirs.db").read_bytes()
    with pytest.raises(ProvtraceError, match="another program's database"):
        open_store(str(tmp_path / "theirs.db"))
    assert (tmp_path / "theirs.db").read_bytes() == before


def test_sqlite_is_open_on_one_host_at_a_time(tmp_path, monkeypatch):
    address = str(tmp_path / "shared.db")
    monkeypatch.setattr("socket.gethostname", lambda: "login1")
    with closing(open_store(address)):
        open_store(address).close()
        monkeypatch.setattr("socket.gethostname", lambda: "login2")
        with pytest.raises(ProvtraceError, match="is open on login1"):
            open_store(address)
    open_store(address).close()


def kill_its_holder(database, host):
    holder = f"""import os, socket, provtrace.store, tests.graphs as graphs
socket.gethostname = lambda: {host!r}
store = provtrace.store.open_store({str(database)!r})
graphs.record(store, graphs.message(output="kept"))
os.kill(os.getpid(), 9)"""
    subprocess.run([sys.executable, "-c", holder], cwd=ROOT)
    assert Path(f"{database}-wal").exists()


@pytest.mark.parametrize("rebooted", [False, True])
def test_sqlite_opens_under_a_new_host_name_after_a_kill(tmp_path, rebooted):
    kill_its_holder(tmp_path / "a.db", "container-1")
    if rebooted:
        marker = tmp_path / "a.db-host"
        marker.write_text(marker.read_text().replace("kernel ", "kernel 0"))
    with closing(open_store(f"{tmp_path}/a.db")) as store:
        assert store.load([Kind.ENTITY.uid("kept")])


def test_sqlite_does_not_trust_its_locks_against_a_host_that_mounts_the_disk(tmp_path):
    kill_its_holder(tmp_path / "a.db", "login1")
    (tmp_path / "a.db-host").write_text("login1\nkernel of-its-own")
    with pytest.raises(ProvtraceError, match="is open on login1"):
        open_store(f"{tmp_path}/a.db")


def test_sqlite_is_unavailable_while_another_writer_keeps_its_lock(sqlite):
    sqlite._writer.execute("PRAGMA busy_timeout = 50")
    with closing(sqlite3.connect(sqlite.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailable, match="locked"):
            record(sqlite, message(output="a"))
    record(sqlite, message(output="a"))
    assert sqlite.count(Span.of(Kind.ENTITY)) == 1


def test_sqlite_keeps_within_an_old_librarys_999_variables(sqlite):
    sqlite._writer.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
    record(sqlite, message(output=list(range(3000))))
    assert sqlite.count(Span.of(Kind.ENTITY)) == 3000
