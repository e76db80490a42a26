"""What a message may look like, and why one is rejected."""

import json

import pytest

from provtrace.errors import Unstorable
from provtrace.ingest.messages import ingest
from provtrace.schema.envelope import Envelope
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from provtrace.settings import Settings
from tests.graphs import SETTINGS, ask, downstream, ids, message, record, upstream

BAD_BODIES = {
    "not valid JSON": b'{"input": "a", "output":',
    "input.0.id: an id is a number or non-empty text, not true": b'{"input": true}',
    "output.1.id": b'{"output": ["a", ""]}',
    "activity.parameters": b'{"activity": {"parameters": [1]}}',
    "activity.status": b'{"activity": {"status": "fine"}}',
    "the body: expected an object": b"[]",
    "'2026.02.30 12:00:00.000' is not a time": b'{"timestamp": "2026.02.30 12:00:00.000"}',
    "'01/02/2026' is not a time": b'{"timestamp": "01/02/2026"}',
    "20260301120000 is not a time": b'{"timestamp": 20260301120000}',
    "keys must be strings": b"{NaN: 1}",
    "out of range": b'{"x": 1e999}',
    "invalid character": b'{"output": "a\x00b"}',
    "surrogate": b'{"output": "\\ud800\\u0041"}',
    "not UTF-8": b'{"output": "caf\xe9"}',
    "nested more than 64": b'{"x":' + b"[" * 10_000 + b"]" * 10_000 + b"}",
    "levels deep": b'{"x":' + b"[" * 64 + b"]" * 64 + b"}",
    "max_message_bytes": b'{"x": "' + b"y" * 9 * 2**20 + b'"}',
    "not among the inputs": b'{"input": "a", "output": {"id": "b", "wasDerivedFrom": "c"}}',
}
ODD_IDS = [
    "\"q'",
    "two\nlines",
    "a.b.c",
    "uid(x)",
    "val(x)",
    "[1.0,2]",
    "🧪 ß",
    "a\x00b",
    " a ",
    "\\",
    "é" * 10_000,
]


@pytest.mark.parametrize("cause", BAD_BODIES)
def test_a_bad_message_is_kept_with_its_cause_and_spares_its_batch(sqlite, cause):
    bad = Envelope("lab", "s.p.provenance", BAD_BODIES[cause])
    (rejected,), _ = ingest(
        sqlite, [message(input="a", output="b"), bad, message(input="b", output="c")], SETTINGS
    )
    assert cause in rejected.reason
    assert rejected.body == bad.body
    assert sqlite.count(Span.of(Kind.REJECTED)) == 1
    assert downstream(sqlite, "a") == {"b", "c"}


def test_nesting_up_to_the_limit_is_stored(sqlite):
    record(sqlite, Envelope("lab", "s.p.provenance", b'{"y": [], "x":' + b"[" * 63 + b"]" * 63 + b"}"))


def test_a_message_that_the_store_refuses_spares_its_batch(sqlite):
    class Choosy:
        def update(self, uids, change):
            if Kind.ENTITY.uid("poison") in uids:
                raise Unstorable("too big")
            sqlite.update(uids, change)

    batch = [message(input="a", output=name) for name in ["b", "c", "poison", "d", "e"]]
    assert [(r.body, r.reason) for r in ingest(Choosy(), batch, SETTINGS).rejected] == [
        (batch[2].body, "too big")
    ]
    assert downstream(sqlite, "a") == {"b", "c", "d", "e"}


@pytest.mark.parametrize("key", ["provenance", "s.provenance", ".p.provenance", "s.p.log", ""])
def test_a_key_must_name_a_service_and_a_process(sqlite, key):
    (rejected,), _ = ingest(sqlite, [Envelope("lab", key, b"{}")], SETTINGS)
    assert "<service>.<process>.provenance" in rejected.reason


def test_odd_ids_come_back_exactly(store):
    record(
        store, *(message(input=[id], output="out", activity={"id": id}, agent={"id": id}) for id in ODD_IDS)
    )
    query = "query($id: String!) { entity(id: $id) { id } activity(id: $id) { id } agent(id: $id) { id } }"
    for id in ODD_IDS:
        assert list(ask(store, query, id=id).values()) == [{"id": id}] * 3
    assert upstream(store, "out") == set(ODD_IDS)
    assert list(ask(store, query, id="é" * 9_999).values()) == [None] * 3


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"input": "a"}, {"a"}),
        ({"input": ["a", "b", "a", "A"]}, {"a", "b", "A"}),
        ({"input": '["a","b"]'}, {"a", "b"}),
        ({"input": "[draft"}, {"[draft"}),
        ({"input": "a,b"}, {"a,b"}),
        ({"inputs": [7, 8.0, 1.5, "7", 2**70]}, {"7", "8", "1.5", str(2**70)}),
        ({"input": "a", "inputs": {"id": "b"}}, {"a", "b"}),
        ({"Input": [{"ID": "a"}]}, {"a"}),
        *(({"input": nothing}, set()) for nothing in (None, "", [], "[]")),
    ],
)
def test_ways_to_give_inputs(sqlite, body, expected):
    record(sqlite, message(**body, output="out"))
    assert upstream(sqlite, "out") == expected


@pytest.mark.parametrize(
    "spelling",
    [
        "2026.03.01 12:00:00.000",
        "2026-03-01T12:00:00Z",
        "2026-03-01t12:00:00z",
        "2026-03-01 13:00:00+01:00",
        "2026/3/1 12:00",
        "2026-03-01 12:00:00 UTC",
        "20260301T120000+0000",
        1772366400,
        "1772366400.0",
    ],
)
def test_ways_to_spell_a_time(sqlite, spelling):
    record(sqlite, message(timestamp=spelling, output="x"))
    assert (
        ask(sqlite, '{ entity(id: "x") { creationDate } }')["entity"]["creationDate"]
        == "2026-03-01T12:00:00Z"
    )


def test_only_a_time_without_a_zone_is_in_the_configured_one(sqlite):
    times = {"local": "2026.07.01 12:00:00.000", "zoned": "2026-07-01T12:00Z", "unknown": None}
    ingest(
        sqlite,
        [message(timestamp=t, output=id) for id, t in times.items()],
        Settings(timezone="Europe/Berlin"),
    )
    entities = ask(sqlite, "{ entities { nodes { id creationDate } } }")["entities"]["nodes"]
    assert {entity["id"]: entity["creationDate"] for entity in entities} == {
        "local": "2026-07-01T10:00:00Z",
        "zoned": "2026-07-01T12:00:00Z",
        "unknown": None,
    }


def test_the_process_is_all_between_the_service_and_the_suffix(sqlite):
    record(sqlite, message("s.run.1.provenance"), message("s.p", activity={"id": "x y", "service": "a.b"}))
    found = ask(sqlite, "{ activities { nodes { service id } } }")["activities"]["nodes"]
    assert {(a["service"], a["id"]) for a in found} == {("s", "run.1.provenance"), ("a.b", "x y")}


def test_names_that_do_not_fit_a_routing_key_travel_in_the_body(sqlite):
    envelope = Envelope.of("lab", "a.b", "🧪" * 300, {"activity": {"name": "kept"}})
    assert len(envelope.routing_key.encode()) <= 255
    record(sqlite, envelope)
    found = ask(sqlite, "{ activities { nodes { service id name } } }")["activities"]["nodes"]
    assert found == [{"service": "a.b", "id": "🧪" * 300, "name": "kept"}]


WHOLE = {
    "timestamp": "2026-03-01T12:00:00Z",
    "input": ["cfg-6", {"id": "run1.in", "role": "parameters", "wasAttributedTo": "alice"}],
    "output": {
        "id": "cfg-7",
        "uri": "file:///cfg-7",
        "checksum": "sha256:9f",
        "size": 2**40,
        "trajectory": 700,
    },
    "activity": {
        "status": "succeeded",
        "parameters": {"beta": 3.4},
        "results": {"acceptance": 0.93},
        "attributes": {"host": "n042"},
        "parent": {"service": "campaign", "id": "job-17"},
        "alias": "fast",
    },
    "agent": {"name": "openQCD 2.4", "actedOnBehalfOf": {"id": "bob", "type": "Person"}},
    "queue": "long",
}


def test_every_part_of_a_message_can_be_asked_for(sqlite):
    record(sqlite, Envelope("lab", "qcd.run1.provenance", b"\xef\xbb\xbf" + json.dumps(WHOLE).encode()))
    entity = ask(
        sqlite,
        """{ entity(id: "cfg-7") { uri checksum size attributes
          generations { message inputs { role entity { id wasAttributedTo { id } } } }
          wasGeneratedBy { status parameters results attributes agents { id }
            calledBy { alias caller { service id calls { callee { id } } } }
            wasAssociatedWith { id name actedOnBehalfOf { id type delegates { id } } } } } }""",
    )["entity"]
    activity, (step,) = entity.pop("wasGeneratedBy"), entity.pop("generations")
    assert entity == {
        "uri": "file:///cfg-7",
        "checksum": "sha256:9f",
        "size": 2**40,
        "attributes": {"trajectory": 700},
    }
    assert step["message"] == WHOLE
    assert step["inputs"] == [
        {"role": None, "entity": {"id": "cfg-6", "wasAttributedTo": []}},
        {"role": "parameters", "entity": {"id": "run1.in", "wasAttributedTo": [{"id": "alice"}]}},
    ]
    assert ids(activity.pop("agents")) == ["bob", "qcd"]
    assert activity == {
        "status": "succeeded",
        "parameters": {"beta": 3.4},
        "results": {"acceptance": 0.93},
        "attributes": {"host": "n042", "queue": "long"},
        "calledBy": [
            {
                "alias": "fast",
                "caller": {"service": "campaign", "id": "job-17", "calls": [{"callee": {"id": "run1"}}]},
            }
        ],
        "wasAssociatedWith": {
            "id": "qcd",
            "name": "openQCD 2.4",
            "actedOnBehalfOf": {"id": "bob", "type": "Person", "delegates": [{"id": "qcd"}]},
        },
    }
