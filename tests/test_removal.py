"""After a retraction or a pruning, the graph is what the remaining records give."""

import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import provtrace as package
from provtrace.ingest.messages import ingest
from provtrace.ingest.removal import Remover
from provtrace.ingest.writer import write
from provtrace.schema.edges import Label
from provtrace.schema.facts import facts_of
from provtrace.schema.identity import Kind
from provtrace.schema.merge import merge_all
from provtrace.schema.nodes import Agent, Description, Removal
from provtrace.schema.terms import Span
from provtrace.store import ALL, open_store
from provtrace.store.sqlite import SqliteStore
from tests.graphs import SETTINGS, contents, graph_of, message, overlapping, record, upstream, workload
from tests.program import ROOT
from tests.test_any_order import messages


def uid_of(envelope):
    return facts_of(envelope, SETTINGS)[-1].uid


def remover(store, records_at_once=1000):
    return Remover(store, Removal.new("retract", "some messages", "ann", None), records_at_once)


def retract(store, envelopes, records_at_once=1000):
    (removing := remover(store, records_at_once)).remove([*map(uid_of, envelopes)])
    removing.finish()


def lines(*envelopes):
    return b"\n".join(each.to_json() for each in envelopes)


@st.composite
def histories(draw):
    sent = st.lists(
        st.sampled_from(draw(st.lists(messages(), min_size=3, max_size=10))), min_size=1, max_size=6
    )
    events = st.tuples(st.sampled_from(["deliver", "retract"]), sent, st.sampled_from([1, 1000]))
    return [("deliver", draw(sent), 0), *draw(st.lists(events, min_size=1, max_size=5))]


def check_history(address, history):
    alive, retracted = {}, set()
    with closing(open_store(address)) as store:
        for event, envelopes, records_at_once in history:
            named = {uid_of(each): each for each in envelopes}
            if event == "deliver":
                assert ingest(store, envelopes, SETTINGS) == ([], len(retracted & named.keys()))
                alive |= {uid: each for uid, each in named.items() if uid not in retracted}
            else:
                retract(store, named.values(), records_at_once)
                retracted |= {uid for uid in named if alive.pop(uid, None)}
        assert contents(store) == graph_of(alive.values())
        nodes = merge_all(node for each in alive.values() for node in facts_of(each, SETTINGS))
        said = (node for _, sent, _ in history for each in sent for node in facts_of(each, SETTINGS))
        terms = {term for node in (*said, *nodes.values()) for term in node.terms()}
        assert {(term, uid) for term, uids in store.having(terms).items() for uid in uids} == {
            (term, uid) for uid, node in nodes.items() for term in node.terms()
        }
        for kind in Kind.ENTITY, Kind.ACTIVITY:
            listed = {hit.uid: hit.time for hit in store.find(Span.of(kind), ALL, order="newest")}
            assert listed == {uid: nodes[uid].listed_at() for uid in kind.among(nodes)}
        if not isinstance(store, SqliteStore):
            derived = store.edges(nodes, (Label.DERIVED_FROM,))
            assert {(uid, Label.DERIVED_FROM, end) for uid, ends in derived.items() for end in ends} == {
                edge for node in nodes.values() for edge in node.edges() if edge[1] == Label.DERIVED_FROM
            }


def test_any_deliveries_and_retractions_give_the_graph_of_the_survivors(empty_store):
    @settings(max_examples=50 if empty_store().startswith("sqlite") else 10)
    @given(histories())
    def holds(history):
        check_history(empty_store(), history)

    holds()


def test_a_derivation_between_two_messages_goes_with_either(empty_store):
    first, second, output = message(input="a"), message(input="b"), message(output="c")
    for gone in first, output:
        check_history(empty_store(), [("deliver", [first, second, output], 0), ("retract", [gone], 1)])


def test_what_a_collector_writes_during_a_retraction_stays(empty_store):
    sent = [each for n, each in enumerate(islice(overlapping("lab", seed=3), 500)) if n % 50 != 49]
    doomed, kept, later = sent[:200:2], sent[1:200:2], sent[200:]
    address = empty_store()
    with (
        closing(open_store(address)) as store,
        closing(open_store(address)) as other,
        ThreadPoolExecutor(1) as pool,
    ):
        record(store, *doomed, *kept)
        collecting = pool.submit(
            lambda: [record(other, *later[n : n + 10]) for n in range(0, len(later), 10)]
        )
        retract(store, doomed, records_at_once=25)
        collecting.result()
        assert contents(store) == graph_of(kept + later)


def test_a_hub_is_not_read_again_for_a_record_that_decided_nothing(sqlite, monkeypatch):
    sent = [message(f"s.p{n}", timestamp=10**9 + n, input="hub") for n in range(3000)]
    record(sqlite, *sent)
    loaded, load = [], sqlite.load
    monkeypatch.setattr(sqlite, "load", lambda uids: loaded.extend(uids) or load(uids))
    retract(sqlite, [sent.pop(1500)])
    assert len(loaded) < 700
    assert contents(sqlite) == graph_of(sent)


KILLED = """
import itertools, os, sys, provtrace, provtrace.store.sqlite.store as engine
update, count = engine.SqliteStore.update, itertools.count()
engine.SqliteStore.update = lambda *a, **k: os.kill(os.getpid(), 9) if next(count) == 2 else update(*a, **k)
eval(sys.argv[1], {"lab": provtrace.connect()})
"""


@pytest.mark.parametrize("call", ["lab.retract(scenario='trial')", "lab.prune('2026-06-01')"])
def test_a_removal_that_is_killed_says_so_and_is_finished_by_running_it_again(sqlite, call):
    kept = [message("service-1.new", timestamp="2026-07-01", input="settings-3", output="x")]
    record(sqlite, *workload(2500, "trial"), *kept)
    assert subprocess.run([sys.executable, "-c", KILLED, call], cwd=ROOT).returncode == -9
    assert 1 < sqlite.count(Span.of(Kind.STEP)) < 2500
    with package.connect(on_remark=lambda _: None) as lab:
        assert "not finished" in lab.upstream("x").remarks[0]
        assert "not finished" in lab.query("{ agents { totalCount } }")["extensions"]["remarks"][0]
        assert len(lab.downstream("raw-2").activities) == 100
        eval(call, {"lab": lab})
        assert lab.upstream("x").remarks == []
        assert [(each.records, each.is_finished) for each in lab.removals()] == [(1500, True), (1000, True)]
    assert contents(sqlite) == graph_of(kept)


def test_a_retraction_that_is_killed_after_its_last_record_can_be_finished(provtrace, sqlite):
    record(sqlite, message("s.slip"), message("s.other"))
    assert subprocess.run([sys.executable, "-c", KILLED, "lab.retract('slip')"], cwd=ROOT).returncode == -9
    assert "is not finished" in provtrace.serve("api").get("/").text
    with package.connect() as lab:
        with pytest.raises(package.NotFound):
            lab.retract("typo")
        assert lab.retract("slip").messages == 0
        assert lab.show("other").remarks == []


def test_a_later_removal_ends_an_earlier_one_and_builds_what_it_left_stale(sqlite):
    sent = [message(f"s.p{n}", timestamp=10**9 + n, input={"id": "hub", "name": f"n{n}"}) for n in range(30)]
    record(sqlite, *sent)
    (first := remover(sqlite, 2)).remove([*map(uid_of, sent[25:])])
    assert contents(sqlite) != graph_of(sent[:25])
    retract(sqlite, [])
    assert contents(sqlite) == graph_of(sent[:25])
    with pytest.raises(package.ProvtraceError, match="another removal"):
        first.remove([uid_of(sent[0])])


def test_retracting_a_mistaken_message_on_the_command_line(provtrace, sqlite):
    good = message(
        "fit.7", timestamp=10**9, input="a", output="b", activity={"status": "succeeded", "name": "fit"}
    )
    bad = message(
        "fit.7", timestamp=2 * 10**9, input="z", output="b", activity={"status": "failed", "name": "oops"}
    )
    record(sqlite, good, bad)
    preview = provtrace("retract", "7", status=1)
    assert ("2 messages of 1 activity" in preview.stdout, "--yes" in preview.stderr) == (True, True)
    (uid,) = (line.split()[0] for line in preview.stdout.splitlines() if "z -> b" in line)
    assert contents(sqlite) == graph_of([good, bad])

    provtrace("retract", uid, "--yes", "--reason", "typed password=hunter2", "--person", "ann")
    assert "--readmit" in provtrace("import", "-", input=lines(bad).decode()).stderr
    assert contents(sqlite) == graph_of([good])
    (removal,) = provtrace.json("removals")
    assert (removal["by"], removal["reason"], removal["records"]) == ("ann", "typed password=***", 1)

    provtrace("retract", "--readmit", removal["uid"])
    record(sqlite, bad)
    assert contents(sqlite) == graph_of([good, bad])


def test_a_server_removes_for_a_curator_alone_and_notes_the_tokens_name(provtrace, sqlite, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(lines(message("s.1", output="a")))
    record(sqlite, message("s.2", timestamp=10**9))
    with package.connect() as lab:
        sender, curator = lab.add_token("job", "send", "read"), lab.add_token("steward", "curate")
    url = provtrace.serve("api").url
    with package.connect(url, token=sender) as lab:
        lab.import_files(tmp_path / "a.jsonl")
        for change in lab.retract, lab.prune, lab.readmit:
            with pytest.raises(package.Forbidden):
                change("2020-01-01")
    with package.connect(url, token=curator) as lab:
        assert (lab.retract(tmp_path / "a.jsonl").messages, lab.prune("2020-01-01").messages) == (1, 1)
        assert lab.import_files(tmp_path / "a.jsonl").retracted == 1
        assert [(each.action, each.by) for each in lab.removals()] == [
            ("prune", "steward"),
            ("retract", "steward"),
        ]
    assert contents(sqlite) == graph_of([])


def test_what_cannot_be_retracted_is_explained(sqlite):
    record(sqlite, message("a.same", output="data"), message("b.same"))
    with package.connect() as lab:
        for arguments, error, cause in (
            ({}, package.UsageError, "Name a message"),
            ({"id": "data"}, package.NotFound, "For data, retract the activity"),
            ({"id": "", "scenario": "lab"}, package.ProvtraceError, "No message"),
            ({"id": "same"}, package.Ambiguous, "matches 2"),
            ({"scenario": "lab", "service": "a"}, package.UsageError, "activity's id too"),
            ({"scenario": "absent"}, package.NotFound, "Nothing is recorded"),
        ):
            with pytest.raises(error, match=cause):
                lab.retract(**arguments)
        assert lab.removals() == []


def prov(*names):
    derived = {"_:d": {"prov:generatedEntity": f"ex:{names[1]}", "prov:usedEntity": f"ex:{names[0]}"}}
    entities = {f"ex:{name}": {"prov:label": name.upper()} for name in names}
    return json.dumps(
        {"prefix": {"ex": "http://example.org/"}, "entity": entities, "wasDerivedFrom": derived}
    )


def test_a_file_is_retracted_apart_from_what_another_file_has_too(sqlite, tmp_path):
    shared, own = message("s.1", output="a"), message("s.2", input="a", output="b")
    files = {"1.json": prov("raw", "one"), "2.json": prov("raw", "two")}
    files |= {"1.jsonl": lines(shared, own).decode() + "\nodd", "2.jsonl": lines(shared).decode()}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with package.connect() as lab:
        lab.import_files(tmp_path / "2.json", tmp_path / "2.jsonl")
        before = contents(sqlite), lab.export()
        lab.import_files(tmp_path / "1.json", tmp_path / "1.jsonl")
        (tmp_path / "1.json").unlink()
        lab.retract(tmp_path / "1.json")
        assert "2.jsonl has too" in lab.retract(tmp_path / "1.jsonl").remarks[0]
        assert (contents(sqlite), lab.export(), lab.rejected()) == (*before, [])
        for name in "2.json", "2.jsonl":
            lab.retract(tmp_path / name)
    assert contents(sqlite) == graph_of([])


def test_of_several_imports_from_one_path_only_the_one_that_is_meant_goes(sqlite, tmp_path):
    path = tmp_path / "tonight.jsonl"
    with package.connect() as lab:
        for night, scenario in (1, "lab"), (2, "lab"), (3, "typo"), (3, "lab"):
            path.write_text(json.dumps({"routingKey": f"load.{night}.provenance", "body": {}}))
            lab.import_files(path, scenario=scenario)
        with pytest.raises(package.Ambiguous, match="2 such imports"):
            lab.retract(path)
        lab.retract(path, scenario="typo")
        path.unlink()
        with pytest.raises(package.Ambiguous, match="3 such imports") as error:
            lab.retract(path)
        lab.retract(next(word for word in str(error.value).split() if word.startswith("file:")))
        assert [each.scenario for each in lab.find().activities] == ["lab", "lab"]


def test_a_scenario_goes_with_all_its_records_and_its_name_can_be_used_again(sqlite):
    kept = [message("s.real", input="shared", output="b", agent="ann")]
    trial = message("s.1", "trial", output={"id": "shared", "name": "test"}, agent="tester")
    record(sqlite, *kept, trial)
    uid = Kind.AGENT.uid("tester")
    write(
        sqlite,
        [Description.of([Agent(uid, "tester", {"name": (0, "from a registry")})], subject=uid)],
        SETTINGS,
    )
    ingest(sqlite, [message("s.2", "trial", timestamp="no time")], SETTINGS)
    with package.connect() as lab:
        lab.import_files(io.BytesIO(prov("x", "y").encode()), scenario="trial")
        assert "1 other activity used" in lab.retract(scenario="trial").remarks[0]
        assert (contents(sqlite), lab.rejected()) == (graph_of(kept), [])
    again = message("s.1", "trial", output="fresh")
    assert ingest(sqlite, [trial, again], SETTINGS).retracted == 1
    assert contents(sqlite) == graph_of([*kept, again])


def test_pruning_spares_what_kept_results_and_recalls_rest_on(sqlite):
    def old(key, day=1, **body):
        return message(key, timestamp=f"2020-01-0{day}", **body)

    def file(path):
        return {"id": f"file:///{path}", "uri": f"file:///{path}", "checksum": "sha256:ab"}

    spared = [
        old("make.source", output="source"),
        old("build.code", output="code"),
        old("drive.top", activity={"parameters": {"beta": 3}}),
        old(
            "long.lived",
            input="source",
            output="used",
            activity={"parent": {"id": "top", "service": "drive"}},
        ),
        old("long.lived", input="other", output="by the way"),
        old("make.other", output="other"),
        old("note.checksum", describes={"id": "used", "checksum": "md5:1"}),
        old("make.original", output=file("one")),
        old("make.rival", output=file("two")),
        old("make.bad", output="bad data"),
        old("use.bad", input="bad data", output="affected"),
        old("still.going", activity={"status": "running"}),
        message("no.time", output="undated"),
        message(
            "fit.new", timestamp="2026-01-01", input=["used", file("copy")], setups="code", output="result"
        ),
    ]
    pruned = [old("plot.old", 2, input="source", output="plot"), old("mail.old", 3, input="plot")]
    record(sqlite, *spared, *pruned)
    with package.connect() as lab:
        lab.invalidate("bad data", "corrupt")
        before = upstream(sqlite, "result")
        assert lab.prune("2025-01-01", dry_run=True).messages == 2
        assert lab.prune("2025-01-01").removal.records == 2
        assert lab.prune("2025-01-01").removal is None
    documents, edges = contents(sqlite)
    assert (
        {uid: text for uid, text in documents.items() if not uid.startswith(Kind.RECALL)},
        edges,
    ) == graph_of(spared)
    assert upstream(sqlite, "result") == before


def test_pruning_changes_no_answer_about_what_is_kept(sqlite):
    def at(year, key, **body):
        return message(key, timestamp=f"{year}-01-01", **body)

    def file(path, content):
        return {"id": f"{path}?{content}", "uri": f"file:///{path}", "checksum": f"md5:{content}"}

    record(
        sqlite,
        at(2001, "first.look", input=file("source", "same")),
        at(2002, "idle.again", input=file("source", "same")),
        at(2030, "back.up", input="tape", output=file("backup", "same")),
        at(2003, "fetch.v1", output=file("raw", "1")),
        at(2004, "prepare.it", input=file("raw", "1"), output="middle"),
        at(2005, "fetch.v2", output=file("raw", "2")),
        at(2006, "stuck.attempt", output="result", activity={"status": "running"}),
        at(2007, "good.retry", output="result"),
        at(2008, "tell.of", input={"id": "survey", "name": "The survey", "wasAttributedTo": "carol"}),
        at(2009, "name.her", agent={"id": "carol", "name": "Carol C."}),
        at(2010, "build.old", output={"id": "setup:env@1", "name": "env", "type": "provtrace:Setup"}),
        at(2011, "build.new", output={"id": "setup:env@2", "name": "env", "type": "provtrace:Setup"}),
        at(2031, "write.up", input=[file("source", "same"), "middle", "survey"], output="paper"),
    )
    with package.connect() as lab:

        def answers():
            found = lab.upstream("paper"), lab.who("paper"), lab.recipe("result"), lab.table(service="write")
            return msgspec.json.encode(found, enc_hook=list)

        before = answers()
        assert {each.activity for each in lab.prune("2020-01-01").first_messages} == {"again", "old"}
        assert answers() == before


def test_a_retracted_template_goes_unless_a_later_file_has_replaced_it(tmp_path):
    with package.connect() as lab:
        for step in "abc":
            (tmp_path / f"{step}.yaml").write_text(f"template: t\nsteps: {{{step}: {{}}}}")
            lab.import_files(tmp_path / f"{step}.yaml")
        lab.retract(tmp_path / "a.yaml")
        assert list(lab.template("t")["steps"]) == ["c"]
        assert "import its file again" in lab.retract(tmp_path / "c.yaml").remarks[0]
        assert lab.templates() == []


def test_a_later_job_cannot_name_a_retracted_setup(provtrace):
    provtrace.shell("provtrace run --builds env -- true; provtrace retract --scenario default --yes")
    assert (
        "no recorded step has built it" in provtrace("run", "--setup", "env", "--", "true", status=2).stderr
    )


def test_pruning_deletes_old_receipts_but_those_of_files_that_stay(provtrace):
    provtrace.shell(
        "provtrace run -o kept -- sh -c 'echo 1 > kept'; provtrace run -o gone -- sh -c 'echo 2 > gone';"
        "provtrace invalidate kept --reason doubtful"
    )
    assert "up to 2 receipts" in provtrace("prune", "--before", "2200-01-01", status=1).stdout
    assert provtrace.json("prune", "--before", "2200-01-01", "--yes")["receipts"] == 1
    (receipt,) = provtrace.folder.glob("home/spool/receipts/*/*")
    assert "/kept?" in receipt.read_text()
    assert "is not a time" in provtrace("prune", "--before", "last year", status=2).stderr
