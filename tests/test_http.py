"""The API as a server."""

import resource
import select
import socket
import time
from urllib.parse import quote

import pytest

from provtrace.api.guard import Guard, RequireKnownHost
from provtrace.errors import UsageError
from provtrace.library.tokens import Tokens
from provtrace.settings import Settings
from tests.graphs import message, record, workload
from tests.servers import eventually, free_port

TRACER = (
    '{entity(id:"merged-1"){uid,id,uri,type,name,creationDate,wasDerivedFrom{id},wasGeneratedBy'
    "{uid,id,type,name,startDate,endDate,used{id},wasAssociatedWith{uid,id,type,name,actedOnBehalfOf{id}}}}}"
)
ANYTHING = "/graphql?query={__typename}"


def test_a_tracer_client_works_unchanged(provtrace, sqlite):
    record(
        sqlite, message("svc.p1", timestamp="2000.01.01 12:12:12.000", input='["raw-1"]', output="merged-1")
    )
    api = provtrace.serve("api")
    data = api.get(f"/graphql?query={TRACER}").json()["data"]
    entity, activity = data["entity"], data["entity"]["wasGeneratedBy"]
    assert entity["creationDate"] == activity["startDate"] == activity["endDate"] == "2000-01-01T12:12:12Z"
    assert entity["wasDerivedFrom"] == activity["used"] == [{"id": "raw-1"}]
    assert (activity["id"], activity["wasAssociatedWith"]["id"]) == ("p1", "svc")
    assert api.query(TRACER) == data
    others = '{activity(id:"p1"){id},agent(id:"svc"){id},entity(id:""){id}}'
    assert api.get(f"/graphql?query={others}").json() == {
        "data": {"activity": {"id": "p1"}, "agent": {"id": "svc"}, "entity": None}
    }
    with_variables = {"query": "query($id: String!) {agent(id: $id) {id}}", "variables": '{"id": "svc"}'}
    assert api.get("/graphql", params=with_variables).json() == {"data": {"agent": {"id": "svc"}}}
    api.stop()


def test_requests_that_are_not_graphql(provtrace):
    api = provtrace.serve("api")
    for body in [
        b"",
        b"{",
        b"[]",
        b'{"query": 1}',
        b"\xff",
        b'{"query": "", "variables": {"a":' + b"[" * 10**5,
    ]:
        response = api.post("/graphql", content=body)
        assert (response.status_code, "Not a GraphQL request" in response.text) == (400, True)
    assert api.get("/graphql").status_code == 400
    assert api.post("/graphql", content=b" " * (2**20 + 1)).status_code == 413


def test_only_known_host_names_are_served(provtrace):
    provtrace.set(allowed_hosts="lineage.example")
    api = provtrace.serve("api")
    assert api.url.startswith("http://127.0.0.1:")
    hosts = {"localhost:1": 200, "[::1]": 200, "lineage.example": 200, "rebound.example": 400, "api": 400}
    assert {host: api.get(ANYTHING, headers={"Host": host}).status_code for host in hosts} == hosts
    for probe in ("/health", "/ready"):
        assert api.get(probe, headers={"Host": "pod-7.cluster.example"}).status_code == 200


def test_a_token_guards_queries_but_not_health(provtrace):
    provtrace.set(token="s3cret")
    api = provtrace.serve("api")
    sent = {"": 401, "Bearer s3cre": 401, "Basic s3cret": 401, "Bearer s3cret": 200}
    assert {value: api.get(ANYTHING, headers={"Authorization": value}).status_code for value in sent} == sent
    eventually(lambda: api.get("/health").json() == {"status": "ok", "store": "up"})
    assert "s3cret" not in api.log.read_text()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "node17"])
def test_another_address_needs_a_token_or_a_waiver(host, sqlite):
    with pytest.raises(UsageError, match="PROVTRACE_TOKEN"):
        Guard(Tokens(sqlite), Settings(host=host))
    assert RequireKnownHost(None, Settings(host=host, token="t")).admits("any.example")
    waived = RequireKnownHost(
        None, Settings(host=host, allow_anonymous=True, allowed_hosts=["*.Lab.example"])
    )
    assert all(
        map(waived.admits, ["api:8000", "my_api-1", "192.0.2.7:8000", "[2001:db8::1]", "a.lab.example"])
    )
    assert not any(
        map(waived.admits, ["rebound.example", "api.:8000", "1.2.3.4.example", "alab.example", ""])
    )


def test_the_service_starts_before_its_store_and_broker_and_says_so(provtrace):
    provtrace.set(
        store=f"dgraph://127.0.0.1:{free_port()}", broker=f"amqp://me:hunter2@127.0.0.1:{free_port()}"
    )
    service = provtrace.start("serve", "--port", "0").wait_for("broker unavailable, retrying")
    ready = service.get("/ready")
    assert ready.status_code == 503
    assert ready.json() == {"status": "degraded", "store": "down", "broker": "down", "collector": "down"}
    assert service.get('/graphql?query={entity(id:"x"){id}}').status_code == 503
    service.stop()
    assert "hunter2" not in service.log.read_text()


def test_a_port_in_use_is_explained(provtrace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in provtrace("serve", "--port", taken.getsockname()[1], status=1).stderr


def event(run):
    return {
        "eventTime": "2026-03-01T00:00:00Z",
        "run": {"runId": run},
        "job": {"namespace": "n", "name": "j"},
    }


SLOW = "{ entities(first: 20000) { nodes { upstream { entities { totalCount } agents { totalCount } } } } }"


@pytest.fixture
def slow(provtrace, sqlite):
    """A store in which SLOW would take minutes."""
    record(sqlite, *(message(f"s.{n}", input=n, output=n + 1) for n in range(5000)))
    provtrace.set(max_query_visits=10**12, max_query_nodes=10**9)
    return provtrace


def ask_and_hold(service, path, count):
    connections = [
        socket.create_connection(("127.0.0.1", int(service.url.rpartition(":")[2]))) for _ in range(count)
    ]
    for connection in connections:
        connection.sendall(f"GET {quote(path, safe='/?=&')} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return connections


def is_idle(service):
    before = service.processor_seconds()
    time.sleep(1)
    return service.processor_seconds() - before < 0.1


@pytest.mark.parametrize("path", [f"/graphql?query={SLOW}", "/node?id=5000"])
def test_slow_questions_starve_nothing_and_end_when_their_clients_leave(slow, path):
    slow.set(max_query_seconds=3600)
    service = slow.serve()
    waiting = ask_and_hold(service, path, 100)
    eventually(lambda: service.get("/ready").is_success)
    assert service.query('{ entity(id: "7") { id } }') == {"entity": {"id": "7"}}
    assert service.post("/api/v1/lineage", json=event("r")).status_code == 201
    slow("emit", "s.late", "-o", "late")
    service.wait_for("committed")
    assert len(select.select(waiting, [], [], 0)[0]) < 90  # most are still unanswered
    for connection in waiting:
        connection.close()
    eventually(lambda: is_idle(service), 20)


def test_a_question_has_a_time_limit(slow):
    slow.set(max_query_seconds=0.05)
    service = slow.serve("api")
    (error,) = service.get("/graphql", params={"query": SLOW}).json()["errors"]
    assert (error["extensions"]["code"], "max_query_seconds (0.05)" in error["message"]) == ("LIMIT", True)
    assert "max_query_seconds" in service.get("/recipe?id=5000").text
    eventually(lambda: is_idle(service), 20)


@pytest.mark.parametrize("command", ["serve", "api"])
def test_a_service_that_cannot_commit_is_not_ready(provtrace, sqlite, command):
    record(sqlite, *workload(500))
    service = provtrace.serve(command)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (50_000, resource.RLIM_INFINITY))
    if command == "serve":
        provtrace("emit", "s.p", "-o", "x")
    else:
        assert service.post("/api/v1/lineage", json=event("r")).status_code == 503
    eventually(lambda: service.get("/ready").status_code == 503)
    assert service.get("/health").json()["store"] == "down"
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: service.get("/ready").is_success)


def test_the_api_alone_is_ready_without_the_broker_and_counts_what_it_takes(provtrace):
    provtrace.set(broker=f"amqp://127.0.0.1:{free_port()}")
    api = provtrace.serve("api")
    eventually(lambda: api.get("/ready").json() == {"status": "degraded", "store": "up", "broker": "down"})
    assert [api.post("/api/v1/lineage", json=each).status_code for each in (event("r"), {})] == [201, 400]
    metrics = api.get("/metrics").text
    assert all(f"provtrace_messages_{what}_total 1.0" in metrics for what in ("stored", "rejected"))
