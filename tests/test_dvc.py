"""Runs the real DVC, alone and at the end of a chain of tools."""

import io
import re

import pytest

from tests.test_snakemake import SNAKEMAKE
from tests.workflow_tools import Project, names

PIPELINE = """
stages:
  prepare:
    cmd: [mkdir -p data, sort -r raw.txt > data/sorted.txt]
    deps: [raw.txt, tools]
    outs: [data]
  fit:
    foreach: [north, south]
    do:
      wdir: ${item}
      cmd: (echo ${item}; head -n ${lines} ../data/sorted.txt) > ${item}.txt
      deps: [../data]
      outs: ["${item}.txt"]
  report:
    cmd: "! grep -q bad north/north.txt && cat north/north.txt south/south.txt > report.txt"
    deps: [north/north.txt, south/south.txt]
    params: [country]
    outs: [report.txt]
"""


def test_the_lineage_is_dvcs_own_after_a_rerun_a_failure_and_a_return(tools, tmp_path):
    project = Project(tmp_path, dvc_yaml=PIPELINE, raw_txt="a\nb\n", params_yaml="lines: 1\ncountry: NO\n")
    project.write("tools/helper.sh", "true\n")
    drawn = tools.shell("mkdir north south; dvc init -q --no-scm; dvc repro -q; dvc dag --dot").stdout
    project.take()
    stages = {run.uid: run.attributes["stage"] for run in project.runs()}
    ours = {
        (stages[before.uid], stage)
        for uid, stage in stages.items()
        for before in project.lab.upstream(uid, depth=2).activities
    }
    assert ours == set(re.findall(r'"(.+)" -> "(.+)"', drawn)) != set()
    whole = ["data", "helper.sh", "north.txt", "params.yaml", "raw.txt", "sorted.txt", "south.txt", "tools"]
    assert project.upstream("report.txt") == whole
    assert project.runs(name="report")[0].parameters == {"country": "NO"}

    project.write("raw.txt", "bad\n")
    assert tools.shell("! dvc repro -q")
    assert project.take().accepted == 3
    assert project.upstream("report.txt") == whole  # the last that was made, from the files of that time
    assert "report.txt" in names(each.result for each in project.lab.verify().stale)

    project.write("raw.txt", "a\nb\n")
    tools.shell("dvc repro -q")
    assert project.take().accepted == 3
    assert project.lab.verify().ok
    assert project.take().accepted == 0


def test_a_recall_reaches_through_snakemake_a_wrapped_job_and_dvc(tools, tmp_path):
    snakefile = (
        'rule sort:\n    input: "raw.txt"\n    output: "sorted.txt"\n    shell: "sort {input} > {output}"\n'
    )
    stages = """
stages:
  count: {cmd: wc -l loud.txt > count.txt, deps: [loud.txt], outs: [count.txt]}
  show: {cmd: provtrace run -- sh -c 'rev count.txt > last.txt', deps: [count.txt], outs: [last.txt]}
"""
    project = Project(tmp_path, Snakefile=snakefile, dvc_yaml=stages, raw_txt="b\na\n")
    tools.run(SNAKEMAKE)
    tools.shell("provtrace run -- tr a-z A-Z < sorted.txt > loud.txt; dvc init -q --no-scm; dvc repro -q")
    assert tools("import", ".").stdout == "3 records stored, 0 rejected.\n"
    recall = project.lab.invalidate(tmp_path / "raw.txt", reason="wrong units")
    assert names(recall.affected) == ["count.txt", "last.txt", "loud.txt", "sorted.txt"]
    assert [run.name for run in project.runs()] == ["sort", "tr", "count", "sh"]
    assert "recorded already: 2" in tools("import", "dvc.lock").stderr


LOCK = """
stages:
  count:
    cmd: wc in.txt > out.txt
    deps:
    - {path: in.txt, md5: 60b725f10c9c85c70d97880dfe8191b3, size: 2}
    - {path: "s3://lake/table.csv", etag: abc}
    outs:
    - {path: out.txt, md5: 3b5d5c3712955042212316173ccf37be, size: 2}
  damaged:
    outs: 7
"""


@pytest.mark.parametrize(
    ("written", "now", "expected"),
    [
        ("a", "a", ["in.txt", "seed.txt"]),
        ("a", "changed", ["in.txt", "in.txt?", "seed.txt?"]),
        ("too long to be it", "changed", ["in.txt"]),
    ],
)
def test_an_md5_is_matched_only_as_far_as_it_can_be_shown(provtrace, tmp_path, written, now, expected):
    project = Project(tmp_path, seed_txt=f"{written} \n")
    provtrace.shell("provtrace run -- sed 's/ $//' < seed.txt > in.txt")
    project.write("in.txt", f"{now}\n")
    project.write("out.txt", "b\n")
    report = project.lab.import_files(
        project.write("dvc.lock", f"\ufeffschema: '2.0'{LOCK}".replace("\n", "\r\n"))
    )
    assert (report.accepted, report.rejected) == (1, 1)
    assert "the stage damaged" in report.faults[0]
    found = project.lab.upstream(tmp_path / "out.txt").entities
    assert names(each for each in found if each.name) == expected
    assert "s3://lake/table.csv" in [each.id for each in found]


def test_a_lock_with_a_merge_conflict_is_refused_as_that(tmp_path):
    lock = io.BytesIO(
        b"schema: '2.0'\nstages:\n<<<<<<< HEAD\n  a: {cmd: x}\n=======\n  a: {cmd: y}\n>>>>>>> b\n"
    )
    assert "merge conflict" in Project(tmp_path).lab.import_files(lock).faults[0]


def test_stages_keep_their_own_lineage_however_dvc_keeps_their_files(tools, tmp_path):
    stages = """
stages:
  one: {cmd: wc -l < src/a.py > one.txt, deps: [src], params: [n], outs: [one.txt]}
  two: {cmd: wc -l < b.txt > two.txt, deps: [b.txt], params: [m], outs: [two.txt]}
  grow: {cmd: cat c.txt >> all.txt, deps: [c.txt], outs: [{all.txt: {persist: true, cache: false}}]}
  nest: {cmd: snakemake -c1 -q all && touch made.txt, deps: [Snakefile], outs: [{made.txt: {cache: false}}]}
"""
    rule = 'rule make:\n    input: "b.txt"\n    output: "made.txt"\n    shell: "rev {input} > {output}"\n'
    project = Project(
        tmp_path, dvc_yaml=stages, Snakefile=rule, b_txt="b\n", c_txt="c\n", params_yaml="n: 1\nm: 1\n"
    )
    project.write("src/a.py", "a\n")
    project.write("src/__pycache__/a.pyc", "")
    tools.shell(
        "dvc init -q --no-scm; echo __pycache__ > .dvcignore; dvc config cache.type symlink; dvc repro -q"
    )
    project.take()
    assert project.upstream("one.txt") == ["a.py", "params.yaml", "src"]
    assert project.upstream("two.txt") == ["b.txt", "params.yaml"]
    assert project.upstream("made.txt") == ["Snakefile", "b.txt?", "made.txt?"]

    tools.shell("sed -i 's/m: 1/m: 2/' params.yaml; echo d > c.txt; dvc repro -q grow")
    project.take()
    assert project.upstream("all.txt") == ["all.txt?", "c.txt", "c.txt?"]
    tools.shell("dvc repro -q two")
    project.take()
    assert project.lab.verify(tmp_path / "one.txt", tmp_path / "two.txt").ok
    assert [row.get("caveat") for row in project.lab.table(name="one")] == [None]
