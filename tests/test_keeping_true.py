"""invalidate, verify and redact."""

import os

from provtrace.ingest.messages import ingest
from provtrace.schema.envelope import Envelope
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import decode
from provtrace.schema.terms import Span
from provtrace.store.protocol import pages
from tests.graphs import SETTINGS, ask, contents, ids, message, record, upstream


def recalled(store):
    found = ask(store, "{ entities { nodes { id recalls { reason } } } }")["entities"]["nodes"]
    return {node["id"]: [recall["reason"] for recall in node["recalls"]] for node in found if node["recalls"]}


def test_a_recall_stands_until_it_is_withdrawn(provtrace, empty_store):
    provtrace.set(store=empty_store())
    paired = [{"id": "m1", "wasDerivedFrom": "c1"}, {"id": "m2", "wasDerivedFrom": "c2"}]
    with provtrace.store() as store:
        record(
            store,
            message("s.sum", timestamp=1, input="m1", output="total"),
            message("s.make", input="raw", output="c1"),
        )
        record(store, message("s.measure", timestamp=2, input=["c1", "c2"], output=paired))
        (recall,) = provtrace.json("invalidate", "c1", "--reason", "corrupt")["recalls"]
        assert [activity["id"] for activity in recall["rerun"]] == ["make", "measure", "sum"]
        record(store, message("s.plot", input="total", output="later"))
        assert recalled(store) == {id: ["corrupt"] for id in ("c1", "m1", "total", "later")}
        assert ids(
            ask(store, "{ recalls { affected { entities { nodes { id } } } } }")["recalls"][0]["affected"][
                "entities"
            ]
        ) == ["later", "m1", "total"]

        provtrace("invalidate", "measure", "--reason", "bug")
        assert "no recall of its own" in provtrace("invalidate", "later", "--withdraw", status=1).stderr
        provtrace("invalidate", "c1", "--withdraw")
        assert recalled(store) == {id: ["bug"] for id in ("m1", "m2", "total", "later")}
        assert [
            bool(recall["withdrawn"]) for recall in ask(store, "{ recalls { withdrawn } }")["recalls"]
        ] == [True, False]
        assert "RECALLED: bug" in provtrace("downstream", "c2").stdout


def test_verify_finds_missing_changed_and_stale(provtrace, tmp_path):
    def verify(*ids, status=1):
        found = provtrace.json("verify", *ids, status=status)
        names = {key: [entity["name"] for entity in found[key]] for key in ("missing", "changed")}
        return {
            key: value
            for key, value in (names | {"stale": [s["result"]["name"] for s in found["stale"]]}).items()
            if value
        }

    copy = "provtrace run -i {0} -o {1} sh -c 'cat {0} {0} >{1}';".format
    provtrace.shell(f"echo 1 >a; echo 2 >x; {copy('a', 'b')} {copy('b', 'c')} {copy('x', 'y')}")
    provtrace.shell("provtrace run -i y -o y sed -i s/2/3/ y")
    assert verify(status=0) == {}

    written = (tmp_path / "a").stat().st_mtime_ns
    (tmp_path / "a").write_text("9\n")
    os.utime(tmp_path / "a", ns=(written, written))
    (tmp_path / "x").unlink()
    assert verify() == {"missing": ["x"], "changed": ["a"], "stale": ["b", "c"]}
    assert verify("b") == {"changed": ["a"], "stale": ["b"]}
    provtrace.shell(copy("a", "b"))
    assert verify("c") == {"stale": ["c"]}
    provtrace.shell(copy("b", "c"))
    assert verify("c", status=0) == {}


def test_a_job_that_outlasts_its_input_does_not_make_that_the_latest_version(provtrace):
    replace = "provtrace run -o a sh -c 'echo 2 >a'"
    provtrace.shell(f'echo 1 >a; provtrace run -i a -o b sh -c "cp a b; {replace}"')
    found = provtrace.json("verify", status=1)
    assert (found["changed"], [stale["result"]["name"] for stale in found["stale"]]) == ([], ["b"])


SECRET = 'hunter2/"é'
LEAKS = [
    message(
        input={"id": "a", "uri": f"https://{SECRET}@host", "role": SECRET},
        output="b",
        activity={
            "name": SECRET,
            "parameters": {SECRET: [f"-p{SECRET}"], "kept": 1},
            "parent": "p",
            "alias": SECRET,
        },
        agent={"name": SECRET},
    ),
    message(timestamp=SECRET * 10),
    Envelope("lab", "s.p.provenance", f"broken {SECRET}".encode()),
]


def everything(store):
    nodes = [decode(text) for kind in Kind for page in pages(store, Span.of(kind)) for text in page.values()]
    return repr([(node, bytes(getattr(node, "body", b""))) for node in nodes])


def test_redact_removes_a_value_for_good(provtrace, empty_store):
    provtrace.set(store=empty_store())
    with provtrace.store() as store:
        ingest(store, LEAKS, SETTINGS)
        preview = provtrace("redact", SECRET, status=1)
        assert "The value is in 6 records" in preview.stdout
        assert "hunter2" in everything(store)

        provtrace("redact", "--yes", input=f"{SECRET}\r\n")
        redacted = contents(store)
        ingest(store, LEAKS, SETTINGS)
        assert contents(store) == redacted
        ingest(
            store, [message(note=f"again {SECRET}"), message(output=SECRET), message(output="fine")], SETTINGS
        )
        assert "hunter2" not in everything(store)
        assert (upstream(store, "b"), upstream(store, "fine")) == ({"a"}, set())
        assert ask(store, '{ activity(id: "process") { parameters } }')["activity"]["parameters"] == {
            "***": ["-p***"],
            "kept": 1,
        }
        assert provtrace.json("find", "--name", SECRET)["activities"] == []


def test_on_sqlite_the_bytes_leave_the_disk_while_it_is_open(provtrace, tmp_path):
    def on_disk():
        return any(b"hunter2" in path.read_bytes() for path in tmp_path.glob("home/provtrace.db*"))

    provtrace.serve("api")
    provtrace("emit", "s.p", LEAKS[0].body.decode())
    provtrace("status")
    assert on_disk()
    provtrace("redact", "--yes", SECRET)
    assert not on_disk()


def test_a_value_inside_an_id_is_refused(provtrace, sqlite):
    record(sqlite, message(note="hunter2", output="x?key=hunter2"))
    before = contents(sqlite)
    assert "part of the id of the entity" in provtrace("redact", "--yes", "hunter2", status=1).stderr
    assert "found everywhere" in provtrace("redact", "--yes", "x", status=2).stderr
    assert contents(sqlite) == before
