"""The system log, Slurm's accounting, registries, and the service's own logs."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from provtrace.schema.identity import Kind
from provtrace.transport.queue import open_queue
from tests.graphs import ask, downstream, message, record
from tests.servers import eventually
from tests.test_import import messages

SENT = 'fit.1.provenance {"input": "a", "output": "b"}'
RULES = r"""
- program: backup
  service: backup
  lines: [{match: 'copied (?P<old>\S+) to (?P<new>\S+)', inputs: [{id: '{old}'}], outputs: [{id: '{new}'}]}]
"""


@pytest.mark.parametrize(
    ("line", "created"),
    [
        (f"<13>Mar  1 12:00:00 n042 ann[7]: {SENT}", None),
        (f"Mar  1 12:00:00 ann: {SENT}", None),
        (f"2026-03-01T13:00:00+01:00 n042 ann: {SENT}", "2026-03-01T12:00:00Z"),
        (f'<13>1 2026-03-01T12:00:00Z n042 ann - - [q a="\\]"][r] \ufeff{SENT}', "2026-03-01T12:00:00Z"),
        (
            json.dumps({"__REALTIME_TIMESTAMP": "1772366400000000", "MESSAGE": list(SENT.encode())}),
            "2026-03-01T12:00:00Z",
        ),
    ],
)
def test_log_files_of_each_kind(sqlite, line, created):
    record(sqlite, *messages(f"Mar  1 11:00:00 n042 cron[1]: nothing of ours\r\n{line}\r\n"))
    found = ask(sqlite, '{ entity(id: "b") { creationDate wasGeneratedBy { service id } } }')["entity"]
    assert found == {"creationDate": created, "wasGeneratedBy": {"service": "fit", "id": "1"}}


def test_logger_is_enough_to_report_a_step(provtrace, sqlite, tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    service = provtrace.start("collect", "--syslog-port", "0", "--rules", "rules.yaml").wait_for(
        "listening for syslog"
    )
    (address,) = service.events("listening for syslog")
    assert address["host"] == "127.0.0.1"
    ways = ["--udp --rfc3164", "--udp --rfc5424", "--tcp --rfc3164", "--tcp --octet-count"]
    for n, way in enumerate(ways):
        logger = f"logger --server 127.0.0.1 --port {address['port']} {way}"
        provtrace.shell(f"""{logger} -t fit 'provenance {{"input": {n}, "output": {n + 1}}}'""")
    provtrace.shell(
        f"{logger} -t other copied 4 to no; {logger} -t backup copied 4 to tape; {logger} 'provenance {{cut'"
    )
    eventually(lambda: (provtrace.count(Kind.STEP), provtrace.count(Kind.REJECTED)) == (5, 1))
    assert downstream(sqlite, "0") == {"1", "2", "3", "4", "tape"}
    service.stop()


SACCT = """JobID|JobIDRaw|User|State|Submit|Start|End|ExitCode|SubmitLine
9_3|17|ann|NODE_FAIL|2026-03-01T08:00:00|2026-03-01T09:00:00|2026-03-01T09:30:00|0:0|sbatch a | b
9_3|17|ann|TIMEOUT|2026-03-01T09:30:00|2026-03-01T10:00:00|2026-03-01T22:00:00|0:0|
9_3.batch|17.batch||CANCELLED by 0|2026-03-01T10:00:00|2026-03-01T10:00:00|Unknown|0:9|
18|18|ann|PENDING|2026-03-01T09:30:00|Unknown|Unknown|0:0|
19|19|ann|COMPLETED|2026-03-01T09:30:00|yesterday|Unknown|0:0|
"""


def test_a_killed_step_shows_its_jobs_end_and_state(provtrace, sqlite):
    for name, start in {
        "first": "2026-03-01T09:01Z",
        "second": "2026-03-01T10:01Z",
        "years on": "2029-01-01",
    }.items():
        stated = {
            "status": "running",
            "startDate": start,
            "job": {"scheduler": "slurm", "id": "17", "cluster": "c"},
        }
        record(sqlite, message(f"s.{name}", input="in", activity=stated))
    assert "-:6: not a line of sacct: 'yesterday'" in provtrace("import", "-", input=SACCT, status=1).stderr
    jobs = {a["id"]: a.get("job") for a in provtrace.json("downstream", "in")["activities"]}
    assert (jobs["first"]["attributes"]["job"]["state"], jobs["years on"]) == ("NODE_FAIL", None)
    assert "job 17 TIMEOUT at 2026-03-01T22:00:00Z" in provtrace("show", "second").stdout
    job = ask(sqlite, '{ activity(id: "second") { job { status calls { callee { name } } } } }')["activity"][
        "job"
    ]
    assert job == {"status": "failed", "calls": [{"callee": {"name": "job 17.batch"}}]}


def test_registries_fill_in_old_and_new_ids_and_hold_up_nothing(provtrace, sqlite, tmp_path):
    answers = {
        "/service/old": {"title": "Old", "owner": {"id": "a/b"}},
        "/service/new": {"title": "New"},
        "/service/named": {"title": "Overruled"},
        "/service/service": {"title": ["not text"]},
        "/user/a%2Fb": {"name": "Ann", "type": "Person"},
    }

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in answers else 404)
            self.end_headers()
            self.wfile.write(json.dumps(answers.get(self.path)).encode())

    record(
        sqlite,
        message(),
        message("old.p", output="x"),
        message("named.p", timestamp=1, agent={"name": "Own"}),
    )
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}"
        registries = [
            {"url": f"http://127.0.0.1:{silent.getsockname()[1]}/{{id}}"},
            {"url": f"{root}/service/{{id}}", "name": "title", "acts_for": "owner.id"},
            {"url": f"{root}/user/{{id}}"},
        ]
        (tmp_path / "c.yaml").write_text(json.dumps({"registries": registries}))
        collector = provtrace.start("collect", "--config", "c.yaml").wait_for("registry's answer ignored")
        provtrace("emit", "new.p", "{}")
        names = {"old": "Old", "new": "New", "named": "Own", "a/b": "Ann", "service": None}
        query = "{ agents { nodes { id name } } }"
        eventually(lambda: {a["id"]: a["name"] for a in ask(sqlite, query)["agents"]["nodes"]} == names)
        collector.kill()
        answers["/service/old"]["title"] = names["old"] = "A later name, which sorts first"
        provtrace.start("collect", "--config", "c.yaml")
        eventually(lambda: {a["id"]: a["name"] for a in ask(sqlite, query)["agents"]["nodes"]} == names)
        server.shutdown()
    assert [each["agent"]["id"] for each in provtrace.json("who", "x")["contributors"]] == ["a/b", "old"]


def test_logs_go_to_an_exchange_too(brokered):
    exchange = f"logs-{brokered.settings.scenario}"
    brokered.set(log_exchange=exchange, log_format="text")
    with open_queue(brokered.settings) as queue:
        channel = queue.connection.channel()
        channel.exchange_declare(exchange, "topic")
        name = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(name, exchange, "provtrace.info.*")
        service = brokered.start("collect")
        assert json.loads(eventually(lambda: channel.basic_get(name)[2]))["event"] == "starting"
    assert "starting" in service.log.read_text()
