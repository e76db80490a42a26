"""diff calls nothing alike that differs."""

import pytest

from tests.graphs import library, message, record
from tests.test_openlineage import table, take, told

WRAPPED = {"host": "n1", "directory": "/w", "code": {"path": "/w/fit"}}


def differences(store, a="a", b="b", step=-1):
    found = library(store).diff(a, b).steps[step].differences
    return {each.title: (each.counts_a or each.a, each.counts_b or each.b) for each in found}


def attributes(**values):
    return {"activity": {"attributes": values}}


@pytest.mark.parametrize(
    ("title", "stated"),
    [
        ("modules", lambda v: attributes(modules=["gcc", v])),
        ("environment.THREADS", lambda v: attributes(environment={"THREADS": v})),
        ("job.nodes", lambda v: attributes(job={"id": v, "nodes": v})),
        ("code.commit", lambda v: attributes(code={"commit": f"a-long-tag-name-{v}"})),
        ("flag", lambda v: {"activity": {"parameters": {"flag": True if v == "x" else 1}}}),
        ("status", lambda v: {"activity": {"status": "failed" if v == "x" else "succeeded"}}),
        ("result chi2", lambda v: {"activity": {"results": {"chi2": v}}}),
        ("agent", lambda v: {"agent": {"actedOnBehalfOf": v}}),
        ("input rows", lambda v: {"input": {"id": "raw", "rows": v}}),
        ("input", lambda v: {"input": {"id": "raw", "checksum": f"md5:{v}"}}),
    ],
)
@pytest.mark.parametrize("processes", ["ab", "aa"])
def test_whatever_a_step_states_is_compared(sqlite, title, stated, processes):
    for process, output, value in zip(processes, "ab", "xy", strict=True):
        record(sqlite, message(f"fit.{process}", **{"input": "raw", "output": output} | stated(value)))
    assert differences(sqlite).keys() == {title}


def test_times_and_ids_are_listed_apart(provtrace, sqlite):
    for n, name in enumerate("ab"):
        stated = attributes(job={"id": n}, queued=f"2026-03-0{n + 1}T00:00:00Z")
        record(sqlite, message(f"fit.{name}", timestamp=n + 1, input="raw", output=name, **stated))
    lab = library(sqlite)
    (step,) = lab.diff("a", "b").steps
    assert step.verdict == "differing only in times and ids"
    assert {each.title for each in step.incidental} >= {"job.id", "queued", "activity id", "activity start"}
    assert lab.diff("a", "a").steps[0].verdict == "alike"
    assert "queued  " in provtrace("diff", "a", "b", "--all").stdout


def fan_in(store, result, *parameters):
    parts = [f"{result}{n}" for n in range(len(parameters))]
    for part, values in zip(parts, parameters, strict=True):
        record(store, message(f"fit.{part}", input="raw", output=part, activity={"parameters": values}))
    record(store, message(f"sum.{result}", input=parts, output=result))


def test_how_often_and_with_what_a_value_occurs(sqlite):
    fan_in(sqlite, "a", {"k": 1}, {"k": 1}, {"k": 2})
    fan_in(sqlite, "b", {"k": 1}, {"k": 2}, {"k": 2})
    fan_in(sqlite, "c", {"k": 1, "m": 1}, {"k": 2, "m": 2})
    fan_in(sqlite, "d", {"k": 1, "m": 2}, {"k": 2, "m": 1})
    fan_in(sqlite, "e", {"k": 1, "m": 1}, {"k": 2})
    assert differences(sqlite, step=0) == {"k": ([2, 1], [1, 2])}
    assert differences(sqlite, "a", "c", 0)["runs"] == ([3], [2])
    assert differences(sqlite, "a", "c") == {"input from fit": ([3], [2])}
    assert differences(sqlite, "c", "d", 0).keys() == {"combination"}
    assert differences(sqlite, "c", "e", 0) == {"m": ([1, 2], [None, 1])}


def test_ranks_roles_and_callers(sqlite):
    for name, ranks, roles in (("a", 2, "xy"), ("b", 3, "yx")):
        inputs = [{"id": id, "role": role} for id, role in zip("pq", roles, strict=True)]
        for rank in range(ranks):
            started = {"status": "running", "startDate": rank + 1, "attributes": WRAPPED}
            started["parent"] = {"service": roles, "id": name}
            record(sqlite, message(f"fit.{name}", input=inputs, activity=started))
        record(sqlite, message(f"fit.{name}", input=inputs, output=name, activity={"status": "succeeded"}))
    assert differences(sqlite) == {
        "ranks": ([2], [3]),
        "caller step": (["xy"], ["yx"]),
        "input x": (["p"], ["q"]),
        "input y": (["q"], ["p"]),
    }


def test_what_openlineage_runs_said_of_their_data(sqlite):
    for n, name in enumerate("ab"):
        start = told(n, name, state="START", inputs=[table("raw", version={"datasetVersion": n})])
        take(sqlite, start, told(n + 2, name, facets={"sql": {"query": name}}, outputs=[table(name)]))
    newer, older = (each.entity.version.ref for each in library(sqlite).versions("db/raw").versions)
    assert differences(sqlite, "db/a", "db/b") == {
        "input": ([older], [newer]),
        "input version.datasetVersion": ([0], [1]),
        "sql.query": (["a"], ["b"]),
    }
