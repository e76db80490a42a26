"""OpenLineage, with its own client."""

import json
from uuid import uuid4

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.serde import Serde

from tests.graphs import ask, contents, record, upstream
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
