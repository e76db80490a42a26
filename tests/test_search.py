"""Searching by words, suggestions for an unknown id, and labels that tell things apart."""

import hypothesis
import pytest
from hypothesis import strategies

import provtrace as package
from provtrace.graph import search
from provtrace.questions.labels import labels_for, shortened
from tests.graphs import ask, executor, layers, library, message, record
from tests.pipelines import step, when
from tests.shapes import file

DIGEST = "ab12" * 16
SCAN = file("/beam/run%207/scanB340-3.nxs", DIGEST)
COMMAND = ["/opt/bin/reduce", "--mask", "edge_v2.npy"]


def told(store):
    ann = {"id": "u17", "name": "Zoë Müller", "type": "Person"}
    wrapped = {"attributes": {"command": COMMAND}, "parameters": {"gain": 2.5}, "status": "failed"}
    record(
        store,
        *layers(),
        step("old-1", 0, output="peak"),
        step(
            "fit-1",
            1,
            input=["cal/peak-3", "cal/peak-30"],
            output={"id": "cal/peak-3.h5", "type": "xrd:PeakList"},
        ),
        step(
            "fit-2",
            2,
            input="cal-3/peak-1",
            output=["SRR6357070_1.fq", "测量结果", "***", "gain=2.5/Łódź/HTTPServerLog"],
            agent=ann,
        ),
        message(
            "reduce.reduce-5f0c9d2e71aa4b03", "Beam-Time", timestamp=when(3), output=SCAN, activity=wrapped
        ),
    )


def ids(found):
    return [*found.scenarios, *found.templates, *(node.id for node in found.nodes)]


def test_any_word_or_its_start_finds_it_and_the_best_come_first(store):
    told(store)
    run, lab = "reduce-5f0c9d2e71aa4b03", library(store)
    expected = {
        "peak": ["peak", "cal-3/peak-1", "cal/peak-3", "cal/peak-3.h5", "cal/peak-30"],
        "PEAK-3": ["cal/peak-3", "cal/peak-3.h5", "cal-3/peak-1"],
        "peak-3.h": ["cal/peak-3.h5"],
        "xrd list": ["cal/peak-3.h5"],
        "6357070": ["SRR6357070_1.fq"],
        "srr63": ["SRR6357070_1.fq"],
        "结果": ["测量结果"],
        "***": ["***"],
        "zoe MULLER": ["u17"],
        "run 7/scan": [SCAN["id"]],
        "340-3.nxs": [SCAN["id"]],
        SCAN["id"]: [SCAN["id"]],
        DIGEST.upper(): [SCAN["id"]],
        "edge_v2": [run],
        "5f0c9d": [run],
        "gain=2..3": [SCAN["id"], run],
        "nxs gain>2": [SCAN["id"]],
        "beam": ["Beam-Time", SCAN["id"]],
        "pion correl": ["pion-correlators"],
        "peak nxs": [],
        "eak": [],
        "lodz server": ["gain=2.5/Łódź/HTTPServerLog"],
        "gain=2.5/łódź": ["gain=2.5/Łódź/HTTPServerLog"],
    }
    assert {text: ids(lab.search(text)) for text in expected} == expected
    assert ids(lab.search(lab.show("peak").uid)) == ["peak"]


def test_filters_narrow_it_and_need_no_words(sqlite):
    told(sqlite)
    lab = library(sqlite)
    assert ids(lab.search("beam", kind="scenario")) == ["Beam-Time"]
    assert ids(lab.search("beam", status="failed")) == [SCAN["id"]]
    assert ids(lab.search("peak", scenario="Beam-Time")) == []
    assert ids(lab.search("peak-30", scenario="lab")) == ["cal/peak-30"]
    assert ids(lab.search("peak", since=when(1))) == ["cal/peak-3.h5"]
    assert ids(lab.search("", kind="activity", until=when(1))) == ["fit-1", "old-1"]
    query = '{ search(text: "FIT", kind: "activity", limit: 1, where: {scenario: "lab"}) { isComplete nodes { id } } }'
    assert ask(sqlite, query)["search"] == {"isComplete": False, "nodes": [{"id": "fit-2"}]}
    for wrong, advice in ({"kind": "file"}, "A kind is"), ({"after": "x"}, "not a cursor"):
        with pytest.raises(package.UsageError, match=advice):
            lab.search("peak", **wrong)


@pytest.mark.parametrize("where", [{}, {"status": "failed"}, {"parameter": "gain=1"}])
def test_pages_give_every_match_once_while_more_arrive(store, monkeypatch, where):
    monkeypatch.setattr(search, "_STRETCH", 7)
    monkeypatch.setattr(search, "_STRETCHES_A_PAGE", 1)
    names = [f"{'odd' if n % 2 else 'even'}/{'frame' if n % 3 else 'frames'}-{n}" for n in range(60)]
    messages = []
    for n, name in enumerate(names):
        activity = {"parameters": {"gain": 1}} if n % 2 else {}
        started = step(f"s-{n}", n // 20, status="running", activity=activity)
        messages += (
            started,
            step(f"s-{n}", 3, output=name, status="failed", activity=activity if n % 3 else {}),
        )
    record(store, *messages)
    found, cursor = [], None
    while not found or cursor:
        page = library(store).search(
            "" if "parameter" in where else "odd frame", kind="entity", limit=4, after=cursor, **where
        )
        found, cursor = found + ids(page), page.cursor
        record(store, step(f"late-{len(found)}", 9, output=f"other-{len(found)}"))
    assert sorted(found) == sorted(names[1::2])


def test_an_old_exact_name_comes_before_many_newer_matches(sqlite):
    newer = (step(f"b-{n}", n, output=f"mask/{n}.npy") for n in range(1, 500))
    record(sqlite, step("a-0", 0, output=["mask", "old/Mask.npy"]), *newer)
    assert ids(library(sqlite).search("mask", limit=3)) == ["mask", "mask/499.npy", "mask/498.npy"]
    assert ids(library(sqlite).search("MASK.npy", limit=2)) == ["old/Mask.npy", "mask/499.npy"]


def test_words_follow_a_rename_and_leave_with_a_redaction(sqlite):
    record(
        sqlite,
        *(
            step(f"s-{n}", n, output={"id": "x", "name": name})
            for n, name in enumerate(["draft", "sunshine"])
        ),
    )
    assert [ids(library(sqlite).search(text)) for text in ("draft", "sunshine")] == [[], ["x"]]
    library(sqlite).redact("sunshine")
    assert not sqlite.having(["en-~=sunshine", "en-~=draft"])


def test_an_unknown_id_brings_suggestions(provtrace, sqlite):
    told(sqlite)
    lab = library(sqlite)
    for ask_for, meant in [
        (lambda: lab.upstream("peak-3.h5"), "'cal/peak-3.h5'"),
        (lambda: lab.who("cal/paek-3.h5"), "'cal/peak-3.h5'"),
        (lambda: lab.invalidate("/beam/run 7/scanB340-4.nxs", "bad"), "'/beam/run 7/scanB340-3.nxs'"),
        (lambda: lab.show("paek"), "'(cal.*)?peak"),
        (lambda: lab.template("pion-corelators"), "'pion-correlators'"),
    ]:
        with pytest.raises(package.NotFound, match=f"Did you mean {meant}"):
            ask_for()
    (error,) = executor(sqlite)('{ upstream(ids: "peak-3.h5") { entities { totalCount } } }')["errors"]
    assert "Did you mean 'cal/peak-3.h5'" in error["message"]
    assert "Did you mean" not in provtrace("show", "unlike anything", status=1).stderr
    assert "/opt/bin/reduce --mask edge_v2.npy" in provtrace("search", "EDGE", "reduce").stdout


def test_namesakes_get_their_folders_or_their_times(sqlite):
    paths = ["/p/a/run/in.txt", "/p/b/run/in.txt", "/p/b/run/in.txt", "/p/b/run/out.txt"]
    record(sqlite, *(step(f"s-{n}", n, output=file(path, n)) for n, path in enumerate(paths)))
    labels = labels_for(library(sqlite).find(order="oldest").entities).values()
    times = [f"({when(n)[:16].replace('T', ' ')})" for n in range(3)]
    assert [*map(str, labels)] == [
        "a/run/in.txt",
        f"b/run/in.txt {times[1]}",
        f"b/run/in.txt {times[2]}",
        "out.txt",
    ]


def test_shortening_keeps_what_differs():
    steps = [
        f"PIPELINE_NAME.MAIN.{aligner}.SORT_AND_INDEX_READS.{tool}"
        for aligner in ("STAR", "HISAT")
        for tool in ("SORT", "INDEX")
    ]
    commands = [
        f"python train.py --config conf/base.yaml --rate {rate} --out results/latest" for rate in (0.1, 0.25)
    ]
    short = shortened(steps + commands, 30)
    assert all(part in short[text] for text in steps for part in (text.split(".")[2], text.split(".")[-1]))
    assert all(short[text].startswith("python") and text.split()[5] in short[text] for text in commands)


@hypothesis.given(
    strategies.lists(strategies.lists(strategies.sampled_from(["ALIGN", "STATS_OF_READS", "x"]), max_size=7))
)
def test_shortened_texts_fit(paths):
    short = shortened(texts := [".".join(path) for path in paths], 24)
    assert all(len(short[text]) <= 24 and (short[text] == text or len(text) > 24) for text in texts)
