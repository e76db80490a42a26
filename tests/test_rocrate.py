"""Imports Workflow Run RO-Crates: our own, and one as a workflow's engine writes it."""

import gzip
import json

import pytest

import provtrace
from tests.workflow_tools import Project


def test_our_own_crate_gives_the_same_lineage_and_adds_nothing_to_its_store(tmp_path):
    project = Project(tmp_path)
    lab, file = project.lab, project.write("raw.csv", "1\n")
    for hour, (inputs, outputs) in enumerate(
        [
            (["old"], ["table"]),
            (["monday"], ["table"]),
            (["tuesday"], [{"id": "table", "appends": True}]),
            (
                ["table", "a", "b"],
                [{"id": "x", "wasDerivedFrom": ["table", "a"]}, {"id": "y", "wasDerivedFrom": "b"}],
            ),
        ]
    ):
        lab.emit(f"load.{hour}", {"timestamp": f"2026-03-01T0{hour}:00Z", "input": inputs, "output": outputs})
    lab.emit("fit.1", inputs=[file, "x"], outputs=["model"], parameters={"k": "3"})
    lab.export(format="ro-crate", output=tmp_path / "crate")
    assert project.take("crate").accepted == 0

    with provtrace.connect(store=str(tmp_path / "other.db")) as other:
        report = other.import_files(tmp_path / "crate/ro-crate-metadata.json")
        assert (report.accepted, report.faults, report.left_out) == (5, [], [])
        for id in ("model", "y"):
            ours, theirs = (
                sorted((e.id, e.uncertain) for e in each.upstream(id).entities) for each in (lab, other)
            )
            assert ours == theirs
        assert [each.id for each in other.downstream(file).entities] == ["model"]
        assert other.recipe("model").steps[-1].parameters == {"k": "3"}


def links(*ids):
    return [{"@id": id} for id in ids]


def action(id, tool, read, made, **more):
    return {
        "@id": id,
        "@type": "CreateAction",
        "instrument": {"@id": tool},
        "object": links(*read),
        "result": links(*made),
        **more,
    }


CRATE = [
    {"@id": "./", "@type": "Dataset"},
    {"@id": "flow.cwl", "@type": "ComputationalWorkflow", "hasPart": links("#trim", "#plot")},
    action("#all", "flow.cwl", ["in/a%20b.txt", "c.txt"], ["trimmed.txt", "plot.png"]),
    action("#1", "#trim", ["#pair", "#width"], ["trimmed.txt"], endTime="2026-03-01T10:00:00+01:00"),
    action(
        "#2",
        "#plot",
        ["c.txt"],
        ["plot.png"],
        actionStatus={"@id": "http://schema.org/FailedActionStatus"},
        error="no font",
    ),
    action("#3", "#plot", [], [], startTime="last week"),
    {"@id": "#pair", "@type": "Collection", "hasPart": links("in/a%20b.txt", "https://example.org/ref")},
    {"@id": "#width", "@type": "PropertyValue", "name": "width", "value": 80},
    {"@id": "trimmed.txt", "@type": "File", "sha1": "3F786850E387550FDAB836ED7E6DC881DE23001B"},
    {"@id": "#slot", "@type": "FormalParameter"},
]


def test_a_workflows_outputs_derive_from_their_own_steps_inputs(provtrace, tmp_path):
    project = Project(tmp_path, trimmed_txt="a\n", c_txt="c\n", plot_png="p")
    project.write("in/a b.txt", "long\n")
    project.write("ro-crate-metadata.json", json.dumps({"@graph": CRATE}))
    provtrace.shell("provtrace run -- sh -c 'wc trimmed.txt > count.txt'")
    report = project.lab.import_files(tmp_path)
    assert (report.accepted, report.rejected) == (3, 1)
    assert "last week" in report.faults[0]
    assert report.left_out[0].endswith("#slot.")
    found = project.lab.upstream(tmp_path / "count.txt").entities
    assert sorted(each.name or each.id for each in found) == [
        "a b.txt",
        "https://example.org/ref",
        "trimmed.txt",
    ]
    runs = {run.name: run for run in project.lab.find(service="ro-crate").activities}
    assert (runs["trim"].parameters, runs["trim"].end_date.hour) == ({"width": 80}, 9)
    assert (runs["plot"].status, runs["plot"].attributes["error"]) == ("failed", "no font")
    assert len(project.lab.show(runs["flow.cwl"]).callees) == 2


def test_odd_names_are_recorded_and_folders_outside_the_crate_are_not_read(tmp_path):
    project = Project(tmp_path / "crate")
    (tmp_path / "private.txt").write_text("mine")
    crate = [action("#1", "#tool", ["../", "a%00b", "../private.txt"], ["#out"])]
    project.take(project.write("ro-crate-metadata.json", json.dumps({"@graph": crate})))
    found = project.lab.find(kind="entity").entities
    assert [each.checksum for each in found] == [None] * 4


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("ro-crate-metadata.json", b'{"@graph": []}', "tells of no run"),
        ("run.crate.zip", b"PK\3\4", "unpack it"),
        ("day.jsonl.gz", gzip.compress(b"{}", mtime=0), "gzip -dc"),
        ("day.jsonl", "{}".encode("utf-16"), "UTF-16"),
        ("trace.txt", b"task_id\thash\n", "lineage.enabled"),
        ("dvc.yaml", b"stages: {}", "dvc.lock"),
        ("Snakefile", b"rule all:", ".snakemake"),
        ("flow.cwl", b"class: Workflow\nsteps: {}", "--provenance"),
    ],
)
def test_a_refusal_says_what_the_file_is_and_the_way_forward(tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    assert advice in Project(tmp_path).lab.import_files(tmp_path / name).faults[0]


def test_a_folder_with_no_record_is_refused(tmp_path):
    assert "holds no record" in Project(tmp_path, notes_txt="").lab.import_files(tmp_path).faults[0]
