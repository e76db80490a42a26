import pytest
from hypothesis import given
from hypothesis import strategies as st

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


@pytest.mark.parametrize("option", ["--parameter=beta<x", "--parameter==3", "--since=soon", "--status=fine"])
def test_a_wrong_criterion_is_a_wrong_call(provtrace, option):
    assert provtrace("find", option, status=2).stderr.startswith("Error: ")
