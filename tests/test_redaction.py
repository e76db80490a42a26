"""A redacted value leaves the store, and stays out."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest

import provtrace as package
from provtrace.ingest.messages import ingest
from provtrace.schema import fingerprints
from provtrace.schema.envelope import Envelope
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import decode
from provtrace.schema.redaction import REDACTIONS
from provtrace.schema.terms import Span
from provtrace.settings import Settings
from tests.graphs import ask, contents, everything, graph_of, message, record, upstream, workload
from tests.program import ROOT
from tests.test_removal import KILLED, prov, uid_of

SECRET = 'hunter2/"é'
LEAKS = [
    message(
        input={"id": "a", "uri": f"https://host/{SECRET}", "role": SECRET},
        output="b",
        activity={
            "name": SECRET,
            "parameters": {SECRET: [f"-x{SECRET}"], "kept": 1},
            "parent": "p",
            "alias": SECRET,
        },
        agent={"name": SECRET},
    ),
    message(timestamp=SECRET * 10),
    Envelope("lab", "s.p.provenance", f"broken {SECRET}".encode()),
]


@pytest.fixture
def here(tmp_path):
    """The settings of a collector on the machine where the value is redacted."""
    return Settings(home=str(tmp_path / "home"))


def test_redact_removes_a_value_for_good(provtrace, empty_store, here):
    provtrace.set(store=empty_store())
    with provtrace.store() as store:
        ingest(store, LEAKS, here)
        assert "The value is in 3 records" in provtrace("redact", SECRET, status=1).stdout
        assert "hunter2" in everything(store)

        provtrace("redact", "--yes", input=f"{SECRET}\r\n")
        redacted = contents(store)
        ingest(store, LEAKS, here)
        assert (contents(store), store.count(Span.of(Kind.REJECTED))) == (redacted, 2)
        ingest(store, [message(note=f"again {SECRET}"), message(output=SECRET), message(output="fine")], here)
        assert "hunter2" not in everything(store)
        assert (upstream(store, "b"), upstream(store, "fine")) == ({"a"}, set())
        parameters = ask(store, '{ activity(id: "process") { parameters } }')["activity"]["parameters"]
        assert parameters == {"***": ["-x***"], "kept": 1}
        assert provtrace.json("find", "--name", SECRET)["activities"] == []


def test_on_sqlite_the_bytes_leave_the_disk_while_it_is_open(provtrace, tmp_path):
    def on_disk():
        return any(b"hunter2" in path.read_bytes() for path in tmp_path.glob("home/**/*") if path.is_file())

    provtrace.serve("api")
    provtrace("emit", "s.p", LEAKS[0].body.decode())
    provtrace("status")
    assert on_disk()
    provtrace("redact", "--yes", SECRET)
    assert not on_disk()


def by(person, n):
    return message(
        f"{person}.{person}-{n}",
        f"lab-{person}",
        timestamp=10**9 + n,
        input=json.dumps([f"/home/{person}/annual-{n}"]),
        Output={"id": f"/home/{person}/annual-{n + 1}", "wasAttributedTo": person},
        agent={"id": "fit", "actedOnBehalfOf": {"id": person, "name": person}},
    )


def test_a_person_becomes_one_pseudonym_and_the_lineage_stays_whole(sqlite, tmp_path):
    other = message("s.p", input="/home/ann/annual-2", output="joanna", agent="anna")
    (path := tmp_path / "runs.jsonl").write_bytes(b"\n".join(by("ann", n).to_json() for n in (0, 1)))
    record(sqlite, other)
    with package.connect(person="ann") as lab:
        lab.import_files(path)
        lab.invalidate("/home/ann/annual-0", "ann says so")
        name = lab.redact("ann", reason="ann has left").pseudonym
        assert lab.redact("ann").records == 0
        ingest(sqlite, [by("ann", 0), by("ann", 2)], Settings(home=str(tmp_path / "another machine")))
        assert [each.reason for each in lab.show("joanna").recalls] == [f"{name} says so"]
        assert upstream(sqlite, "joanna") == {f"/home/{name}/annual-{n}" for n in range(3)}
        assert len(lab.show(name).activities) == 3
        assert lab.show("anna").kind == "agent"
        assert "ann" not in re.findall("[a-z]+", lab.export(format="dump"))
        assert lab.retract(path).messages == 2


@pytest.mark.parametrize("value", ["Zoë O'Hara", "ann@lab.org"])
def test_a_value_goes_also_where_a_uri_or_a_shell_has_encoded_it(sqlite, here, value):
    def sent(n):
        uris = [Path(f"/home/my {value}/{n}").as_uri(), f"https://lab/?{urlencode({'by': value, 'n': n})}"]
        return message(f"s.{n}", input=uris, note=shlex.join(["mail", value]), agent=value)

    record(sqlite, sent(1))
    with package.connect() as lab:
        name = lab.redact(value).pseudonym
        ingest(sqlite, [sent(2)], here)
        assert not re.search("Hara|lab.org", everything(sqlite))
        assert len(lab.find(id=f"file:///home/my%20{name}/*").entities) == 2


def test_a_secret_in_an_id_and_in_imported_prov_becomes_a_pseudonym(sqlite):
    record(sqlite, message(input=12345678, output="x?k=12345678", note=12345678))
    with package.connect() as lab:
        lab.import_files(io.BytesIO(prov("12345678", "b").encode()))
        with pytest.raises(package.ProvtraceError, match="Redact the local part"):
            lab.redact("http://example.org/b")
        with pytest.raises(package.UsageError, match="found everywhere"):
            lab.redact("x")
        name = lab.redact("12345678").pseudonym
        assert "12345678" not in everything(sqlite)
        assert f"ex:{name}" in json.loads(lab.export())["entity"]
    assert upstream(sqlite, f"x?k={name}") == {name}
    assert upstream(sqlite, "http://example.org/b") == {f"http://example.org/{name}"}


@pytest.mark.parametrize("value", ["2026", "failed", "input", "name", "provenance"])
def test_a_value_that_is_also_part_of_a_messages_structure_costs_no_lineage(sqlite, value):
    activity = {"status": "failed", "name": f"is {value}"}
    record(sqlite, message(timestamp="2026-03-01", input="a", output="b", activity=activity), message("s.2"))
    with package.connect() as lab:
        lab.redact(value)
        lab.retract("2")
        shown = lab.show("process")
    assert (shown.name, shown.status, shown.start_date.year, upstream(sqlite, "b")) == (
        "is ***",
        "failed",
        2026,
        {"a"},
    )


def test_a_store_keeps_nothing_with_which_to_test_a_guess_quickly(sqlite, tmp_path):
    def leak(n, word="sunshine"):
        return message(f"s.{n}", activity={"parameters": {"phrase": word}})

    record(sqlite, leak(1))
    with package.connect() as lab:
        lab.redact("sunshine")
        assert uid_of(leak(1)) not in lab.export(format="dump")
    (fingerprint,) = decode(sqlite.load([REDACTIONS])[REDACTIONS]).fingerprints.values()
    assert fingerprint.sieve is None

    shutil.rmtree(tmp_path / "home/sieves")  # as on another machine, which still knows the place
    record(sqlite, leak(1), leak(2), leak(3, "daylight"))
    assert contents(sqlite)[1] == graph_of([leak(1, "***"), leak(2, "***"), leak(3, "daylight")])[1]


@pytest.mark.parametrize("home", ["home", "another machine"])
def test_ordinary_messages_cost_no_slow_hash(sqlite, tmp_path, home):
    record(sqlite, *workload(500, "before"), message(note="data-999", input="raw-0815"))
    with package.connect() as lab:
        for value in "data-999", "raw-0815", "never seen":
            lab.redact(value)
    hashed = fingerprints._slow_hash.cache_info().misses
    ingest(sqlite, list(workload(900)), Settings(home=str(tmp_path / home)))
    assert fingerprints._slow_hash.cache_info().misses == hashed


def test_a_redaction_that_is_killed_is_finished_by_running_it_again(sqlite):
    record(sqlite, *(by("ann", n) for n in range(3)))
    assert (
        subprocess.run(
            [sys.executable, "-c", KILLED.replace("== 2", "== 3"), "lab.redact('ann')"], cwd=ROOT
        ).returncode
        == -9
    )
    with package.connect() as lab:
        name = lab.redact("ann").pseudonym
        assert all(each.is_finished for each in lab.removals())
    assert contents(sqlite)[0].keys() - Kind.STEP.among(contents(sqlite)[0]) - {REDACTIONS} == {
        uid for uid in graph_of(by(name, n) for n in range(3))[0] if not uid.startswith(Kind.STEP)
    }
    assert sqlite.count(Span.of(Kind.STEP)) == 3
