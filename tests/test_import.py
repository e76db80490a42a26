import io
import json

import pytest

from provtrace.errors import BadFile
from provtrace.readers import LeftOut
from provtrace.readers.recognise import read
from provtrace.schema.identity import Kind
from tests.graphs import SETTINGS, ask, contents, record, upstream
from tests.servers import eventually

ENVELOPES = [{"exchange": "lab", "routingKey": f"s.p{n}.provenance", "body": {"output": n}} for n in range(2)]
LINES = "\n".join(map(json.dumps, ENVELOPES))


def trace(executed_at="12-19-20T21:31:53Z"):
    tasks = [
        {"id": "A.split_1", "name": "A.split", "inputFiles": ["/in"], "outputFiles": ["l", "r"]},
        {"id": "left", "parents": ["A.split_1"], "inputFiles": ["l"], "outputFiles": ["l2"]},
        {"id": "right", "parents": ["A.split_1"], "inputFiles": ["r"]},
        {"id": "after", "parents": ["right"]},
    ]
    executed = [
        {"id": "A.split_1", "command": {"program": "set -e\nsplit in"}},
        {"id": "left", "command": {"program": "sort"}, "executedAt": executed_at},
    ]
    workflow = {
        "specification": {"tasks": tasks, "files": [{"id": "/in", "sizeInBytes": 2**40}]},
        "execution": {"executedAt": executed_at, "tasks": executed},
    }
    return json.dumps({"name": "my.run", "workflow": workflow}, indent=1)


def _items(text):
    return read(io.BytesIO(text if isinstance(text, bytes) else text.encode()), "f", SETTINGS)


def messages(text):
    return [item for item in _items(text) if not isinstance(item, LeftOut)]


def left_out(text):
    return [item for item in _items(text) if isinstance(item, LeftOut)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LINES,
        "\r\n\r\n" + LINES.replace("\n", "\r\n \r\n") + "\r\n",
        LINES.replace("routingKey", "routing_key").replace("body", "Body"),
        LINES.replace("\n", "\r"),
        json.dumps(ENVELOPES, indent=2),
        "[\n" + LINES.replace("\n", ",\n") + "\n]",
    ],
)
def test_message_files_as_people_save_them(text):
    assert [(m.exchange, m.routing_key, json.loads(m.body)) for m in messages(text)] == [
        tuple(envelope.values()) for envelope in ENVELOPES
    ]


def test_a_bad_line_is_named_and_spares_the_rest():
    bad, *good = messages('{"routingKey": "cut sh\n' + LINES)
    assert (bad.reason[:20], bad.body, len(good)) == ("f:1: not an envelope", b'{"routingKey": "cut sh', 2)


@pytest.mark.parametrize(
    "content",
    ["a,b\n1,2", '{"input": "a"}', LINES.encode("utf-16"), "[" * 10**5, '{"workflow": {}}'],
    ids=len,
)
def test_other_files_are_refused(content):
    with pytest.raises(BadFile, match=r"^f\b"):
        messages(content)


def test_a_trace_gives_its_tasks_and_their_parents(sqlite):
    record(sqlite, *messages(trace()))
    assert upstream(sqlite, "left", "activities") == {"A.split_1"}
    assert upstream(sqlite, "after", "activities") == {"A.split_1", "right"}
    assert ask(
        sqlite,
        '{ a: activity(id: "A.split_1") { type used { name size } } b: activity(id: "left") { type startDate } }',
    ) == {
        "a": {"type": "A.split", "used": [{"name": "in", "size": 2**40}]},
        "b": {"type": "sort", "startDate": None},
    }


def test_two_runs_share_no_node_and_one_run_imports_once(sqlite):
    record(sqlite, *messages(trace()))
    once = contents(sqlite)
    record(sqlite, *messages("\ufeff" + json.dumps(json.loads(trace()), sort_keys=True)))
    assert contents(sqlite) == once
    record(sqlite, *messages(trace("2020-12-20T02:09:08Z")))
    for kind in (Kind.ENTITY, Kind.ACTIVITY):
        assert len(kind.among(contents(sqlite)[0])) == 2 * len(kind.among(once[0]))


def test_publishing_gives_the_graph_that_importing_does(brokered, tmp_path):
    (tmp_path / "trace.json").write_text(trace())
    assert "no queue took it" in brokered("import", "--publish", "trace.json", status=1).stderr
    brokered.collect()
    assert brokered("import", "--publish", "trace.json").stdout == "4 records published, 0 not sent.\n"
    eventually(lambda: brokered.count(Kind.STEP) == 4)
    with brokered.store() as store:
        published = contents(store)
    brokered.set(store=tmp_path / "direct.db")
    brokered("import", "-", input=trace())
    with brokered.store() as store:
        assert contents(store) == published


def old_trace(key, *more):
    def task(name, parents, **files):
        listed = [{"link": link, "name": file, "size": 3} for link, file in files.items()]
        return {"name": name, "parents": parents, "files": listed, "runtime": 2}

    tasks = [
        task("cut_ID1", [], output="a"),
        task("sum_ID2", [], input="a"),
        task("mail", ["sum_ID2"]),
        *more,
    ]
    return json.dumps({"wms": {"name": "Pegasus", "version": 5}, "author": "ann", "workflow": {key: tasks}})


@pytest.mark.parametrize("key", ["jobs", "tasks"])
def test_a_trace_from_before_version_1_5(sqlite, key):
    record(sqlite, *messages(old_trace(key)))
    assert upstream(sqlite, "mail", "activities") == {"cut_ID1", "sum_ID2"}
    found = ask(sqlite, '{ activity(id: "sum_ID2") { type attributes used { size attributes } } }')[
        "activity"
    ]
    assert (found["type"], found["attributes"]["runtime"]) == ("sum", 2)
    assert found["used"] == [{"size": None, "attributes": {"statedSize": 3}}]


@pytest.mark.parametrize("odd", [7, {}, {"name": "x", "files": [{"name": "y"}]}, {"name": "x", "parents": 1}])
def test_an_irregular_task_costs_that_task(odd):
    bad, *good = messages(old_trace("tasks", odd))
    assert (bad.reason[:10], len(good)) == ("f, task 4:", 3)


def test_what_a_trace_holds_besides_is_counted():
    tasks = [{"id": 1, "children": [2, "lost"]}, {"id": 2, "inputFiles": None}]
    text = json.dumps({"workflow": {"specification": {"tasks": tasks, "files": [{"id": "spare"}]}}})
    assert [len(json.loads(each.body)["input"]) for each in messages(text)] == [0, 1]
    assert [each.place for each in left_out(text)] == ["f, lost", "f, spare"]


def test_an_envelopes_other_keys_are_counted():
    (other,) = left_out(LINES + "\n" + json.dumps(ENVELOPES[0] | {"headers": {}, "priority": 1}))
    assert other[1:] == ("f:3", 2)


def test_facets_of_one_name_are_both_kept():
    job, run = (
        {"namespace": "n", "name": "j", "facets": {"tags": {"a": 1}}},
        {"runId": "r", "facets": {"tags": "b"}},
    )
    (message,) = messages(json.dumps({"eventTime": "2026-03-01", "job": job, "run": run}))
    assert json.loads(message.body)["activity"]["attributes"] == {
        "namespace": "n",
        "tags": "b",
        "job.tags": {"a": 1},
    }


def test_a_template_with_two_steps_of_one_name_is_refused():
    with pytest.raises(BadFile, match="'fit' is given twice"):
        messages("template: t\nsteps:\n  fit: {service: a}\n  fit: {service: b}")
