"""What a release has stored opens, whole, in every later one.

The files in formats/ were written by the program that is released with each format, and are then never made
again. A change that fails here needs a new format version and a migration. Each program imported `FILES` with
the time zone Europe/Berlin. Format 1's also took a data set's event and a registry's answer, made two recalls
and redacted two values.
"""

import io
import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import provtrace as package
from provtrace.schema.identity import RECORDS, SUMMARIES, Kind
from provtrace.schema.nodes import decode
from provtrace.schema.redaction import REDACTIONS
from provtrace.schema.terms import Span
from provtrace.store import open_store
from tests.graphs import contents, message, upstream
from tests.program import ROOT

FORMATS = Path(__file__).with_name("formats")
DATABASE = "postgres://etl:t0psecret@db/orders"
MESSAGES = [
    message("fit.1", timestamp="2026.03.01 12:00:00.000", input=["raw", 7], output="é"),
    message(
        "plot.2",
        input={"id": "é", "role": "data", "wasAttributedTo": "ann", "attributes": {"rows": 3}},
        output={"id": "plot", "uri": "file:///plot", "checksum": "sha256:9f", "wasDerivedFrom": "é"},
        setups="build",
        activity={
            "status": "failed",
            "startDate": 0,
            "parameters": {"beta": -3.4},
            "parent": "1",
            "alias": "a",
        },
        agent={"name": "plot 2", "actedOnBehalfOf": {"id": "bob", "type": "Person"}},
    ),
    message("dst.3", startDate="2026-03-29 01:00", endDate="2026-03-29 04:00", input="plot", output="report"),
    message("copy.4", timestamp=1782900000, output={"id": "summer", "creationDate": "2026-07-01 11:00"}),
    message("load.5", input=DATABASE, output="orders", activity={"parameters": {"password": "t0psecret"}}),
    message("note.6", output="noted", note="the word is sunshine"),
    message("old.7", timestamp="1999-12-31T00:00Z", output="ancient"),
]
PROV = {
    "prefix": {"ex": "http://example.org/"},
    "entity": {"ex:a": {"prov:label": "A", "ex:password": "t0psecret"}, "ex:b": {}},
    "agent": {"ex:cy": {"prov:label": "Cy"}},
    "wasAttributedTo": {"_:w": {"prov:entity": "ex:b", "prov:agent": "ex:cy"}},
    "wasDerivedFrom": {"_:d": {"prov:generatedEntity": "ex:b", "prov:usedEntity": "ex:a"}},
}
FILES = {
    "messages.jsonl": b"\n".join(each.to_json() for each in MESSAGES),
    "rejected.jsonl": message("bad.8", timestamp="never", password="t0psecret").to_json(),
    "prov.json": json.dumps(PROV).encode(),
}


def old_store(path, format=1):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript((FORMATS / f"{format}.sql").read_text("utf-8"))
    return path


def old_documents(tmp_path):
    with closing(sqlite3.connect(old_store(tmp_path / "source.db"))) as db:
        return [document for (document,) in db.execute("SELECT document FROM nodes")]


def summaries(store):
    documents, edges = contents(store)
    return (
        {uid: text for uid, text in documents.items() if uid.startswith(SUMMARIES)},
        {edge for edge in edges if not (edge[0].startswith(RECORDS) or edge[2].startswith(RECORDS))},
    )


def check_migrated(address, tmp_path, old_uids=()):
    """It is the graph that the same files give today, and it goes on working like that."""
    with package.connect(today := tmp_path / "today.db", timezone="Europe/Berlin") as lab:
        lab.import_files(*map(io.BytesIO, FILES.values()))
    with (
        package.connect(address, timezone="Europe/Berlin") as lab,
        closing(open_store(str(address))) as store,
        closing(open_store(str(today))) as fresh,
    ):
        migrated, expected = summaries(store), summaries(fresh)
        differing = {uid for uid in expected[0] | migrated[0] if expected[0].get(uid) != migrated[0].get(uid)}
        assert {decode(migrated[0][uid]).id for uid in differing} == {"6", "bob", "pg/events"}
        assert expected[1] == migrated[1]
        assert (lab.show("bob").name, lab.show("6").attributes) == ("Bob B.", {"note": "the word is ***"})
        assert [each.reason for each in lab.show("report").recalls] == ["bad"]
        assert [each.reason for each in lab.show("orders").recalls] == ["leaky"]
        assert (
            "t0psecret"
            not in lab.export(format="dump") + lab.rejected_message(lab.rejected()[0].uid).body.decode()
        )
        assert store.load(old_uids).keys() == set(old_uids)

        assert lab.import_files(io.BytesIO(FILES["messages.jsonl"])).accepted == len(MESSAGES)
        assert (summaries(store), store.count(Span.of(Kind.STEP))) == (migrated, len(MESSAGES))
        lab.retract("2")
        assert upstream(store, "report") == {"plot"}
        assert lab.show("plot").uri is None
        assert lab.show("3").end_date.hour == 2
        assert lab.find(id="bob").agents == []
        lab.retract("7")
        assert lab.find(id="ancient").entities == []
        lab.retract(scenario="default")
        assert lab.find(id="http*").entities == []


def test_format_1_is_upgraded_when_it_is_opened_and_the_old_file_is_kept(tmp_path):
    documents, remarks = old_documents(tmp_path), []
    with package.connect(path := old_store(tmp_path / "old.db"), on_remark=remarks.append) as lab:
        assert (lab.status().store["messages"], lab.migrate()) == (len(MESSAGES), False)
    assert "Upgrading" in remarks[0]
    with closing(sqlite3.connect(f"{path}.format-1")) as db:
        assert [document for (document,) in db.execute("SELECT document FROM nodes")] == documents
    assert b"t0psecret" not in path.read_bytes()
    assert sorted(each.name for each in tmp_path.glob("old.db*")) == [
        "old.db",
        "old.db-host",
        "old.db.format-1",
    ]
    unchanged = (text for text in documents if "t0psecret" not in text or '"is":"step"' in text)
    check_migrated(path, tmp_path, [json.loads(text)["uid"] for text in unchanged])


def test_format_2_opens_and_equals_a_store_made_today(sqlite, tmp_path):
    def lists(store):
        terms = {term for text in contents(store)[0].values() for term in decode(text).terms()}
        return {term: {(hit.time, hit.uid) for hit in store.find(Span(term, term), 99)} for term in terms}

    with package.connect(timezone="Europe/Berlin") as lab:
        lab.import_files(*map(io.BytesIO, FILES.values()))
    with closing(open_store(str(old_store(tmp_path / "old.db", format=2)))) as old:
        assert (contents(old), lists(old)) == (contents(sqlite), lists(sqlite))


def test_an_upgrade_keeps_the_tokens(tmp_path):
    token = {"name": "steward", "roles": ["curate"], "digest": "00", "made": 0}
    note = {"is": "namedtokens", "uid": Kind.TOKENS.uid(), "tokens": [token]}
    with closing(sqlite3.connect(path := old_store(tmp_path / "old.db"))) as db, db:
        db.execute("INSERT INTO nodes (uid, document) VALUES (?, ?)", [note["uid"], json.dumps(note)])
    with package.connect(path) as lab:
        assert [each.name for each in lab.tokens()] == ["steward"]


def test_a_format_1_dump_restores(tmp_path):
    with package.connect(tmp_path / "new.db") as lab:
        assert lab.import_files(FORMATS / "1.jsonl").faults == []
    check_migrated(tmp_path / "new.db", tmp_path)


def test_a_format_1_dump_from_during_collection_restores_what_it_has_messages_for(sqlite):
    header, *lines, _ = (FORMATS / "1.jsonl").read_text("utf-8").splitlines()
    lines = [line for line in lines if "dst.3.provenance" not in line]
    with package.connect() as lab:
        (fault,) = lab.import_files(
            io.BytesIO("\n".join([header, *lines, f'{{"lines":{len(lines)}}}']).encode())
        ).faults
        assert "lacks the messages behind 2" in fault
        assert lab.find(id="report").entities == lab.find(id="3").activities == []
    assert upstream(sqlite, "plot") == {"é", "raw", "7", "build"}


def test_a_redaction_of_format_1_holds_and_is_hardened_by_repeating_it(tmp_path):
    with package.connect(path := old_store(tmp_path / "old.db")) as lab:
        lab.import_files(io.BytesIO(message("s.later", note="sunshine again").to_json()))
        assert lab.show("later").attributes == {"note": "*** again"}
        assert "format-1" in lab.redact("sunshine").remarks[0]
    with closing(open_store(str(path))) as store:
        redactions = decode(store.load([REDACTIONS])[REDACTIONS])
    assert [each.length for each in (*redactions.fingerprints.values(), *redactions.quick_fingerprints)] == [
        8,
        4,
    ]


KILLED = """
import os, sys, provtrace, provtrace.ingest.writer as writer, provtrace.store.sqlite.format_1 as sqlite
die = lambda *_: os.kill(os.getpid(), 9)
write, rename = writer.write, sqlite.Path.rename
if sys.argv[2] == "converting":
    writer.write = lambda *arguments: die(write(*arguments))
else:
    sqlite.Path.rename = lambda *arguments: die(rename(*arguments))
provtrace.connect(sys.argv[1], batch_size=3).migrate()
"""


@pytest.mark.parametrize("moment", ["converting", "finishing"])
def test_an_upgrade_that_is_killed_starts_again(tmp_path, moment):
    path = old_store(tmp_path / "old.db")
    assert subprocess.run([sys.executable, "-c", KILLED, path, moment], cwd=ROOT).returncode == -9
    with package.connect(path) as lab:
        assert lab.migrate()
    check_migrated(path, tmp_path)


def test_commands_that_meet_at_an_old_store_upgrade_it_once(provtrace, tmp_path):
    old_store(tmp_path / "home/provtrace.db")
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: provtrace("upstream", "plot"), range(3)))
    assert sum("Upgrading" in result.stderr for result in results) == 1
    assert len({result.stdout for result in results}) == 1


def test_a_store_that_an_earlier_program_has_open_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("provtrace.store.sqlite.format_1._PATIENCE_SECONDS", 0.1)
    with closing(sqlite3.connect(path := old_store(tmp_path / "old.db"))) as db, package.connect(path) as lab:
        (count,) = db.execute("SELECT count(*) FROM nodes").fetchone()
        with pytest.raises(package.StoreUnavailable, match="an earlier provtrace has it open"):
            lab.show("plot")
        assert db.execute("SELECT count(*) FROM nodes").fetchone() == (count,)


@pytest.mark.servers
@pytest.mark.parametrize("engine", ["dgraph", "neo4j"])
def test_a_database_server_is_refused_until_it_is_migrated(provtrace, request, tmp_path, engine):
    provtrace.set(store=(address := request.getfixturevalue(engine).format_1(old_documents(tmp_path))))
    assert subprocess.run([sys.executable, "-c", KILLED, address, "converting"], cwd=ROOT).returncode == -9
    for command in ["show", "plot"], ["api", "--port", "0"]:
        assert "provtrace migrate" in provtrace(*command, status=1).stderr
    assert "is migrated" in provtrace("migrate").stdout
    check_migrated(address, tmp_path)
