"""Messages that are posted to a server: by hand, and by jobs through their spool."""

import gzip
import json
import signal
import socket
import sys
from contextlib import closing

import pytest

from provtrace.library.tokens import Tokens
from provtrace.schema.envelope import Envelope
from provtrace.schema.identity import Kind
from provtrace.settings import Settings
from provtrace.transport.flush import flush_to_server
from provtrace.transport.spool import Spool
from tests.graphs import message, upstream
from tests.program import Program
from tests.servers import eventually, free_port

PATH = "/api/v1/messages"


def line(output, **fields):
    return json.dumps({"routingKey": f"s.{output}.provenance", "body": {"output": output}} | fields).encode()


@pytest.fixture
def laptop(provtrace, tmp_path):
    """Another user, with a folder and a home of their own, whose server is `provtrace.start("api")`."""
    (folder := tmp_path / "laptop").mkdir()
    provtrace.set(port=(port := free_port()))
    with closing(Program(folder)) as program:
        program.set(home=folder / "home", server=f"http://127.0.0.1:{port}")
        yield program


def waiting(program):
    return Spool.of(program.settings).waiting()


def test_every_line_is_stored_or_rejected(provtrace):
    api = provtrace.serve("api")
    bad = line("c", body={"timestamp": "noon", "password": "hunter2"})
    body = b"\xef\xbb\xbf" + b"\r\n".join(
        [line("a"), b"", b"\xff", bad, line("b", exchange="own"), b" ", bad]
    )
    for content in (body, gzip.compress(body[:9]) + gzip.compress(body[9:])):
        report = api.post(f"{PATH}?scenario=named", content=content).json()
        assert (report["stored"], [each["line"] for each in report["rejected"]]) == (2, [3, 4, 7])
    assert "'noon' is not a time" in report["rejected"][1]["reason"]
    assert {each["uid"] for each in report["rejected"]} == {
        each["uid"] for each in provtrace.json("rejected")
    }
    one = json.loads(line("d"))
    for document, count in [(one, 1), ([one, one], 2), ([], 0)]:
        assert api.post(PATH, content=json.dumps(document, indent=1)).json() == {
            "stored": count,
            "rejected": [],
        }
    found = api.query("{ activities { nodes { id scenario } } }")["activities"]["nodes"]
    assert {each["id"]: each["scenario"] for each in found} == {"a": "named", "b": "own", "d": "default"}


def test_requests_that_are_refused_store_nothing(provtrace):
    api = provtrace.serve("api")
    for status, content, headers in [
        (403, line("a"), {"Origin": "null", "Content-Type": "text/plain"}),
        (400, gzip.compress(line("a"))[:-4], {}),
        (400, line("a"), {"Content-Encoding": "gzip"}),
        (415, line("a"), {"Content-Encoding": "br"}),
        (413, gzip.compress(line("a") + b" " * 2**24), {}),
        (413, iter([line("a"), b" " * 2**24]), {}),
        (413, b"x\n" * 100_001, {}),
    ]:
        response = api.post(PATH, content=content, headers=headers)
        assert (response.status_code, len(response.json()["errors"])) == (status, 1)
    with socket.create_connection(("127.0.0.1", int(api.url.rpartition(":")[2])), 60) as connection:
        connection.sendall(
            b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n" % PATH.encode()
        )
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert provtrace.count(Kind.STEP) == provtrace.count(Kind.REJECTED) == 0


def test_named_origins_may_call_from_a_browser(provtrace, sqlite):
    provtrace.set(allowed_origins="https://Portal.example:443/")
    api, portal = provtrace.serve("api"), {"Origin": "https://portal.example"}
    assert api.post(PATH, content=line("a"), headers=portal).json()["stored"] == 1
    Tokens(sqlite).add("portal", ["read"])
    preflight = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type",
    }
    for origin, status in [(portal, 200), ({"Origin": "https://other.example"}, 400)]:
        assert api._http.options(f"{api.url}/graphql", headers=preflight | origin).status_code == status
    refusal = api.post("/graphql", headers=portal)
    assert (refusal.status_code, refusal.headers["Access-Control-Allow-Origin"]) == (401, portal["Origin"])
    assert "Access-Control-Allow-Credentials" not in refusal.headers
    provtrace.set(allowed_origins="*")
    assert "no origin" in provtrace("api", status=2).stderr


def test_jobs_report_across_a_restart(provtrace, laptop, sqlite):
    laptop.set(token=(secret := Tokens(sqlite).add("jobs", ["send"])), recorded_variables="PROVTRACE_*")
    laptop.set(send_seconds=60)
    api = provtrace.start("api").wait_for("serving")
    url = laptop.environment.pop("PROVTRACE_SERVER")
    nested = "echo 1 >a; provtrace emit s.inner -o inner"
    assert laptop("run", "--server", url, "-o", "a", "sh", "-c", nested, secret).stderr == ""
    laptop.set(server=url)
    assert (provtrace.count(Kind.STEP), waiting(laptop)) == (3, [])

    api.kill()
    assert "Cannot reach the server" in laptop("run", "-i", "a", "-o", "b", "cp", "a", "b").stderr
    assert "waits in" in laptop("emit", "s.late", "-o", "late", status=1).stderr
    assert "3 messages not sent" in laptop("flush", status=1).stderr
    watch = laptop.start("flush", "--watch")
    provtrace.start("api").wait_for("serving")
    eventually(lambda: not waiting(laptop))
    watch.kill()
    script = "import provtrace\nwith provtrace.step('py', inputs='b', outputs='c'): open('c', 'w').write('2')"
    assert laptop.run([sys.executable, "-c", script]).stderr == ""
    assert provtrace.names("upstream", laptop.folder / "c") == ["a", "b"]
    assert secret[-40:] not in provtrace("export").stdout
    assert not list(laptop.folder.glob("home/*.db"))


def test_what_a_server_will_not_take_stays_and_holds_up_nothing(provtrace, laptop, sqlite):
    reader, sender = (Tokens(sqlite).add(role, [role]) for role in ("read", "send"))
    api = provtrace.start("api").wait_for("serving")
    for token, complaint in [
        ("", "A token is needed"),
        (reader, "role `send`"),
        ("a\nb", "control character"),
    ]:
        laptop.set(token=token, send_seconds=60)
        warning = laptop("run", "true").stderr
        assert (complaint in warning, "provtrace flush" in warning, "***" in warning) == (True, True, False)
    laptop.set(token=sender, send_seconds=0.1)
    api.process.send_signal(signal.SIGSTOP)
    assert "The server has not confirmed" in laptop("run", "sh", "-c", "exit 7", status=7).stderr
    api.process.send_signal(signal.SIGCONT)

    spool = Spool.of(laptop.settings)
    huge = spool.put(message("s.huge", activity={"name": "x" * 2**24}))
    spool.put(message("s.bad", timestamp="noon"))
    spool.put(Envelope("lab", "s.good.provenance", b'{\r\n"input": "x",\n"output": "y"}'))
    flushed = flush_to_server(laptop.settings)
    assert (flushed.sent, len(flushed.rejected), waiting(laptop)) == (10, 1, [huge])
    assert "max_message_bytes" in flushed.staying[huge]
    assert (upstream(sqlite, "y"), provtrace.count(Kind.REJECTED)) == ({"x"}, 1)


def test_a_job_hears_of_a_rejection(provtrace, laptop):
    provtrace.set(max_message_bytes=100)
    provtrace.start("api").wait_for("serving")
    laptop.set(send_seconds=60)
    assert "the server rejected a message: the body is too large" in laptop("run", "true").stderr
    assert (provtrace.count(Kind.REJECTED), waiting(laptop)) == (2, [])


def test_a_message_for_a_server_goes_nowhere_else(provtrace):
    away = f"http://localhost:{free_port()}/prov"
    provtrace.set(server=away.replace("//", "//me:hunter2@") + "/")
    provtrace("emit", "s.p", "-o", "remote", status=1)
    provtrace("run", "--store", "own.db", "provtrace", "emit", "s.p", "-o", "own")
    service = provtrace.serve()  # it has the job's home and settings
    assert f"1 message for {away}" in str(service.wait_for("left in the spool").events("left in the spool"))
    done = provtrace("flush", "--server", service.url)
    assert (done.stdout, f"flush --server {away}" in done.stderr) == ("0 messages sent.\n", True)
    assert f"1 message for {away}" in provtrace("show", "own", "--store", "own.db").stderr
    files = [path for path in provtrace.settings.spool_folder.rglob("*") if path.is_file()]
    assert not any(b"hunter2" in path.read_bytes() for path in files)
    spool = Spool.of(Settings(spool=str(provtrace.settings.spool_folder), broker="amqp://localhost"))
    assert (len(spool.waiting()), spool.for_broker(spool.waiting()), provtrace.count(Kind.STEP)) == (1, [], 0)
    assert provtrace("flush", "--server", service.url, "--meant-for", away).stdout == "1 message sent.\n"


def test_a_record_reaches_the_server_once_its_address_is_mended(provtrace, laptop):
    provtrace.start("api").wait_for("serving")
    assert "expected http://" in laptop("run", "--server", "no-scheme.example", "true").stderr
    assert laptop("flush").stdout == "2 messages sent.\n"
