"""Our parsers answer damaged input with a reason, and oversized input without running away."""

import io
import os
import re
import resource
import socket
import zlib
from contextlib import suppress

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provtrace.errors import ProvtraceError
from provtrace.graph.conditions import Condition
from provtrace.ingest.messages import prepare
from provtrace.readers.recognise import read
from provtrace.recording.slots import Slot
from provtrace.schema.identity import Kind
from provtrace.schema.masking import mask
from tests.graphs import SETTINGS, message
from tests.program import ROOT
from tests.servers import eventually
from tests.test_import import trace
from tests.test_message import WHOLE
from tests.test_passive import SACCT, SENT
from tests.test_prov import DOCUMENT

SAMPLES = [
    message(**WHOLE).to_json().decode(),
    trace(),
    SACCT,
    DOCUMENT,
    (ROOT / "provtrace/demo/template.yaml").read_text(),
    f'<13>1 2026-03-01T12:00:00Z n042 ann - - [q a="b"] {SENT}',
    '{"__REALTIME_TIMESTAMP": "1772366400000000", "_PID": "7", "MESSAGE": "provenance {\\"input\\": 1}"}',
    '{"eventTime": "2026-03-01", "run": {"runId": "r", "facets": {"parent": {}}}, "job": {"namespace": "n", '
    '"name": "j"}, "inputs": [{"namespace": "file", "name": "/a", "facets": {"f": {"k": 1}}}]}',
    '{"provtraceDump":1}\n[{"is":"entity","uid":"en-1","id":"a","values":{"name":[1,"n"],"created":[1,2]}}]\n{"lines":1}',
]
SPLINTERS = [
    "",
    "null",
    "0",
    "-1",
    "1e99",
    "true",
    '""',
    "[]",
    "{}",
    "[[",
    '"',
    "\\",
    "|",
    "\n",
    "\x00",
    "é",
    "-",
    ":",
]


@st.composite
def damaged(draw):
    """A sample with a few of its tokens replaced."""
    tokens = re.findall(r'"[^"\n]*"|[\w.:-]+|.|\n', draw(st.sampled_from(SAMPLES)))
    for _ in range(draw(st.integers(1, 3))):
        tokens[draw(st.integers(0, len(tokens) - 1))] = draw(st.sampled_from(SPLINTERS + tokens[:9]))
    return "".join(tokens).encode()


@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 1500)))
@given(damaged())
def test_a_damaged_file_is_read_or_refused_with_a_reason(content):
    try:
        items = list(read(io.BytesIO(content), "f", SETTINGS))
    except ProvtraceError as error:
        assert re.search(r"\bf\b", str(error))  # noqa: PT017 - it names the file
    else:
        assert all(rejected.reason for rejected in prepare(items, SETTINGS).rejected)


@given(st.text("ab=<>.*+:,[]\\ -e1'\"@\n", max_size=12))
def test_any_typed_text_is_understood_or_refused(text):
    with suppress(ProvtraceError):
        assert all(
            span.low.startswith(Kind.STEP) for span in Condition.parse("parameters", text).spans(Kind.STEP)
        )
    with suppress(ProvtraceError):
        assert all(Slot.parse(text).patterns)
    assert "hunter2" not in mask(f"{text} --password hunter2")


def capped(pid=0):
    """Processor time and memory, so that a busy machine cannot fail the test. Pid 0 is this process."""
    resource.prlimit(pid, resource.RLIMIT_CPU, (30, 30))
    resource.prlimit(pid, resource.RLIMIT_DATA, (2**30, 2**30))


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("provtrace import - </dev/zero", "may have 256 MiB"),
        ("(echo document; head -c 70M /dev/zero | tr '\\0' x) | provtrace import -", "may have 64 MiB"),
        ("(echo steps:; head -c 2M /dev/zero | tr '\\0' x) | provtrace import -", "may have 1 MiB"),
        ("(echo steps:; head -c 500K /dev/zero | tr '\\0' '[') | provtrace import -", "not valid YAML"),
        ("head -c 5M /dev/zero | tr '\\0' '[' | provtrace import -", "not recognised"),
        ("head -c 5M /dev/zero | tr '\\0' '#' | provtrace import -", "not recognised"),
        ("provtrace emit s.p - </dev/zero", "max_message_bytes"),
        ("head -c 1M /dev/zero | tr '\\0' '[' | provtrace emit s.p -", "64 levels"),
        ("yes '{ a' | head -c 5M | provtrace query -", "max_query_"),
        (
            "truncate -s 10G p.json; provtrace run --skip-large-checksums --parameters p.json true",
            "at most 1,048,576 bytes",
        ),
        ("provtrace run sh -c 'truncate -s 10G $PROVTRACE_REPORT'", "16,777,216 bytes"),
        ("mkdir log; truncate -s 30M log/r.log; provtrace harvest .", "no line starts a run"),
    ],
    ids=range(12),
)
def test_input_past_a_limit_is_refused_within_bounds(provtrace, command, complaint):
    done = provtrace.shell(f"{command} || test $? -le 2", preexec_fn=capped)
    assert complaint in done.stdout + done.stderr


def capped_service(provtrace, *arguments):
    service = provtrace.serve("serve", *arguments)
    capped(service.process.pid)
    return service


def test_requests_past_a_limit_are_refused_within_bounds(provtrace):
    service, as_json = capped_service(provtrace), {"Content-Type": "application/json"}
    packer = zlib.compressobj(1, wbits=31)
    bomb = b"".join(packer.compress(bytes(2**20)) for _ in range(1200)) + packer.flush()
    zipped = as_json | {"Content-Encoding": "gzip"}
    assert service.post("/api/v1/lineage", content=bomb, headers=zipped).status_code == 413
    assert service.post("/api/v1/lineage", content=b"[" * 2**22, headers=as_json).status_code == 400
    for path in ("/graphql", "/api/v1/lineage", "/sign-in"):
        with suppress(httpx.TransportError):  # it may hang up before the client has read the refusal
            unannounced = (bytes(2**20) for _ in range(1200))
            assert service.post(path, content=unannounced, headers=as_json).status_code == 413
    fragments = "".join(f"fragment f{n} on Entity {{ ...f{n + 1} ...f{n + 1} }}" for n in range(60))
    for query, limit in {
        "{" + "a{" * 2000 + "}" * 2001: "max_query_",
        "{" + "".join(f"a{n}: __typename " for n in range(1000)) + "}": "max_query_aliases",
        f'{{ entity(id: "x") {{ ...f0 }} }} {fragments} fragment f60 on Entity {{ a: id }}': "max_query_",
        "{ entities(first: 2000000000) { nodes { id } } }": "max_query_nodes",
    }.items():
        assert limit in service.post("/graphql", json={"query": query}).text
    service.stop()


def test_a_syslog_line_past_the_limit_is_rejected_and_the_next_is_read(provtrace):
    service = capped_service(provtrace, "--syslog-port", "0")
    (address,) = service.events("listening for syslog")
    with socket.create_connection((address["host"], address["port"])) as sender:
        for n, ending in enumerate(["", "\n"]):
            for id in (f"{n}" * 50 * 2**20, n):
                line = f'<13>Mar  1 12:00:00 fit: provenance {{"output": "{id}"}}'
                sender.sendall(f"{line}{ending}".encode() if ending else f"{len(line)} {line}".encode())
    eventually(lambda: (provtrace.count(Kind.STEP), provtrace.count(Kind.REJECTED)) == (2, 2))
    assert all("may have 65,536 bytes" in rejected["reason"] for rejected in provtrace.json("rejected"))
    service.stop()


@pytest.mark.parametrize("piece", ["a", "a=", "://a:", "mysql ", "token=", "-u ", "x: '"])
def test_masking_a_long_argument_stays_within_bounds(provtrace, piece):
    provtrace("run", "true", *[piece * (100_000 // len(piece))] * 3, preexec_fn=capped)
    assert [activity["status"] for activity in provtrace.activities()] == ["succeeded"]
