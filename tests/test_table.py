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
        *(run(f"shared.{n}", n, outputs=[file(f"r{n}", n), file("run.log", n)], model="lin") for n in (1, 2)),
        *(run(f"own.{n}", n, outputs=[file("result", n), file(f"logs/{n}.txt", n)]) for n in (1, 2)),
        *(run(f"train.{n}", n, outputs=[file("last.ckpt", n), file(f"{n}.log", n)], rate=n) for n in (1, 2)),
    )
    lab = library(sqlite)
    for service in ("shared", "train"):
        assert cells(lab.table(service=service), "id", "caveat") == [("1", "overwritten"), ("2", None)]
    assert lab.table(service="shared").remarks[0].startswith("Overwritten: 1 run")
    assert cells(lab.table(service="own"), "id") == [("2",)]


def test_a_run_is_not_superseded_by_its_own_ranks_or_by_an_edit_in_place(sqlite):
    record(sqlite, *(run("sim.1", n, outputs=[file("out", n)]) for n in (1, 2, 3)))
    for n in (1, 2):
        record(
            sqlite,
            run(f"gen.{n}", 10 * n, outputs=[file("cfg", f"raw{n}")]),
            run(f"tidy.{n}", 10 * n + 1, [file("cfg", f"raw{n}")], [file("cfg", f"tidy{n}")]),
            run(f"append.{n}", 100 + n, ["events"], ["events"]),
        )
    assert cells(library(sqlite).table(), "service", "id", "caveat") == [
        (*key.split("."), None) for key in ("sim.1", "gen.2", "tidy.2", "append.1", "append.2")
    ]


def test_an_announced_output_supersedes_nothing_if_its_run_fails(sqlite):
    for n, end in enumerate(["succeeded", "succeeded", "failed"]):
        record(
            sqlite, run(f"dbt.{n}", 10 * n, [], ["t"], "running"), run(f"dbt.{n}", 10 * n + 1, [], ["t"], end)
        )
    record(sqlite, run("dbt.3", 30, [], ["t"], "running"))
    assert cells(library(sqlite).table(), "id", "status") == [
        ("1", "succeeded"),
        ("2", "failed"),
        ("3", "running"),
    ]


def test_a_run_whose_upstream_was_made_again_is_stale(sqlite):
    def same(path):
        return file(path, "same") | {"checksum": "sha256:ab"}

    record(
        sqlite,
        *(run(f"gen.{n}", n, outputs=[file("cfg", n)]) for n in (1, 5)),
        run("smear.1", 2, [file("cfg", 1)], ["smeared"]),
        run("fit.old", 3, ["smeared"], ["a"]),
        *(run(f"copy.{n}", n, outputs=[same("table")]) for n in (1, 5)),
        run("fit.fine", 4, [same("table")], ["b"]),
    )
    table = library(sqlite).table(service="fit")
    assert cells(table, "id", "caveat") == [("old", "stale"), ("fine", None)]
    assert table.remarks[0].startswith("Stale: 1 run")


def test_runs_with_no_output_are_superseded_only_by_a_retry(sqlite):
    record(
        sqlite,
        run("fit.1", 1, status="failed", results={"mass": 99}, beta=1),
        *(run(f"fit.{n}", n, results={"mass": n}, beta=1) for n in (2, 3)),
        run("fit.4", 4, status="failed", beta=2),
    )
    table = library(sqlite).table()
    assert cells(table, "id", "caveat") == [("2", "repeated"), ("3", "repeated"), ("4", None)]
    assert [remark.split(":")[0] for remark in table.remarks] == ["Left out", "Failed", "Repeated"]


def test_steps_inherit_from_the_script_that_called_them_which_is_superseded_with_them(provtrace):
    script = "provtrace run --name fit -o fit-$0 -- sh -c 'date +%N > fit-$0; echo mass=.$0 >> $PROVTRACE_REPORT' $0"
    for beta in (1, 2, 1):
        provtrace("run", "--name", "job", "-p", f"beta={beta}", "--", "sh", "-c", script, beta)
    rows = cells(provtrace.json("table"), "service", "beta", "mass")
    assert rows == [("job", 2, None), ("fit", 2, 0.2), ("job", 1, None), ("fit", 1, 0.1)]
    assert cells(provtrace.json("table", "--parameter", "beta==2"), "service") == [("job",), ("fit",)]


def test_a_job_in_several_messages_is_one_run_and_a_service_loses_no_result(sqlite):
    record(
        sqlite,
        message("job.1", activity={"status": "running", "parameters": {"a": 1}}),
        message("job.1", input="cfg", output="h1"),
        message("job.1", input="h1", output="h2"),
        message("job.1", activity={"status": "failed", "results": {"mass": 7}}),
        *(run("service.1", n, ["cfg"], [f"g{n}"], results={"mass": n}) for n in (1, 2)),
        run("service.1", 3, ["other"], status="failed"),
        run("service.1", 4, status=None, results={"handled": 3}),
    )
    lab = library(sqlite)
    assert cells(lab.table(service="job"), "status", "a", "mass") == [("failed", 1, 7)]
    assert cells(lab.table(service="service"), "mass", "handled") == [
        (1, None),
        (2, None),
        (None, None),
        (None, 3),
    ]
    assert cells(lab.table(result="mass=2"), "mass") == [(2,)]


def test_a_dataframe_has_numbers_however_they_were_spelled(sqlite):
    spelled = [0.5, "nan", ".25", "+0.25", "1.0D+0"]
    record(
        sqlite,
        *(run(f"fit.{n}", n, [], [n], results={"mass": m}, version="2.10") for n, m in enumerate(spelled)),
    )
    record(sqlite, run("fit.9", 9, seed=2**62 + 1, code="007"))
    frame = library(sqlite).table().to_pandas()
    assert frame.mass.mean() == 0.5
    assert (frame.seed.max(), frame.version[0], frame.code[5]) == (2**62 + 1, "2.10", "007")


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


def test_the_same_path_on_another_persons_machine_supersedes_nothing(sqlite):
    def fit(n, person, host, path):
        where = {"agent": {"actedOnBehalfOf": person}, "activity": {"attributes": {"host": host}}}
        return message(f"fit.{n}", timestamp=1_700_000_000 + n, output=file(path, n), **where)

    record(
        sqlite,
        fit(1, "ann", "a", "work"),
        fit(2, "bo", "b", "work"),
        fit(3, "bo", "n1", "own"),
        fit(4, "bo", "n2", "own"),
    )
    assert cells(library(sqlite).table(), "id", "caveat") == [("1", "overwritten"), ("2", None), ("4", None)]
