"""Runs the real Snakemake, and compares what is imported or logged with its own account."""

import json
import os
import time
from base64 import b64encode, urlsafe_b64encode

import pytest

from provtrace.readers.workflows import digests
from provtrace.readers.workflows.snakemake.metadata import Record
from provtrace.readers.workflows.snakemake.parameters import parameters_of
from tests.workflow_tools import Project, names

SNAKEFILE = """
rule all:
    input: "report.txt", "link.txt"
rule split:
    input: "raw.txt"
    output: first=temp("first.txt"), last="last.txt"
    params: lines=1
    shell: "head -n {params.lines} {input} > {output.first}; tail -n 1 {input} > {output.last}"
rule shout:
    input: "{part}.txt"
    output: "{part}.loud"
    log: "{part}.log"
    shell: "tr a-z A-Z < {input} > {output}; echo {wildcards.part} done > {log}"
rule link:
    input: "other.txt"
    output: "link.txt"
    shell: "ln -s {input} {output}"
rule report:
    input: "first.loud", "last.loud", "other.txt"
    output: "report.txt"
    shell: "! grep -q bad other.txt || exit 3; cat {input} > {output}"
"""
SNAKEMAKE = ["snakemake", "--cores", "1", "--scheduler", "greedy"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, Snakefile=SNAKEFILE, raw_txt="ant\nbee\n", other_txt="fly\n")


def own_graph(provtrace):
    summary = provtrace.run([*SNAKEMAKE, "--detailed-summary"]).stdout.splitlines()
    header, *rows = (line.split("\t") for line in summary if "\t" in line)
    return {row[0]: sorted(row[header.index("input-file(s)")].split(",")) for row in rows}


@pytest.mark.parametrize("way", [[], ["--logger", "provtrace"]], ids=["imported", "logged"])
def test_the_lineage_is_snakemakes_own_after_a_rerun_and_a_failure(provtrace, project, way):
    def run(*options, status=0):
        provtrace.run([*SNAKEMAKE, *way, *options], status)
        return None if way else project.take()

    run()
    graph = own_graph(provtrace)
    assert graph.pop("link.txt") == ["other.txt"]
    assert len(graph) == 5
    assert {output: project.upstream(output, depth=1) for output in graph} == graph
    assert "link.txt" in project.downstream("other.txt")
    assert project.upstream("other.txt") == []
    assert project.upstream("last.log", depth=1) == ["last.txt"]
    (split,) = project.runs(name="split")
    assert split.parameters == {"lines": 1}
    assert split.attributes["command"] == "head -n 1 raw.txt > first.txt; tail -n 1 raw.txt > last.txt"
    assert split.start_date < split.end_date
    assert project.take().accepted == 0

    project.write("raw.txt", "cat\ndog\n")
    project.write("other.txt", "bad\n")
    run(status=1)
    assert [run.name for run in project.runs(status="failed")] == ["report"]
    assert project.take().accepted == 0
    project.write("other.txt", "elk\n")
    run("--quiet")  # then it logs no job's end
    assert {output: project.upstream(output, depth=1) for output in graph} == graph
    sources = project.lab.recipe(project.folder / "report.txt").sources
    assert {source.id for source in sources} == {
        project.lab.show(project.folder / name).id for name in ("raw.txt", "other.txt")
    }
    assert len(project.runs(name="split")) == 2
    assert project.take().accepted == 0


def test_a_wrapped_rule_is_one_activity_with_the_files_of_both_records(provtrace, tmp_path):
    rule = """
rule count:
    input: "words.txt", "stop.txt"
    output: "count.txt"
    params: unit="-l"
    shell: "cp stop.txt /dev/null; provtrace run -- sh -c 'cat words.txt undeclared.txt | wc {params.unit} > {output}'"
"""
    project = Project(tmp_path, Snakefile=rule, words_txt="a\n", stop_txt="b\n", undeclared_txt="c\n")
    provtrace.run([*SNAKEMAKE, "--persistence-backend", "db"])
    project.write("count.txt", "changed by hand\n")
    project.take()
    (run,) = project.runs()
    assert (run.name, run.parameters, run.attributes["snakemake"]["step"]) == ("sh", {"unit": "-l"}, "count")
    assert project.upstream("count.txt") == ["stop.txt", "undeclared.txt", "words.txt"]
    assert len(project.lab.recipe(tmp_path / "count.txt").steps) == 1
    assert project.take().accepted == 0


def test_the_rules_of_a_wrapped_snakemake_are_its_calls(provtrace, project):
    provtrace("run", "--", *SNAKEMAKE, "last.loud")
    project.take()
    (runner,) = project.runs(name="snakemake")
    assert sorted(run.name for run in project.lab.show(runner).callees) == ["shout", "split"]
    assert "last.txt" in project.upstream("last.loud")
    assert names(project.lab.invalidate(name="shout", reason="a bug").affected) == ["last.log", "last.loud"]


def record(project, output, inputs=(), **fields):
    """Leave a file and its record as a job would, that began a moment after its inputs were written."""
    start = max((os.stat(project.folder / name).st_ctime for name in inputs), default=1e9) + 1e-3
    os.utime(project.write(output, f"{output} at {start}"), (start, end := start + 1e-3))
    told = {"rule": "make", "input": inputs, "shellcmd": f"make {output}", "starttime": start, "endtime": end}
    name = urlsafe_b64encode(output.encode()).decode()
    *folders, last = (name[start : start + 254] for start in range(0, len(name), 254))
    project.write(
        "/".join([".snakemake/metadata", *(f"@{each}" for each in folders), last]), json.dumps(told | fields)
    )


def test_a_file_that_has_changed_since_is_linked_as_uncertain(provtrace, tmp_path):
    project = Project(tmp_path, raw_txt="raw\n")
    record(project, "kept.txt", ["raw.txt"])
    record(project, "lost.txt", ["raw.txt"])
    provtrace.shell('for f in kept lost; do provtrace run -- sh -c "rev $f.txt > $f.rev"; done')
    project.write("lost.txt", "written over")
    project.take()
    assert project.downstream("raw.txt") == ["kept.rev", "kept.txt", "lost.rev?", "lost.txt", "lost.txt?"]
    assert project.upstream("lost.rev") == ["lost.txt", "lost.txt?", "raw.txt?"]
    assert project.upstream("lost.txt") == ["lost.txt?", "raw.txt?"]
    assert "lost.txt cannot be shown" in " ".join(project.lab.recipe(tmp_path / "lost.rev").remarks)
    assert names(project.lab.invalidate(tmp_path / "raw.txt", reason="bad").affected)[:3] == [
        "kept.rev",
        "kept.txt",
        "lost.rev?",
    ]


def test_an_input_that_was_replaced_with_an_older_date_is_uncertain(
    provtrace, tmp_path, empty_store, monkeypatch
):
    provtrace.set(store=(address := empty_store()))
    monkeypatch.setenv("PROVTRACE_STORE", address)
    project = Project(tmp_path, seed_txt="seed\n")
    provtrace.shell("provtrace run -- sh -c 'rev seed.txt > big.txt'")
    record(project, "out.txt", ["big.txt"])
    provtrace.shell("echo other > big.txt; touch -d 2020-01-01 big.txt")
    project.take()
    assert project.upstream("out.txt") == ["big.txt", "big.txt?", "seed.txt?"]
    assert project.take().accepted == 0
    project.lab.close()


def test_a_folder_that_is_gone_may_have_held_what_was_read_in_it(provtrace, tmp_path):
    project = Project(tmp_path, raw_txt="raw\n")
    record(project, "index.d", ["raw.txt"])
    provtrace.shell(
        "rm index.d; mkdir index.d; echo x > index.d/a; provtrace run -- sh -c 'wc index.d/a > n'; rm -r index.d"
    )
    project.take()
    assert project.downstream("raw.txt") == ["a?", "index.d", "n?"]
    assert project.upstream("n") == ["a", "index.d?", "raw.txt?"]


def test_a_bad_record_costs_only_itself_and_the_rest_is_accounted_for(tmp_path):
    project, long = Project(tmp_path, raw_txt="raw\n"), "/".join(["folder" * 10] * 5)
    conda = b64encode(b"dependencies: [samtools=1.21]").decode()
    record(project, long, ["raw.txt"], conda_env=conda, container_img_url="docker://debian:12")
    record(project, "broken.txt", ["raw.txt"], endtime="soon")
    project.write(".snakemake/incomplete/cnVubmluZw==", "{}")
    report = project.lab.import_files(tmp_path)
    assert (report.accepted, report.rejected) == (1, 1)
    assert "endtime" in report.faults[0]
    assert "running or was interrupted: 1" in report.left_out[0]
    (step,) = project.lab.recipe(tmp_path / long).steps
    assert step.environment == {"conda": "samtools=1.21", "container": "docker://debian:12"}
    project.lab.retract(tmp_path, reason="a trial")
    assert project.runs() == []


def test_no_file_is_read_twice_and_progress_is_told(tmp_path, monkeypatch):
    project, read, told = Project(tmp_path, raw_txt="raw\n"), [], []
    monkeypatch.setattr(digests, "_grain", lambda status: 0)
    new = digests.hashlib.new
    monkeypatch.setattr(
        digests.hashlib, "new", lambda *names, **how: read.append(names) or new(*names, **how)
    )
    for name in "abc":
        record(project, name, ["raw.txt"])
    project.lab.import_files(tmp_path, progress=lambda *how_far: told.append(how_far[1:]))
    assert (len(read), told[-1]) == (4, (2, 3))
    record(project, "d", ["raw.txt"])
    assert (project.take().accepted, len(read)) == (1, 5)
    assert (project.lab.import_files(tmp_path, scenario="another").accepted, len(read)) == (4, 5)


@pytest.mark.parametrize(
    ("code", "command", "values", "expected"),
    [
        ("f {params.a} {params.b} {input}", "f 1 x y z", ["'x'", "1"], {"a": 1, "b": "x"}),
        (
            "f {input} -k {params.k} > {output}",
            "f a b -k 31 > c",
            ["31", "True"],
            {"k": 31, "params": [True]},
        ),
        ("awk '{{n={params.n}}}' {input}", "awk '{n=2}' a", ["2"], {"n": 2}),
        ("f {input} {params.k}", "f a b 3", ["3"], {"params": [3]}),
        ("f --password {params.p}", "f --password hunter2", ["'hunter2'"], {"p": "***"}),
    ],
)
def test_parameters_get_their_names_from_the_command(code, command, values, expected):
    assert parameters_of(Record(code=code, shellcmd=command, params=values), ()).values == expected


def test_a_project_is_imported_through_a_server(provtrace, tmp_path):
    project = Project(tmp_path, raw_txt="raw\n")
    record(project, "a.txt", ["raw.txt"])
    url = provtrace.serve("api").url
    assert provtrace.json("import", ".", "--server", url)["accepted"] == 1
    record(project, "b.txt", ["a.txt", "raw.txt"])
    assert provtrace.json("import", ".", "--server", url)["accepted"] == 1
    assert project.upstream("b.txt") == ["a.txt", "raw.txt"]


def log(project, text):
    project.write(".snakemake/log/2020-01-01T000000.000000.snakemake.log", text)


ERROR = (
    "Error in rule make:\n    message: None\n    jobid: 4\n    input: raw.txt\n    output: x.txt, out.txt\n"
)


@pytest.mark.parametrize(
    ("text", "is_kept", "statuses"),
    [
        (ERROR, True, ["failed"]),
        (f"{ERROR}Trying to restart job 4.\n", True, ["succeeded"]),
        (ERROR.replace("out.txt", "other.txt"), False, ["succeeded"]),
        ("RuleException:\n", False, ["failed"]),
        ("RuleException:\n", True, ["succeeded"]),
        (
            "RuleException:\nCommand 'set -e;  make out.txt' returned 1\nExiting because a job execution failed",
            True,
            ["failed"],
        ),
        ("  Command: snakemake -c1 --touch\n", True, []),
    ],
)
def test_the_log_tells_what_became_of_a_job(tmp_path, text, is_kept, statuses):
    project = Project(tmp_path, raw_txt="raw\n")
    record(project, "out.txt", ["raw.txt"])
    log(project, text)
    if not is_kept:
        (tmp_path / "out.txt").unlink()
    project.take()
    assert [run.status for run in project.runs()] == statuses


def test_a_secret_with_no_name_is_masked_if_its_rule_hints_at_one(tmp_path):
    rules = "rule make:\n    params: api_token=config['t'], k=3\nrule plain:\n    params: ref='hg38'\n"
    project = Project(tmp_path, Snakefile=rules)
    record(project, "a", params=["'hunter2'", "3"])
    record(project, "b", params=["'hg38'"], rule="plain")
    record(project, "c", params=["'hunter3'"], rule="shell", code="f {params.password}", shellcmd="f hunter3")
    project.take()
    assert {run.name: run.parameters for run in project.runs()} == {
        "make": {"params": ["***", 3]},
        "plain": {"params": ["hg38"]},
        "shell": {"password": "***"},
    }
    assert "hunter" not in project.lab.export(format="dump")


def test_an_answer_says_if_a_folder_has_changed_since_it_was_read(tmp_path):
    project = Project(tmp_path)
    project.write("in/a", "a")
    project.write("in/b", "b")
    record(project, "out.txt", ["in", "in/b"])
    time.sleep(0.02)  # past the job's start, on a coarse clock too
    project.write("in/a", "another")
    project.take()
    assert "not all that the folder in held is known" in project.lab.upstream(tmp_path / "out.txt").remarks[0]
