"""What the Python recorder sees of a step that declares nothing."""

import json
import sys

import pytest

from tests.jobs import sources, steps, write

JOB = """
import asyncio, os, subprocess, threading, h5py, provtrace, helper
def copy(source, target):
    with open(source) as old, open("draft-" + target, "w") as new: new.write(old.read() + target)
    os.replace("draft-" + target, target)

open("before").read()
with provtrace.step("outer"):
    with provtrace.step("inner"): copy("a", "x")
    copy("x", "y")
    with h5py.File("in-c", "w"): subprocess.run(["cp", "b", "by-a-child"])

async def task(source, target):
    async with provtrace.step("task"):
        await asyncio.sleep(0.01); copy(source, target); await asyncio.sleep(0.01)
async def both(): await asyncio.gather(task("a", "t1"), task("b", "t2"))
asyncio.run(both())
copy("y", "after")
"""


@pytest.fixture(autouse=True)
def _files(tmp_path):
    write(tmp_path, job__py=JOB, helper__py="", before="0", a="1", b="2")


def test_outside_a_watched_job_it_sees_imports_and_what_python_opens(provtrace):
    provtrace.run([sys.executable, "job.py"])
    outer, inner, *tasks = steps(provtrace)
    assert inner[:3] == (["a"], ["helper.py", "job.py"], ["x"])
    assert (outer.read, outer.made) == (["a", "x"], ["y"])
    assert sorted((task.read, task.made) for task in tasks) == [(["a"], ["t1"]), (["b"], ["t2"])]
    assert "h5py" in outer.attributes["software"]["packages"]
    assert outer.attributes["notWatched"] == ["only the files that Python itself opened were seen"]


def test_inside_a_watched_job_it_sees_all_that_the_wrapper_does(provtrace):
    provtrace("run", sys.executable, "job.py")
    wrapper, outer, inner, *tasks = steps(provtrace)
    assert inner[:3] == (["a", "before"], ["helper.py", "job.py"], ["x"])
    assert (outer.read, outer.made) == (["a", "b", "before", "x"], ["by-a-child", "in-c", "y"])
    assert sorted((task.read, task.made) for task in tasks) == [(["a"], ["t1"]), (["b"], ["t2"])]
    assert wrapper.made == ["after"]
    assert [step.attributes["watched"] for step in (wrapper, outer, inner)] == [True] * 3
    assert sources(provtrace, "after") == ["a", "b", "before", "helper.py", "job.py", "x", "y"]


def test_what_an_earlier_step_only_loaded_counts_for_the_later_ones(provtrace, tmp_path):
    job = """import provtrace
with provtrace.step("load"): setting = open("before").read()
for name in "ab":
    with provtrace.step("fit"): open(name + ".out", "w").write(setting + open(name).read())"""
    provtrace("run", sys.executable, "-c", job)
    assert provtrace.names("upstream", "b.out") == ["b", "before"]


def test_a_notebooks_step_names_the_notebook(provtrace, tmp_path):
    source = "import provtrace\nwith provtrace.step('cell'): open('x', 'w').write(open('a').read() + '!')"
    cell = {
        "id": "1",
        "cell_type": "code",
        "source": source,
        "metadata": {},
        "outputs": [],
        "execution_count": None,
    }
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    write(
        tmp_path,
        fit__ipynb=json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": kernel, "cells": [cell]}),
    )
    provtrace.environment |= {
        "IPYTHONDIR": f"{tmp_path}/home/ipython",
        "JUPYTER_RUNTIME_DIR": f"{tmp_path}/home/run",
    }
    provtrace.shell("jupyter-execute fit.ipynb")
    (step,) = steps(provtrace)
    assert step[:3] == (["a"], [], ["x"])
    assert step.attributes["notebook"] == step.attributes["code"]["path"] == str(tmp_path / "fit.ipynb")
