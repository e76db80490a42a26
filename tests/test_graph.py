"""Each rule of the graph, with its near miss."""

import pytest

from provtrace.schema.envelope import Envelope
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from tests.graphs import SETTINGS, ask, contents, downstream, executor, ids, message, record, upstream


def at(hour):
    return f"2026-03-01T{hour:02}:00:00Z"


def on_behalf_of(person):
    return {"actedOnBehalfOf": person}


def activity(store, fields):
    return ask(store, '{ activity(id: "process") { ' + fields + " } }")["activity"]


def test_uids_never_change(store):
    record(store, message(output="x"))
    assert ask(store, '{ entity(id: "x") { uid wasGeneratedBy { uid } } }')["entity"] == {
        "uid": "en-43b690e215391cb7ff226b763e796946",
        "wasGeneratedBy": {"uid": "ac-c85bc737cb3444f9975228c501ce1121"},
    }


def test_an_activity_id_that_matches_several_is_an_error_that_lists_them(store):
    record(store, message("a.job"), message("b.job"), message("b.job", "other"), message("a.unique"))
    (error,) = executor(store, SETTINGS)('{ activity(id: "job", service: "b") { id } }')["errors"]
    assert "'lab'" in error["message"]
    assert "'other'" in error["message"]
    assert "service 'a'" not in error["message"]
    assert ask(
        store,
        """{ a: activity(id: "job", service: "a") { scenario } b: activity(id: "job", scenario: "other") { service }
             c: activity(id: "unique") { service } d: activity(id: "job", scenario: "other", service: "a") { id } }""",
    ) == {"a": {"scenario": "lab"}, "b": {"service": "b"}, "c": {"service": "a"}, "d": None}


def test_entities_and_agents_cross_scenarios_and_activities_do_not(sqlite):
    record(sqlite, message(input="a", output="b"), message(scenario="other", input="b", output="c"))
    assert upstream(sqlite, "c") == {"a", "b"}
    assert [sqlite.count(Span.of(kind)) for kind in (Kind.ACTIVITY, Kind.AGENT)] == [2, 1]


def test_a_step_is_its_exchange_key_and_canonical_body(sqlite):
    same = [b'{"input":"a","output":"b"}', b'{ "output": "\\u0062",\r\n "input": "a" }']
    record(sqlite, *(Envelope("lab", "s.p.provenance", body) for body in same))
    assert sqlite.count(Span.of(Kind.STEP)) == 1
    record(sqlite, Envelope("lab", "s.q.provenance", same[0]), Envelope("other", "s.p.provenance", same[0]))
    assert sqlite.count(Span.of(Kind.STEP)) == 3


def test_a_step_keeps_its_own_people_and_parameters(sqlite):
    record(
        sqlite,
        message(
            timestamp=at(1), output="x", agent=on_behalf_of("alice"), activity={"parameters": {"beta": 3.4}}
        ),
        message(
            timestamp=at(2), output="y", agent=on_behalf_of("bob"), activity={"parameters": {"beta": 3.6}}
        ),
    )
    assert upstream(sqlite, "x", "agents") == {"service", "alice"}
    x = ask(sqlite, '{ entity(id: "x") { generations { parameters } wasGeneratedBy { parameters } } }')[
        "entity"
    ]
    assert x == {
        "generations": [{"parameters": {"beta": 3.4}}],
        "wasGeneratedBy": {"parameters": {"beta": 3.6}},
    }


def test_a_silent_step_has_its_activitys_people_but_not_its_services(sqlite):
    record(
        sqlite,
        message("s.mine", timestamp=at(1), agent={"id": "solver", **on_behalf_of("alice")}),
        message("s.mine", timestamp=at(2), output="x"),
        message("s.theirs", timestamp=at(3), agent={"id": "solver", **on_behalf_of("bob")}),
        message("solver.nobodys", output="y"),
    )
    assert upstream(sqlite, "x", "agents") == {"solver", "alice"}
    assert upstream(sqlite, "y", "agents") == {"solver"}


@pytest.mark.parametrize(
    ("bodies", "start", "end"),
    [
        ([{"timestamp": at(5)}], 5, 5),
        ([{"timestamp": at(5)}, {"timestamp": at(3)}, {"timestamp": at(4)}], 3, 5),
        ([{"timestamp": at(9), "startDate": at(1), "endDate": at(2)}], 1, 2),
        ([{"timestamp": at(9), "startDate": at(1)}], 1, 9),
        ([{"timestamp": at(9), "endDate": at(2)}], 2, 2),
        ([{"startDate": at(1)}], 1, None),
        ([{"activity": {"endDate": at(2)}}], None, 2),
        ([{"timestamp": at(5), "activity": {"status": "running"}}], 5, None),
        ([{"timestamp": at(7), "activity": {"status": "running"}}, {"timestamp": at(6)}], 6, 6),
        ([{}], None, None),
    ],
)
def test_start_is_earliest_and_end_is_latest(sqlite, bodies, start, end):
    record(sqlite, *(message(**body) for body in bodies))
    assert activity(sqlite, "startDate endDate") == {
        "startDate": start and at(start),
        "endDate": end and at(end),
    }


def test_a_timestamp_dates_outputs_and_not_inputs(sqlite):
    record(sqlite, message(timestamp=at(5), input="a", output="b"))
    dates = ask(sqlite, '{ a: entity(id: "a") { creationDate } b: entity(id: "b") { creationDate } }')
    assert dates == {"a": {"creationDate": None}, "b": {"creationDate": at(5)}}


@pytest.mark.parametrize(
    ("earlier", "later"), [("failed", "succeeded"), ("succeeded", "Running"), ("running", None)]
)
def test_the_worse_status_wins_though_it_is_earlier(sqlite, earlier, later):
    record(sqlite, message(timestamp=at(1), activity={"status": earlier}))
    record(sqlite, message(timestamp=at(2), activity={"status": later}))
    assert activity(sqlite, "status") == {"status": earlier}


def test_each_value_is_the_latest_stated(sqlite):
    for hour, stated in [
        (2, {"name": "a", "parameters": {"beta": 2}}),
        (1, {"name": "z", "type": "only", "parameters": {"beta": 1, "kappa": 1}}),
        (None, {"name": "zz", "parameters": {"kappa": 9}}),
        (3, {"name": None}),
        (2, {"name": "b"}),
    ]:
        record(sqlite, message(timestamp=hour and at(hour), activity=stated))
    assert activity(sqlite, "name type parameters") == {
        "name": "b",
        "type": "only",
        "parameters": {"beta": 2, "kappa": 1},
    }


def test_a_long_lived_process_does_not_join_unrelated_items(store):
    record(
        store, message(input="a1", output="b1"), message(input="a2", output="b2"), message(input="settings")
    )
    assert (upstream(store, "b1"), downstream(store, "a2"), downstream(store, "settings")) == (
        {"a1"},
        {"b2"},
        set(),
    )
    assert ids(activity(store, "used { id }")["used"]) == ["a1", "a2", "settings"]


def test_a_step_without_inputs_derives_from_its_activitys_input_only_steps(store):
    record(
        store,
        message(output="made"),
        message(input="read-1"),
        message(input="read-2", output=[]),
        message(input="item", output="converted"),
        message("service.another", input="elsewhere"),
    )
    assert upstream(store, "made") == upstream(store, "made", depth=1) == {"read-1", "read-2"}
    assert downstream(store, "read-1") == {"made"}
    assert ids(
        ask(store, '{ entity(id: "made") { wasDerivedFrom { id } } }')["entity"]["wasDerivedFrom"]
    ) == [
        "read-1",
        "read-2",
    ]


@pytest.mark.parametrize("depth", [None, 1])
def test_an_output_may_name_its_own_sources(store, depth):
    outputs = [{"id": "m1", "wasDerivedFrom": "c1"}, {"id": "m2", "wasDerivedFrom": ["c2"]}, "log"]
    record(store, message(input=["c1", "c2"], output=outputs))
    assert upstream(store, "m1", depth=depth) == {"c1"}
    assert upstream(store, "m1", "activities", depth) == {"process"}
    assert upstream(store, "log", depth=depth) == {"c1", "c2"}
    assert downstream(store, "c2", depth=depth) == {"m2", "log"}
    assert downstream(store, "process", depth=depth) == {"m1", "m2", "log"}


@pytest.mark.parametrize("apart", [False, True])
def test_storage_stays_linear(sqlite, apart):
    inputs, outputs = [f"in-{n}" for n in range(1000)], [f"out-{n}" for n in range(1000)]
    together = [message(input=inputs, output=outputs)]
    record(sqlite, *([message(input=inputs), message(output=outputs)] if apart else together))
    assert len(contents(sqlite)[1]) < 4010
    assert upstream(sqlite, "out-7") == set(inputs)


def test_an_entity_generated_twice_keeps_both_histories(store):
    record(store, message("s.second", timestamp=at(2), input="new", output={"id": "x", "checksum": "2"}))
    record(store, message("s.first", timestamp=at(1), input="old", output={"id": "x", "checksum": "1"}))
    x = ask(
        store,
        '{ entity(id: "x") { checksum wasGeneratedBy { id } generations { message activity { id } } } }',
    )
    assert (x["entity"]["wasGeneratedBy"], x["entity"]["checksum"]) == ({"id": "second"}, "2")
    history = [(g["activity"]["id"], g["message"]["output"]["checksum"]) for g in x["entity"]["generations"]]
    assert history == [("first", "1"), ("second", "2")]
    assert (upstream(store, "x"), downstream(store, "old")) == ({"new"}, {"x"})


def test_depth_counts_derivations(store):
    record(store, *(message(f"s.p{n}", input=n, output=n + 1) for n in range(5)))
    assert [upstream(store, "4", depth=depth) for depth in range(3)] == [set(), {"3"}, {"3", "2"}]
    assert upstream(store, "4", "activities", 2) == {"p3", "p2"}
    assert (downstream(store, "1", depth=2), downstream(store, "1", "activities", 2)) == (
        {"2", "3"},
        {"p1", "p2"},
    )
    assert upstream(store, "4", depth=10**9) == upstream(store, "4")


def test_a_walk_from_an_activity_leaves_it_out(store):
    record(store, *(message(f"s{n}.p{n}", input=n, output=n + 1) for n in range(3)))
    assert [upstream(store, "p1", part) for part in ("entities", "activities", "agents")] == [
        {"0", "1"},
        {"p0"},
        {"s0"},
    ]
    assert (downstream(store, "p1"), downstream(store, "p1", "activities")) == ({"2", "3"}, {"p2"})
