"""Runs the real cwltool, and imports its research objects."""

import json
import re
from datetime import UTC, datetime, timedelta

from tests.workflow_tools import Project


def tool(command, output, **inputs):
    ports = {
        name: {"type": type, "inputBinding": {"position": n}} for n, (name, type) in enumerate(inputs.items())
    }
    return {
        "class": "CommandLineTool",
        "baseCommand": command.split(),
        "inputs": ports,
        "stdout": output,
        "outputs": {"out": "stdout"},
    }


def workflow(inputs, outputs, **steps):
    return {
        "cwlVersion": "v1.2",
        "class": "Workflow",
        "requirements": {f"{name}Requirement": {} for name in ("ScatterFeature", "SubworkflowFeature")},
        "inputs": inputs,
        "outputs": {step: {"type": "File", "outputSource": f"{step}/out"} for step in outputs},
        "steps": {name: step | {"out": ["out"]} for name, step in steps.items()},
    }


NAMING = tool("echo", "name.txt", f="File") | {
    "outputs": {"out": {"type": "string", "outputBinding": {"outputEval": "$(inputs.f.nameroot)"}}}
}
INNER = workflow(
    {"f": "File", "word": "string"},
    ["pick"],
    pick={"run": tool("grep", "picked.txt", word="string", f="File"), "in": {"f": "f", "word": "word"}},
)
WORKFLOW = workflow(
    {"files": "File[]", "key": "File"},
    ["merge"],
    sort={"run": tool("sort -r", "sorted.txt", f="File"), "scatter": "f", "in": {"f": "files"}},
    merge={"run": tool("cat", "merged.txt", f="File[]"), "in": {"f": "sort/out"}},
    name={"run": NAMING, "in": {"f": "key"}},
    inner={
        "run": INNER | {"outputs": {"out": {"type": "File", "outputSource": "pick/out"}}},
        "in": {"f": "merge/out", "word": "name/out"},
    },
)
WORKFLOW["outputs"]["last"] = {"type": "File", "outputSource": "inner/out"}
CWLTOOL = "TZ=Asia/Kolkata cwltool --no-container --outdir out"
FILES = "--files one.txt --files two.txt --key bee.txt"


def test_the_lineage_is_the_workflows_own_after_a_rerun_and_a_failure(tools, tmp_path):
    project = Project(
        tmp_path, wf_cwl=json.dumps(WORKFLOW), one_txt="ant\nbee\n", seed_txt="elk\nfly\n", bee_txt="key"
    )
    tools.shell(
        f"provtrace run -- tr a-z A-Z < seed.txt > two.txt; {CWLTOOL} --provenance first wf.cwl {FILES}"
    )
    project.take()
    runs = {run.uid: run for run in project.runs(service="cwltool")}
    steps = {
        uid: {"pick": "inner"}.get(run.name, run.name)
        for uid, run in runs.items()
        if "staged" in run.attributes
    }
    ours = {
        (steps[before.uid], name)
        for uid, name in steps.items()
        for before in project.lab.upstream(uid, depth=2).activities
        if before.uid in steps
    }
    drawn = set(
        re.findall(
            r'"#?(?:\S*#)?(\w+)" -> "#?(?:\S*#)?(\w+)"', tools.shell("cwltool --print-dot wf.cwl").stdout
        )
    )
    assert (
        ours
        == {edge for edge in drawn if len(set(edge) & set(steps.values())) == 2}
        == {("sort", "merge"), ("merge", "inner"), ("name", "inner")}
    )
    whole = [
        "bee.txt",
        "merged.txt",
        "one.txt",
        "seed.txt",
        "sorted.txt",
        "sorted.txt",
        "two.txt",
        "values of name",
    ]
    assert project.upstream("out/picked.txt") == whole
    assert project.downstream("one.txt") == ["merged.txt", "picked.txt", "sorted.txt"]
    (pick,) = project.runs(name="pick")
    assert (pick.parameters, pick.status) == ({"word": "bee"}, "succeeded")
    assert pick.attributes["command"].startswith("grep bee /")
    assert timedelta(0) < datetime.now(UTC) - pick.start_date < timedelta(minutes=10)
    assert "run that workflow again" in tools("recipe", "out/picked.txt", "--script", status=1).stdout

    project.write("one.txt", "ant\ncat\n")
    tools.shell(f"! {CWLTOOL} --provenance second wf.cwl {FILES}")
    assert project.take().accepted == len(runs)
    assert sorted(run.name for run in project.runs(status="failed")) == ["cwltool", "inner", "pick"]
    (source,) = (
        each for each in project.lab.upstream(tmp_path / "out/merged.txt").entities if each.name == "one.txt"
    )
    assert source.id == project.lab.show(tmp_path / "one.txt").id
    assert project.take().accepted == 0


def test_branches_stay_apart_and_a_cached_job_is_stood_in_for(tools, tmp_path):
    say = {"run": tool("echo", "$(inputs.word).said", word="string"), "in": {"word": "name/out"}}
    branch = workflow({"f": "File"}, [], name={"run": NAMING, "in": {"f": "f"}}, say=say)
    branch["outputs"] = {"out": {"type": "File", "outputSource": "say/out"}}
    whole = workflow({"files": "File[]"}, [], each={"run": branch, "scatter": "f", "in": {"f": "files"}})
    whole["outputs"] = {"said": {"type": "File[]", "outputSource": "each/out"}}
    project = Project(tmp_path, wf_cwl=json.dumps(whole), ant_txt="1", bee_txt="2")
    run = "cwltool --no-container --outdir 'my out' --cachedir cache --provenance {} wf.cwl"
    run += " --files ant.txt --files bee.txt"
    tools.shell(run.format("first"))
    project.take("first")
    assert project.upstream("my out/ant.said") == ["ant.txt", "values of name"]
    project.lab.retract(tmp_path / "first", reason="to see the second alone")
    tools.shell(run.format("second"))
    project.take("second")
    assert "ant.txt" in project.upstream("my out/ant.said")
    assert "from its cache" in project.lab.upstream(tmp_path / "my out/ant.said").remarks[0]
