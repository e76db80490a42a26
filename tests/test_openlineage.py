"""OpenLineage, with its own client."""

import json
from uuid import uuid4

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.serde import Serde

from provtrace.errors import Ambiguous
from provtrace.graph.extract import everything
from provtrace.graph.view import Graph
from provtrace.questions import sql
from provtrace.writers import prov
from tests.graphs import SETTINGS, ask, contents, library, message, record, upstream
from tests.test_import import messages

RUN = Run(str(uuid4()))


def event(state, hour, inputs=(), outputs=()):
    return RunEvent(
        eventType=state,
        eventTime=f"2026-03-01T{hour:02}:00:00Z",
        run=RUN,
        job=Job("shop", "etl.orders"),
        producer="test",
        inputs=[InputDataset("postgres://me:hunter2@db", name) for name in inputs],
        outputs=[OutputDataset("warehouse", name) for name in outputs],
    )


EVENTS = [
    event(RunState.START, 9, ["menus"], ["orders"]),
    event(RunState.RUNNING, 10, ["prices"]),
    event(RunState.COMPLETE, 11),
    event(RunState.OTHER, 15),
]
SOURCES = {"postgres://me:***@db/menus", "postgres://me:***@db/prices"}


def test_a_runs_outputs_derive_from_all_its_inputs_in_any_order(sqlite, store):
    record(sqlite, *messages("\n".join(map(Serde.to_json, EVENTS))))
    record(store, *messages(json.dumps([*map(Serde.to_dict, reversed(EVENTS))], indent=1)))
    assert contents(store) == contents(sqlite)
    assert upstream(store, "warehouse/orders") == SOURCES
    run = ask(store, "{ activities { nodes { service status startDate endDate } } }")["activities"]["nodes"]
    assert [list(a.values()) for a in run] == [
        ["shop/etl.orders", "succeeded", "2026-03-01T09:00:00Z", "2026-03-01T11:00:00Z"]
    ]


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_the_client_posts_to_the_api(provtrace, sqlite, compression):
    provtrace.set(token="s3cret")
    api = provtrace.serve("api")
    transport = {"type": "http", "url": api.url, "auth": {"type": "api_key", "apiKey": "s3cret"}}
    client = OpenLineageClient(
        config={"transport": transport | ({"compression": compression} if compression else {})}
    )
    for each in EVENTS:
        client.emit(each)
    assert upstream(sqlite, "warehouse/orders") == SOURCES

    token = {"Authorization": "Bearer s3cret"}
    assert api.post("/api/v1/lineage", json={}).status_code == 401
    assert api.post("/api/v1/lineage", content="{}", headers=token).status_code == 415
    refusal = api.post("/api/v1/lineage", json={"eventTime": "noon"}, headers=token)
    assert (refusal.status_code, "'noon' is not a time" in refusal.text) == (400, True)
    assert len(provtrace.json("rejected")) == 1


def test_the_client_names_a_scenario_and_a_batch_says_which_events_failed(provtrace, sqlite):
    api = provtrace.serve("api")
    transport = {"type": "http", "url": api.url, "endpoint": "api/v1/lineage?scenario=shop"}
    OpenLineageClient(config={"transport": transport}).emit(EVENTS[0])
    table = {"eventTime": "2026-03-01T00:00:00Z", "dataset": {"namespace": "warehouse", "name": "stock"}}
    events = [table, {"eventTime": "noon"}, *map(Serde.to_dict, EVENTS[1:])]
    answer = api.post("/api/v1/lineage/batch?scenario=shop", json=events).json()
    assert answer["status"] == "partial_success"
    assert answer["summary"] == {
        "received": 5,
        "successful": 4,
        "failed": 1,
        "retriable": 0,
        "non_retriable": 1,
    }
    assert [(each["index"], "noon" in each["reason"]) for each in answer["failed_events"]] == [(1, True)]
    assert upstream(sqlite, "warehouse/orders") == SOURCES
    assert ask(sqlite, '{ activities { nodes { scenario } } entity(id: "warehouse/stock") { name } }') == {
        "activities": {"nodes": [{"scenario": "shop"}]},
        "entity": {"name": "stock"},
    }
    assert api.post("/api/v1/lineage/batch", json=[]).json()["status"] == "success"
    assert api.post("/api/v1/lineage/batch", json=table).status_code == 400


def told(hour, run="r1", job="load", facets=None, parent=None, state="COMPLETE", **rest):
    """An event as JSON. `parent` is a job's name and a run's id."""
    facets = dict(facets or {})
    if parent:
        facets["parent"] = {"job": {"namespace": "etl", "name": parent[0]}, "run": {"runId": parent[1]}}
    stated = {"eventTime": f"2026-03-01T{hour:02}:00:00Z", **rest}
    if job:
        stated["job"] = {"namespace": "etl", "name": job}
    if job and run:
        stated |= {"eventType": state, "run": {"runId": run, "facets": facets}}
    return stated


def table(name, **facets):
    return {"namespace": "db", "name": name, "facets": facets}


def changed(name, change, old=None):
    previous = {"previousIdentifier": {"namespace": "db", "name": old}} if old else {}
    return table(name, lifecycleStateChange={"lifecycleStateChange": change, **previous})


def take(store, *events):
    for each in events:
        record(store, *messages(json.dumps(each)))
    return library(store)


@pytest.mark.parametrize("order", [1, -1])
def test_a_deleted_facet_is_gone_until_it_is_stated_again(sqlite, tmp_path, order):
    stated, deleted = {"team": "ops"}, {"_deleted": True, "team": "ops"}
    events = [
        told(1, state="START", facets={"owner": stated}, outputs=[table("t", owner=stated, doc=deleted)]),
        told(2, facets={"owner": deleted}, outputs=[table("t", doc=stated)]),
        told(3, job=None, dataset=table("t", owner=deleted)),
    ]
    lab = take(sqlite, *events[::order])
    assert lab.show("db/t").attributes == {"doc": stated}
    assert lab.show("r1").attributes == lab.recipe("db/t").steps[0].attributes == {"namespace": "etl"}
    for condition in ("owner.team=ops", "owner._deleted"):
        found = lab.find(attribute=condition)
        assert [*found.entities, *found.activities] == []
    assert len(lab.find(attribute="doc.team=ops").entities) == 1
    assert "owner" not in str(sql.ask(tmp_path / "home/provtrace.db", "SELECT attributes FROM entities"))


def test_a_renamed_table_derives_from_its_own_old_name(sqlite):
    renames = [changed("a", "RENAME", "a_tmp"), changed("b", "RENAME", "b_tmp")]
    take(
        sqlite,
        told(1, inputs=[table("a_tmp"), table("raw")], outputs=[*renames, table("log")]),
        told(2, "r2", state="START", inputs=[table("raw")]),
        told(3, "r2", outputs=[changed("c", "RENAME", "c_tmp"), changed("d", "RENAME", "d")]),
        told(4, job=None, dataset=changed("e", "RENAME", "e_tmp")),
    )
    assert {name: upstream(sqlite, f"db/{name}") for name in ("a", "b", "log", "c", "d", "e", "e_tmp")} == {
        "a": {"db/a_tmp", "db/raw"},
        "b": {"db/b_tmp", "db/raw"},
        "log": {"db/a_tmp", "db/raw"},
        "c": {"db/c_tmp", "db/raw"},
        "d": {"db/raw"},
        "e": {"db/e_tmp"},
        "e_tmp": {"db/e_tmp"},  # as it was before the rename dropped it
    }


def test_a_data_set_event_that_changes_the_data_is_a_write(sqlite):
    changes = ["CREATE", "ALTER", "TRUNCATE", "OVERWRITE", "TRUNCATE", "DROP"]
    events = [told(hour, job=None, dataset=changed("t", change)) for hour, change in enumerate(changes)]
    lab = take(sqlite, *events, *events, told(5, job=None, dataset=changed("other", "DROP")))
    writes = lab.find(service="db/dataset-events").activities
    assert sorted(write.end_date.hour for write in writes) == [0, 2, 3, 4, 5, 5]
    assert [entity.id for entity in lab.show(writes[-1].id).generated] == ["db/t"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_run_is_known_by_its_id_however_its_job_is_spelled(store, order):
    events = [
        told(1, "top", "nightly"),
        told(2, "mid", "dag", parent=("Nightly", "top")),
        told(3, "leaf", "task.first", parent=("my.dag", "mid"), state="START"),
        told(4, "leaf", "task"),
    ]
    lab = take(store, *events[::order])
    call = {"parent": "mid", "alias": "extra"}
    record(store, message("script.s", SETTINGS.scenario, activity=call, timestamp="2026-03-02"))
    tree = [(0, "etl/nightly", None), (1, "etl/dag", None), (2, "etl/task", None), (2, "script", "extra")]
    shown = lab.show("mid")
    assert [(call.depth, call.service, call.alias) for call in shown.call_tree] == tree
    assert [a.service for a in (*shown.callers, *shown.callees)] == ["etl/nightly", "script", "etl/task"]
    assert [call.service for call in lab.show("leaf").call_tree] == ["etl/nightly", "etl/dag", "etl/task"]
    assert lab.show("mid", service="etl/my.dag") == shown
    assert [*lab.find(id="mid").activities] == [*lab.find(id="mi*").activities] == [shown]
    assert lab.count().total == sum(group.count for group in lab.count(by="service").groups) == 5
    calls = ask(store, '{ activity(id: "top") { calls { callee { service } } } }')
    assert calls == {"activity": {"calls": [{"callee": {"service": "etl/dag"}}]}}
    exported = json.loads(prov.write(graph := Graph(store), everything(graph), "prov-json"))
    assert len(exported["activity"]) == 5
    assert len(exported["wasStartedBy"]) == 4
    assert lab.retract("leaf", dry_run=True).messages == 2


def test_other_activities_that_share_an_id_stay_apart(sqlite):
    lab = take(sqlite, told(1, None, "one"), told(1, None, "two"), told(2, "r1"))
    record(sqlite, message("plain.r1", SETTINGS.scenario, input="a", output="b"))
    for id in ("definition", "r1"):
        with pytest.raises(Ambiguous):
            lab.show(id)
