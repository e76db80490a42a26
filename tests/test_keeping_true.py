"""invalidate, verify and redact."""

import os

from tests.graphs import ask, ids, message, record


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
        ] == [False, True]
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
