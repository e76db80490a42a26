import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import provtrace as library
from provtrace.errors import UsageError
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span, duration_term, number_term
from tests.graphs import SETTINGS, ask, executor, ids, message, record, workload

numbers = st.floats(-1e300, 1e300) | st.integers(-(2**53), 2**53)
times = st.integers(-(10**16), 10**16) | st.integers(0, 10**8)


@given(numbers, numbers)
def test_number_terms_sort_as_their_numbers(a, b):
    first, second = (number_term(Kind.STEP, "x", number) for number in (a, b))
    assert (first < second, first == second) == (a < b, a == b)


@given(
    st.lists(times, min_size=2, max_size=2).map(sorted), st.lists(times, min_size=2, max_size=2).map(sorted)
)
def test_the_time_index_misses_no_overlap(interval, window):
    term, spans = duration_term(*interval), Span.overlapping(Kind.ACTIVITY, *window)
    is_indexed = any(span.low == term and span.since <= interval[0] <= span.until for span in spans)
    assert is_indexed or interval[1] < window[0] or interval[0] > window[1]


def job(name, /, output=None, agent=None, **activity):
    return message(f"s.{name}", output=output, agent=agent, activity=activity)


JOBS = [
    job("a", "out-a", parameters={"beta": 3.4, "seed": 2**63}, type="qcd:Run", startDate=100, endDate=10**6),
    job(
        "b",
        {"id": "out-b", "n": -5},
        parameters={"beta": "3.46", "seed": 2**63 + 1},
        status="failed",
        endDate=50,
    ),
    job(
        "c", agent={"actedOnBehalfOf": "bob"}, parameters={"beta": -1, "solver": {"name": "cg"}}, type="qcdx"
    ),
    job(
        "d",
        attributes={"code": {"version": "2.10"}, "modules": ["gcc", "mpi"]},
        status="running",
        startDate=10,
    ),
    job(
        "e",
        attributes={"code": {"version": "2.1", "commit": "0123abc456"}},
        results={"ok": True},
        name="é" * 300,
    ),
    job(
        "f",
        parameters={"mass": {"#1": 1, "#2": 2}, "ion": {"#1": {}, "#2": {"q": 3}}}
        | {"glob": "*.dat", "blank": "", "up": "..", "loss": math.nan, "on": "True"},
    ),
]
FOUND = {
    'parameter: "beta"': "a b c out-a out-b",
    'parameter: "beta=3.40"': "a out-a",
    'parameter: "beta=3.46"': "b out-b",
    'parameter: "beta=-2..3.4"': "a c out-a",
    'parameter: "beta<3.4"': "c",
    'parameter: ["beta>=3.4", "seed=9223372036854775809"]': "b out-b",
    'parameter: "solver.name=c*"': "c",
    'parameter: "bet"': "",
    'attribute: "modules=mpi"': "d",
    'attribute: "n=..0"': "out-b",
    'result: "ok=true"': "e",
    'code: "2.1"': "e",
    'code: "0123abc"': "e",
    'type: "qcd:"': "a",
    f'name: "{"é" * 300}"': "e",
    f'name: "{"é" * 299}x*"': "",
    'id: "out-*"': "out-a out-b",
    'status: "FAILED"': "b out-b",
    'agent: "bob"': "c",
    'agent: "bo*"': "c",
    'agent: "bo*", parameter: "beta"': "c",
    'agent: "x*"': "",
    'status: "fail*"': "b out-b",
    'result: "ok=True"': "e",
    'parameter: "beta=3.4*"': "a b out-a out-b",
    'parameter: "mass=2"': "f",
    'parameter: "ion.q=1..5"': "f",
    'parameter: ["glob=*.dat", "blank=", "up=..", "loss=NaN", "on=true"]': "f",
    'agent: "s", scenario: "lab", status: "running"': "d",
    'since: "1970-01-05", until: "1970-01-06"': "a d",
    'until: "1970-01-01T00:01"': "b d out-b",
}


def test_finding(store):
    record(store, *JOBS)
    for where, expected in FOUND.items():
        found = ask(
            store,
            f"{{ find(where: {{{where}}}) {{ activities {{ nodes {{ id }} }} entities {{ nodes {{ id }} }} }} }}",
        )
        assert " ".join(ids(found["find"]["activities"]) + ids(found["find"]["entities"])) == expected, where


def test_a_broad_criterion_is_not_read_when_another_is_narrow(sqlite):
    record(sqlite, *workload(3000), *JOBS)
    frugal = executor(sqlite, type(SETTINGS)(max_query_visits=50))
    answer = frugal(
        '{ find(where: {scenario: "lab", parameter: "beta=3.4"}) { activities { nodes { id } } } }'
    )
    assert ids(answer["data"]["find"]["activities"]) == ["a"]


@pytest.mark.parametrize(
    "option", ["--parameter=beta<x", "--parameter==3", "--since=soon", "--status=fine", "--host=a --host=b"]
)
def test_a_wrong_criterion_is_a_wrong_call(provtrace, option):
    assert provtrace("find", *option.split(), status=2).stderr.splitlines()[-1].startswith("Error: ")


MEANINGLESS = {
    "`agent` is empty": {"agent": ""},
    "`host` is empty": {"host": ""},
    "`since` is empty": {"since": ""},
    "`code` is empty": {"code": " "},
    "the value is empty": {"parameter": "beta="},
    "later than `until`": {"since": "2026-03-02", "until": "2026-03-01"},
    "ends before it begins": {"result": "beta=4..3"},
    "numbers at its ends": {"parameter": "beta=3..x"},
    "compare with": {"parameter": "beta=>3"},
    "'.ob': the only wildcard": {"agent": "*ob"},
    "'..py': the only wildcard": {"code": "*.py"},
    "'solver..': the only wildcard": {"parameter": "solver.*"},
    "'host=n0.': the only wildcard": {"host": "n0?"},
    "A status is one of": {"status": "*"},
}


def test_a_selection_that_cannot_mean_anything_is_refused(sqlite):
    record(sqlite, *JOBS)
    with library.connect() as lab:
        for complaint, where in MEANINGLESS.items():
            for question in (lab.find, lab.count, lab.table, lab.downstream):
                with pytest.raises(UsageError, match=complaint):
                    question(**where)
        for kind, key in {"agent": "service", "entity": "host"}.items():
            with pytest.raises(UsageError, match=key):
                lab.find(kind=kind, **{key: "s"})
    answer = executor(sqlite)('{ find(where: {name: "*x"}) { activities { nodes { id } } } }')
    assert "the only wildcard" in answer["errors"][0]["message"]


def test_a_recall_by_a_prefix_of_agents_covers_later_ones(sqlite):
    record(sqlite, job("a", "x", "alice"), job("b", "y", "bob"))
    with library.connect() as lab:
        lab.invalidate(agent="ali*", reason="wrong units")
        record(sqlite, job("c", "z", "alina"))
        assert {row["id"] for row in lab.table().rows if row["recalled"]} == {"a", "c"}
