import json
import stat

import pytest

from tests.graphs import ids, message, record
from tests.servers import free_port


def test_emit_and_ask_with_nothing_set_up(provtrace):
    provtrace("emit", "merge.job-1", "-i", "a", "-i", "b", "-o", "c", "-p", "beta=3.4", "-p", "run=007")
    provtrace("emit", "plot.job-2.provenance", "-", input='{"input": "c",\n "output": "d"}')
    assert {part: ids(found) for part, found in provtrace.json("upstream", "d").items()} == {
        "entities": ["a", "b", "c"],
        "activities": ["job-1", "job-2"],
        "agents": ["merge", "plot"],
    }
    assert ids(provtrace.json("downstream", "a", "--depth", 1)["entities"]) == ["c"]
    shown = provtrace.json("show", "job-1")
    assert (shown["parameters"], ids(shown["used"])) == ({"beta": 3.4, "run": "007"}, ["a", "b"])
    answer = provtrace("query", "query($id: String!) { entity(id: $id) { id } }", "-v", "id=7")
    assert json.loads(answer.stdout) == {"data": {"entity": None}}
    status = provtrace.json("status")
    assert (status["store"]["messages"], status["spool"]["waiting"]) == (2, 0)
    assert stat.S_IMODE((provtrace.folder / "home").stat().st_mode) == 0o700


def test_a_message_meant_for_a_broker_is_never_drained_into_the_store(provtrace):
    failure = provtrace("emit", "s.p", "-o", "x", "--broker", f"amqp://127.0.0.1:{free_port()}", status=1)
    assert "provtrace flush" in failure.stderr
    status = provtrace.json("status")
    assert (status["store"]["messages"], status["spool"]["waiting"]) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["upstream", "absent"], 1, "No entity or activity has the id or path 'absent'"),
        (["emit", "s.p", "-i", "\udcff"], 2, "not UTF-8"),
        (["emit", "s.p", '{"timestamp": "noon"}'], 1, "timestamp: 'noon' is not a time"),
        (["emit", "s", "{}"], 1, "<service>.<process>"),
        (["emit", "s.p"], 2, "Give either"),
        (["flush"], 2, "No broker is set"),
        (["--config", "absent.yaml", "status"], 2, "Cannot read the config file"),
        (["show", "x", "--store", "/"], 1, "Cannot use the store"),
        (["rejected", "drop"], 2, "uids or --all"),
        (["rejected", "show", "re-0"], 1, "0 rejected messages"),
        (["import", "absent.jsonl"], 2, "does not exist"),
    ],
)
def test_mistakes_are_explained(provtrace, arguments, status, complaint):
    assert complaint in provtrace(*arguments, status=status).stderr


def test_a_shared_id_is_never_guessed(provtrace, sqlite):
    record(sqlite, message("s.7", input="a", output="7"))
    assert "matches 2 nodes" in provtrace("upstream", "7", status=1).stderr
    assert ids(provtrace.json("upstream", "7", "--kind", "entity")["activities"]) == ["7"]
    assert provtrace.json("upstream", "7", "--service", "s")["activities"] == []


def test_text_cannot_drive_the_terminal(provtrace, sqlite):
    record(sqlite, message(input="\x1b]0;title\x07[bold]a\nb", output="x"))
    assert "\\x1b]0;title\\x07[bold]a\\nb" in provtrace("upstream", "x").stdout


def test_a_long_answer_says_what_it_leaves_out(provtrace, sqlite):
    record(sqlite, message(input="root", output=list(range(500))))
    assert "and 480 more" in provtrace("downstream", "root").stdout
    assert len(provtrace.json("downstream", "root")["entities"]) == 500


def test_rejected_messages_are_listed_shown_retried_and_dropped(provtrace, empty_store, tmp_path):
    provtrace.set(store=empty_store(), max_message_bytes=30)
    large, wrong = message(output="x" * 40), message(timestamp="noon")
    (tmp_path / "m.jsonl").write_bytes(b"\n".join([large.to_json(), wrong.to_json(), b"junk"]))
    assert provtrace("import", "m.jsonl", status=1).stdout == "0 records stored, 3 rejected.\n"
    short_uid = next(line for line in provtrace("rejected").stdout.splitlines() if "noon" in line).split()[0]
    assert provtrace("rejected", "show", short_uid, "--raw").stdout == wrong.body.decode()

    provtrace.set(max_message_bytes=1000)
    assert provtrace("rejected", "retry", "--all", status=1).stdout == "1 message stored, 2 still rejected.\n"
    assert provtrace.json("show", "x" * 40)["kind"] == "entity"
    provtrace("rejected", "drop", short_uid)
    assert [m["reason"].split(": ")[0] for m in provtrace.json("rejected", "list")] == ["m.jsonl:3"]


def test_the_demo_keeps_out_of_the_users_store(provtrace):
    provtrace("emit", "s.p", "-o", "mine")
    answer, advice = provtrace("demo", "--no-serve").stdout.split("tutorial.md does:")
    assert "Downstream of b340/cfg-3" in answer
    assert "alice" in provtrace.shell(advice).stdout
    assert provtrace.json("status")["store"]["messages"] == 1
