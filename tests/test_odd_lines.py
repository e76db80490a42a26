"""In every format with a record a line, an odd line costs that line and no other."""

import json
import logging.handlers
import socket
from contextlib import closing

import pytest

from provtrace.ingest.messages import prepare
from provtrace.schema.identity import Kind
from tests.graphs import SETTINGS
from tests.servers import eventually
from tests.test_import import messages


def logged(body):
    return f"<13>Mar  1 12:00:00 h fit.py: provenance {body}"


def journalled(text, **fields):
    return json.dumps({"__REALTIME_TIMESTAMP": "1772366400000000", "MESSAGE": text, "_COMM": "a.b", **fields})


def steps_and_reasons(lines):
    prepared = prepare(messages("\n".join(lines)), SETTINGS)
    return len(Kind.STEP.among(prepared.rows)), [rejected.reason for rejected in prepared.rejected]


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize(
    ("odd", "stored", "complaint"),
    [
        (logged('{"activity": null}'), 1, None),
        (logged('{"activity": [1]}'), 0, "activity: expected an object"),
        (logged('{"a": ' + "[" * 5000), 0, "f:"),
        ("\0\0\0" + logged("{}"), 1, None),
        ("[    0.000000] Linux version 6", 0, None),
        ("Mar  1 12:00:00 h cron: sacct|JobID|State", 0, None),
        ("<12>fit: provenance {}\0", 1, None),
        ("<12>fit.1.provenance {}", 1, None),
        ("<14>Mar  1 2026 10:00:00.5 h fit[2]: provenance {}", 1, None),
        ("<14>1 2026-03-01T10:00:00Z h fit 4 - provenance {}", 1, None),
        ("<14>yesterday h fit: provenance {}", 0, "not a line of a system log"),
        (journalled('provenance {"activity": null}'), 1, None),
        (journalled("provenance {}", __REALTIME_TIMESTAMP="9" * 400), 0, "not a line of a system log"),
        (journalled(None), 0, "journalctl --all"),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_in_a_log(odd, stored, complaint, place):
    lines = [logged('{"output": "before"}'), logged('{"output": "after"}')]
    lines.insert(place, odd)
    steps, reasons = steps_and_reasons(lines)
    assert (steps, [complaint in reason for reason in reasons]) == (2 + stored, [True] if complaint else [])


def test_a_job_named_like_a_column_is_no_header():
    assert steps_and_reasons(["JobID|JobName|State", "1|jobid|FAILED", "2|fit|COMPLETED"]) == (2, [])


def test_on_a_connection(provtrace):
    service = provtrace.start("collect", "--syslog-port", "0").wait_for("listening for syslog")
    (event,) = service.events("listening for syslog")
    address = event["host"], event["port"]
    odd = [logged('{"activity": null}'), logged('{"activity": 1}'), "404 pages were not found", "7", ""]
    with socket.create_connection(address) as sender:
        sender.sendall("\n".join([*odd, logged('{"output": "by line"}'), ""]).encode())
        frames = [logged('{"activity": true}'), "junk", logged('{"output":\n"by length"}')]
        sender.sendall("".join(f"{len(frame)} {frame}" for frame in frames).encode())
    for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM):
        with closing(logging.handlers.SysLogHandler(address, socktype=kind)) as handler:
            for n in range(2):
                text = f'fit.py: provenance {{"activity": null, "output": "{kind}-{n}"}}'
                handler.emit(logging.makeLogRecord({"msg": text}))
    eventually(lambda: (provtrace.count(Kind.STEP), provtrace.count(Kind.REJECTED)) == (7, 2))
    service.stop()
