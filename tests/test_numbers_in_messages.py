"""NaN as Python writes it, and times as JavaScript and Go do."""

import json
import math

import anyio
import pytest

import provtrace
from provtrace.api.messages import _lines
from provtrace.library.intake import Intake
from provtrace.readers import envelopes
from provtrace.schema.times import iso_of, parse_time
from provtrace.schema.values import plain
from tests.graphs import SETTINGS, ask, message, record
from tests.test_import import messages

RESULTS = {"loss": math.nan, "range": [-math.inf, math.inf], "note": 'a "NaN" or Infinity'}
BODY = {"output": "dir/token=NaN", "activity": {"results": RESULTS}}
ENVELOPE = {"exchange": "lab", "routingKey": "s.p.provenance", "body": BODY}


def post(store):
    body = json.dumps([ENVELOPE], indent=1).encode()
    anyio.run(Intake(store, SETTINGS).take, _lines(body), envelopes.read, SETTINGS)


def emit(_):
    with provtrace.connect() as lab:
        lab.emit("s.p", BODY)
        lab.count()


WAYS = {
    "broker": lambda store: record(store, message(**BODY)),
    "file": lambda store: record(store, *messages(json.dumps(ENVELOPE))),
    "syslog": lambda store: record(store, *messages(f"<14>s: provenance {json.dumps(BODY)}")),
    "http": post,
    "emit": emit,
}


@pytest.mark.parametrize("way", WAYS)
def test_nan_is_stored_as_in_a_parameter_file(sqlite, way):
    WAYS[way](sqlite)
    (activity,) = ask(sqlite, "{ activities { nodes { results generated { id } } } }")["activities"]["nodes"]
    assert activity == {"results": plain(RESULTS), "generated": [{"id": BODY["output"]}]}


@pytest.mark.parametrize(
    "count",
    [1772366400.123, 1772366400123, "1772366400123", 1772366400123.0, 1772366400123000, 1772366400123000999],
)
def test_a_count_since_1970_is_told_by_its_size(count):
    assert iso_of(parse_time(count)) == "2026-03-01T12:00:00.123000Z"
