"""What a question reads follows its answer, and not the size of the graph around it."""

import sys

import pytest

from provtrace.graph import paging, picture, search
from provtrace.graph.recalls import marks
from provtrace.questions import extent, portrait, show
from provtrace.questions.portrait import View
from provtrace.store import open_store
from tests import shapes
from tests.counting import Counting
from tests.graphs import ask, executor, library


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Each shape at each size is recorded once."""
    folder, opened = tmp_path_factory.mktemp("shapes"), {}

    def store(shape, size):
        if (shape, size) not in opened:
            shape(opened.setdefault((shape, size), open_store(f"{folder}/{len(opened)}.db")), size)
        return opened[shape, size]

    yield store
    for each in opened.values():
        each.close()


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(extent, "FIRST_PAGE", 20)
    monkeypatch.setattr(show, "_CALL_TREE_VISITS", 100)
    monkeypatch.setattr(picture, "_HUB", 100)
    monkeypatch.setattr(portrait, "_VISITS_OF_A_PICTURE", 300)
    monkeypatch.setattr(search, "_STRETCH", 20)
    monkeypatch.setattr(marks, "_MANY_STEPS", 100)


def read_by(question, store):
    counting = Counting(store)
    assert ask(counting, question) if isinstance(question, str) else question(library(counting))
    return counting.counts


SMALL_ANSWERS = {
    "an input": (shapes.hub, lambda lab: lab.show("hub").was_used_by[19]),
    "a setup": (shapes.hub, lambda lab: lab.show("setup").was_setup_of.total),
    "an agent": (shapes.hub, lambda lab: lab.show("fit").activities.total),
    "a hub's page": (shapes.hub, lambda lab: lab.context("hub") and not lab.drawn("hub", View()).is_whole),
    "a common word": (shapes.hub, lambda lab: lab.search("fit", limit=10).nodes),
    "a rare word beside it": (shapes.hub, lambda lab: lab.search("fit 77").nodes),
    "two words that never meet": (shapes.process, lambda lab: lab.quick_search("in out", None, 10).cursor),
    "callers": (shapes.callers, lambda lab: lab.show("server").callers.total),
    "aliases": (shapes.callers, '{ activity(id: "server") { calledBy(first: 5) { alias } } }'),
    "a process": (shapes.process, lambda lab: lab.show("one").generated.total),
    "find": (shapes.hub, lambda lab: lab.find(service="fit", parameter="beta=0", limit=10).entities),
    "since": (shapes.hub, lambda lab: lab.find(since="2020-01-01", agent="fit", limit=10).activities),
    "one value": (shapes.process, lambda lab: lab.find(service="daemon", parameter="n=7").entities),
    "count": (shapes.hub, lambda lab: lab.count(status="failed").total),
    "a plain list": (shapes.hub, '{ entity(id: "hub") { wasUsedBy(first: 5) { id } } }'),
    "derivatives": (shapes.hub, '{ entity(id: "hub") { derivatives(first: 5) { id } } }'),
    "a table's upstream": (shapes.rewritten_table, lambda lab: lab.upstream("table").activities),
    "a table's page": (shapes.rewritten_table, lambda lab: lab.context(lab.drawn("table", View()).node)),
    "one night's readers": (shapes.rewritten_table, lambda lab: lab.downstream("l200").activities),
    "steps": (shapes.process, '{ activity(id: "one") { steps(first: 5) { totalCount nodes { uid } } } }'),
}


@pytest.mark.parametrize("name", SMALL_ANSWERS)
def test_a_small_answer_reads_no_more_of_a_larger_graph(stores, name):
    shape, question = SMALL_ANSWERS[name]
    small, large = (read_by(question, stores(shape, size)) for size in (400, 1200))
    assert all(large[key] <= 1.2 * small[key] for key in ("calls", "nodes", "uids")), (small, large)


def test_the_latest_20_failed_read_20(stores):
    counts = read_by(
        lambda lab: lab.find(status="failed", kind="activity", limit=20), stores(shapes.hub, 400)
    )
    assert (counts["nodes"], counts["uids"]) == (20, 21)


def test_counts_in_groups_load_only_a_sample(stores):
    counts = read_by(lambda lab: lab.count(by=["service", "status", "day"]), stores(shapes.hub, 1200))
    assert counts["nodes"] == 100


def test_a_recall_does_not_make_a_process_dear_to_show(sqlite):
    shapes.process(sqlite, 400)
    library(sqlite).invalidate("in-3", "bad")
    assert read_by(lambda lab: lab.show("one").partial_recalls, sqlite)["uids"] < 400


def test_a_walk_longer_than_the_cache_is_not_walked_again(stores, monkeypatch):
    monkeypatch.setattr(paging, "_REMEMBERED_NODES", 100)
    query = """query($after: String) { downstream(ids: "hub") {
        entities(first: 10, after: $after) { totalCount nodes { id } pageInfo { endCursor } } } }"""
    execute = executor(store := Counting(stores(shapes.hub, 400)))
    cursor = execute(query)["data"]["downstream"]["entities"]["pageInfo"]["endCursor"]
    store.counts.clear()
    assert execute(query, {"after": cursor})["data"]["downstream"]["entities"]["totalCount"] == 400
    assert store.counts["nodes"] + store.counts["uids"] < 40


LARGE_ANSWERS = {
    "verify": (shapes.two_versions, lambda lab: lab.verify().stale),
    "infer, identical files": (shapes.identical_files, lambda lab: lab.infer_template()),
    "downstream, identical files": (
        shapes.identical_files,
        lambda lab: list(lab.downstream("source").entities),
    ),
    "find, identical files": (shapes.identical_files, lambda lab: list(lab.find(kind="entity").entities)),
    "infer, a rewritten table": (shapes.rewritten_table, lambda lab: lab.infer_template()),
    "versions": (shapes.rewritten_table, lambda lab: lab.versions("table").versions),
    "downstream, a pinned version": (shapes.frozen_table, lambda lab: list(lab.downstream("l1").entities)),
    "table, with no times": (shapes.undated_table, lambda lab: lab.table(service="fit").rows),
    "a result": (shapes.results, lambda lab: lab.downstream(result="ok=true").activities),
    "recalls": (shapes.recalled_chain, lambda lab: lab.show("last").recalls),
    "a page under recalls": (shapes.recalled_chain, lambda lab: lab.context("last").ways),
    "a picture under recalls": (shapes.recalled_chain, lambda lab: lab.drawn("last", View())),
}


@pytest.mark.parametrize("name", LARGE_ANSWERS)
def test_work_grows_no_faster_than_the_graph(stores, name):
    """Work on what has been read already asks no store, so this counts the lines of Python that are run."""
    shape, question = LARGE_ANSWERS[name]

    def lines(size):
        lab, count, before = library(stores(shape, size)), 0, sys.gettrace()

        def trace(*_):
            nonlocal count
            count += 1
            return trace

        sys.settrace(trace)
        try:
            assert question(lab)
        finally:
            sys.settrace(before)
        return count

    assert lines(200) < 4.5 * lines(50)
