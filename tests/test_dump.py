"""A dump is one state of the store, and restores whole or not at all."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from threading import Event

import pytest

import provtrace as package
from provtrace.demo import campaign
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from provtrace.store import open_store
from tests.graphs import contents, layers, message, record, workload
from tests.test_prov import DOCUMENT, WHOLE, items


def test_a_dump_restores_into_any_store(sqlite, empty_store, tmp_path):
    mistake = message("s.mistake", output="wrong")
    record(sqlite, *campaign(), *layers(), *items(DOCUMENT), message(**WHOLE), mistake)
    record(sqlite, message("a.first", activity={"parent": "z"}, note="hunter2"))
    (tmp_path / "bad.jsonl").write_text('{"routingKey": "s.p.provenance", "body": {"timestamp": "hunter2"}}')
    with package.connect() as lab:
        lab.import_files(tmp_path / "bad.jsonl")
        lab.invalidate("cfg-6", "bad")
        lab.redact("hunter2")
        lab.retract("mistake")
        lab.export(output=tmp_path / "a.jsonl")
    with package.connect(address := empty_store(), home=str(tmp_path / "elsewhere")) as lab:
        assert lab.import_files(tmp_path / "a.jsonl").faults == []
        assert lab.import_files(io.BytesIO(mistake.to_json())).retracted == 1
        assert sorted(lab.export(format="dump").splitlines()) == sorted(
            (tmp_path / "a.jsonl").read_text().splitlines()
        )
    with closing(open_store(address)) as store:
        assert contents(store) == contents(sqlite)


def test_an_old_backup_does_not_bring_back_what_was_retracted_since(sqlite):
    record(sqlite, message("s.good", output="a"))
    before = contents(sqlite)
    record(sqlite, message("s.bad", input={"id": "a", "name": "wrong"}, output="b"))
    with package.connect() as lab:
        backup = lab.export(format="dump")
        lab.retract("bad")
        assert lab.import_files(io.BytesIO(backup.encode())).retracted == 1
    assert contents(sqlite) == before


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda lines: lines[:-1], "is cut short"),
        (lambda lines: [*lines[:-2], lines[-2][:40]], "is cut short"),
        (lambda lines: lines[:3] + lines[4:], "has lost or gained lines"),
        (lambda lines: [*lines[:3], lines[2], *lines[4:]], "has been changed"),
        (lambda lines: [line.replace("data-1498", "data-1499") for line in lines], "has been changed"),
        (lambda lines: [*lines[:-1], lines[-1][:20]], "is damaged"),
    ],
)
def test_a_damaged_dump_is_refused_before_anything_is_stored(sqlite, tmp_path, damage, cause):
    record(sqlite, *workload(1500))
    with package.connect() as lab:
        lines = lab.export(format="dump").splitlines()
    with package.connect(tmp_path / "new.db") as lab:
        report = lab.import_files(io.BytesIO("\n".join(damage(lines)).encode()))
        assert (report.accepted, report.unreadable_files, lab.status().store["messages"]) == (0, 1, 0)
        assert cause in report.faults[0]


def test_a_dump_as_an_editor_saves_it_restores(sqlite, tmp_path):
    record(sqlite, message(input="é", output="b"))
    with package.connect() as lab:
        saved = ("\ufeff" + lab.export(format="dump").replace("\n", "\r\n\r\n")).encode()
    with package.connect(tmp_path / "new.db") as lab:
        assert lab.import_files(io.BytesIO(saved)).accepted == 1
        assert [entity.id for entity in lab.upstream("b").entities] == ["é"]


def test_a_dump_during_collection_has_whole_batches_up_to_some_point(empty_store, sqlite):
    address, stop, sent = empty_store(), Event(), list(workload(20_000))

    def collect():
        messages = iter(sent[2500:])
        while not stop.is_set() and (batch := list(islice(messages, 50))):
            record(store, *batch)

    with (
        closing(open_store(address)) as store,
        package.connect(address) as lab,
        ThreadPoolExecutor(1) as pool,
    ):
        record(store, *sent[:2500])  # more than a page of the dump
        collecting = pool.submit(collect)
        try:
            dump = lab.export(format="dump")
        finally:
            stop.set()
        collecting.result()
    with package.connect() as lab:
        count = lab.import_files(io.BytesIO(dump.encode())).accepted
    assert count % 50 == 0
    assert len(sqlite.load([Kind.ENTITY.uid(f"data-{n}") for n in range(count)])) == count
    assert sqlite.count(Span.of(Kind.ACTIVITY)) == count
