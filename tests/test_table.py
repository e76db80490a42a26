"""One row a run."""

import csv
import io
import json
from pathlib import Path

import pytest

import provtrace as package
from tests.graphs import library, message, record


def run(key, time, inputs=(), outputs=(), status="succeeded", results=None, **parameters):
    activity = {"parameters": parameters, "results": results or {}, "status": status}
    return message(
        key, timestamp=1_700_000_000 + time, input=list(inputs), output=list(outputs), activity=activity
    )


def file(path, content):
    return {"id": f"file:///{path}?{content}", "uri": f"file:///{path}"}


def cells(table, *columns):
    return [tuple(row[column] for column in columns) for row in table]


def test_a_sweep_becomes_a_dataframe_whose_mean_is_that_of_the_current_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def measure(n, mass):
        with package.step("generate", parameters={"beta": 3 + n / 100}) as step:
            step.output(Path(f"cfg-{n}")).write_text(str(n))
        with package.step("fit") as step:
            step.input(Path(f"cfg-{n}"))
            step.output(Path(f"mass-{n}")).write_text(str(mass))
            step.results(mass=mass)

    for n in range(50):
        measure(n, n / 10)
    measure(7, 100.0)
    measure(8, 0.8)  # the same content again
    with package.connect() as lab:
        frame = lab.table(service="fit").to_pandas()
        assert len(frame) == 50
        assert frame.mass.mean() == pytest.approx(
            sum(float(p.read_text()) for p in Path().glob("mass-*")) / 50
        )
        assert frame.set_index("beta").mass[3.07] == 100
        assert str(frame.started.dtype).startswith("datetime64")
        assert lab.table(service="fit").remarks[0].startswith("Left out: 2 superseded runs")
        assert lab.table(service="fit", superseded=True).to_pandas().superseded.sum() == 2
        assert lab.table(service="none").to_pandas().empty


def test_a_run_has_the_parameters_of_the_generation_that_it_read(store):
    record(
        store,
        run("gen.1", 1, outputs=["cfg"], beta=1),
        run("fit.1", 2, ["cfg"], ["a"], results={"mass": 10}),
        run("gen.2", 3, outputs=["cfg"], beta=2),
        run("fit.2", 4, ["cfg"], ["b"], results={"mass": 20}),
        run("plot.1", 5, ["a", "b"], ["figure"]),
    )
    lab = library(store)
    assert cells(lab.table(service="fit"), "beta", "mass") == [(1, 10), (2, 20)]
    assert cells(lab.table(service="plot"), "beta") == [([1, 2],)]
    assert cells(lab.table(service="gen"), "id") == [("2",)]
    assert cells(lab.table(service="fit", parameter="beta>1"), "mass") == [(20,)]
    assert cells(lab.table(parameter="beta=1"), "service") == [("fit",), ("plot",)]


def test_a_name_that_means_several_things_gets_a_column_for_each(sqlite):
    record(
        sqlite,
        run("gen.1", 1, outputs=["c1"], seed=1, n=1, grid={"x": 8}),
        run("gen.2", 2, ["c1"], ["c2"], seed=1, n=2),
        run("fit.1", 3, ["c2"], ["m"], results={"seed": 5}, seed=9, status_=0, id="mine"),
    )
    (row,) = library(sqlite).table(service="fit")
    expected = {
        "id": "1",
        "parameter_id": "mine",
        "seed": 9,
        "gen.seed": 1,
        "result_seed": 5,
        "n": 2,
        "grid.x": 8,
    }
    assert {name: row[name] for name in expected} == expected


def test_a_paired_output_inherits_from_its_own_source_alone(sqlite):
    pairs = [{"id": f"q{n}", "wasDerivedFrom": [f"c{n}"]} for n in (1, 2)]
    record(
        sqlite,
        *(run(f"gen.{n}", n, outputs=[f"c{n}"], beta=n) for n in (1, 2)),
        run("smear.1", 3, ["c1", "c2"], pairs),
        run("fit.1", 4, ["q2"], ["m"]),
    )
    assert cells(library(sqlite).table(service="fit"), "beta") == [(2,)]
    assert cells(library(sqlite).table(service="smear"), "beta") == [([1, 2],)]


def test_a_long_lived_service_has_a_row_for_each_piece_of_work(sqlite):
    record(
        sqlite,
        *(run(f"gen.{n}", n, outputs=[f"c{n}"], beta=n) for n in (1, 2, 3)),
        *(run("fit.daemon", 10 + n, [f"c{n}"], [f"m{n}"], results={"mass": n * 10}) for n in (1, 2)),
        run("fit.daemon", 13, ["c3"], ["m3"], status="failed"),
    )
    assert cells(library(sqlite).table(service="fit"), "beta", "mass", "status") == [
        (1, 10, "succeeded"),
        (2, 20, "succeeded"),
        (3, None, "failed"),
    ]


def test_logs_neither_hide_a_run_nor_keep_a_superseded_one(sqlite):
    record(
        sqlite,
        *(run(f"shared.{n}", n, outputs=[file(f"r{n}", n), file("log", n)], beta=n) for n in (1, 2)),
        *(run(f"own.{n}", n, outputs=[file("result", n), file(f"log{n}", n)], beta=1) for n in (1, 2)),
    )
    shared = library(sqlite).table(service="shared")
    assert cells(shared, "id") == [("1",), ("2",)]
    assert "only some have been replaced" in shared.remarks[0]
    assert cells(library(sqlite).table(service="own"), "id") == [("2",)]


def test_a_write_that_failed_supersedes_nothing(sqlite):
    record(
        sqlite, run("load.1", 1, outputs=["orders"]), run("load.2", 2, outputs=["orders"], status="failed")
    )
    assert cells(library(sqlite).table(), "status") == [("succeeded",), ("failed",)]
    record(sqlite, run("load.3", 3, outputs=["orders"]))
    assert cells(library(sqlite).table(), "id") == [("3",)]


def test_a_recalled_run_says_so(sqlite):
    record(sqlite, *(run(f"fit.{n}", n, [f"c{n}"], [f"m{n}"]) for n in (1, 2)))
    library(sqlite).invalidate("c2", "bad disk")
    table = library(sqlite).table()
    assert cells(table, "recalled") == [(None,), ("bad disk",)]
    assert table.remarks[0].startswith("Recalled: 1 run")


def test_csv_keeps_numbers_and_runs_no_formula(provtrace, sqlite):
    odd = {"=cmd": "=1+1", "shift": -3, "note": 'a,"b"\nc', "on": True, "sizes": [1, 2], "return": "a\rb"}
    record(sqlite, run("fit.1", 1, **odd))
    (row,) = csv.DictReader(io.StringIO(provtrace("table", text=False).stdout.decode(), newline=""))
    assert [row[name] for name in ("'=cmd", "shift", "note", "on", "sizes", "return")] == [
        "'=1+1",
        "-3",
        'a,"b"\nc',
        "true",
        "[1,2]",
        "a\rb",
    ]
    assert json.loads(provtrace("table", "--json").stdout)[0].items() >= odd.items()
