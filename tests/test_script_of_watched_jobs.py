"""`recipe --script` for what the wrapper records of a watched job."""

import os
import subprocess

import pytest

from tests.graphs import message, record
from tests.wrapped import project as project

GIT = "git -c user.name=a -c user.email=a@b.c"


@pytest.fixture
def remake(project, tmp_path):
    """Runs a result's script in an empty folder, and checks that it changes nothing elsewhere."""
    (again := tmp_path / "again").mkdir()

    def files():
        folders = (each for each in tmp_path.iterdir() if each.name not in ("again", "home"))
        return {path: path.lstat().st_mtime_ns for folder in folders for path in folder.rglob("*")}

    def remake(result, fails=False):
        script, before = project.lab.recipe_script(project / result).text, files()
        path = f"{tmp_path}/tools{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["sh", "-c", script],
            cwd=again,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
            timeout=20,
        )
        assert (bool(done.returncode), files()) == (fails, before), done.stderr + script
        return done.stderr if fails else again

    return remake


def test_redirections_and_appends(project, remake):
    project.shell("echo zero >log; printf 'b\\na\\n' >raw")
    both = {"stdout": "log", "stderr": "log", "appendsTo": [str(project / "log")]}
    noisy = "echo $0; echo err >&2"
    for word in ("one", "two"):
        command = ["sh", "-c", noisy, word]
        project.run(
            f"log-{word}", f"sh -c '{noisy}' {word} >>log 2>&1", appends="log", command=command, **both
        )
    streams = {"stdin": "raw", "stdout": "sorted", "stderr": "errors"}
    project.run("sort-1", "sort <raw >sorted 2>errors", "raw", "sorted errors", command=["sort"], **streams)
    project.run("cat-1", "cat log sorted >out", "log sorted", "out")
    again = remake("out")
    assert (again / "out").read_text().split() == ["zero", "one", "err", "two", "err", "a", "b"]
    assert (again / "errors").exists()


def test_pipes_with_several_writers_and_an_endless_one(project, remake):
    cut_off = {"signal": "SIGPIPE"}
    project.run("z-1", ":", writes="|z-1", command=["echo", "first"])
    project.run("yes-1", ":", writes="|yes-1", command=["yes"], **cut_off)
    project.run("tr-1", ":", "|yes-1", "|tr-1", command=["tr", "y", "n"], **cut_off)
    project.run("head-1", ":", "|tr-1 |z-1", "|head-1", command=["head", "-3"])
    project.run("cat-1", "printf 'first\\nn\\nn\\n' >out", "|head-1", "out", command=["cat"], stdout="out")
    assert os.listdir(remake("out")) == ["out"]


def test_a_link_that_was_repointed_between_steps_and_one_that_was_written_through(project, remake):
    project.shell(
        "echo 1 >v1; mkdir ../data ../disk; echo 2 >../data/v2; ln -s v1 now; ln -s ../disk scratch"
    )
    project.run("a-1", "cat now now >scratch/a", "@now v1 @scratch", "scratch/a")
    project.shell("ln -sfn ../data/v2 now")
    project.run("b-1", "cat now scratch/a >out", "@now now @scratch scratch/a", "out")
    project.shell("rm now; mv ../data/v2 ../data/renamed")
    assert (remake("out") / "work/out").read_text() == "2\n1\n1\n"


def test_a_link_elsewhere_does_not_lead_into_the_original_folder(project, remake):
    project.shell("echo 1 >raw; ln -s work ../short")
    short = project.folder.with_name("short")
    project.run("a-1", f"cat {short}/raw raw >{short}/out", "raw @../short", "out")
    assert (remake("out") / "out").read_text() == "1\n1\n"


@pytest.mark.parametrize(
    ("recorded", "launched"),
    [
        ({"command": ["./fit"], "launcher": "srun"}, "-n 3 ./fit"),
        ({"command": ["srun", "-u", "./fit", "-n", "5"]}, "-n 3 -u ./fit -n 5"),
        ({"command": ["srun", "--ntasks=3", "./fit"]}, "--ntasks=3 ./fit"),
    ],
)
def test_the_launcher_gets_its_ranks(project, remake, recorded, launched):
    project.shell(
        """mkdir ../tools; echo 'echo with "$@" >out' >../tools/srun; chmod +x ../tools/srun; : >fit"""
    )
    project.run("fit-1", f"echo with {launched} >out", writes="out", code="fit", ranks=3, **recorded)
    remake("out")


@pytest.mark.parametrize("home", ["bin", "../code"])
def test_changed_code_comes_from_its_commit_and_a_moved_source_by_its_checksum(project, remake, home):
    code = (project / home).resolve()
    project.shell(
        f"""echo data >raw; mkdir {home}; cd {home}; git init -q; echo 'word=old' >helper
        printf '#!/bin/sh\\n. "${{0%%/*}}/helper"; echo $word | cat - raw >out' >fit; chmod +x fit
        git add .; {GIT} commit -qm one"""
    )
    commit = subprocess.check_output(["git", "-C", code, "rev-parse", "HEAD"], text=True).strip()
    git = {"repository": str(code), "commit": commit}
    project.run(
        "fit-1", f"{code}/fit", "raw", "out", f"{home}/fit {home}/helper", command=[f"{code}/fit"], git=git
    )
    project.shell(f"mkdir attic; mv raw attic/old; cd {home}; rm fit; echo 'word=new' >helper")
    assert (remake("out") / "out").read_text() == "old\ndata\n"


def test_it_stops_at_an_intermediate_result_that_differs(project, remake, tmp_path):
    project.run("a-1", "pwd -P >mid", writes="mid")
    project.run("b-1", "wc -l <mid >out", "mid", "out")
    assert "mid is not as recorded" in remake("out", fails=True)
    assert not (tmp_path / "again/out").exists()


def test_a_task_that_is_a_script_stops_at_its_first_failure(project, remake):
    task = {"attributes": {"command": "no-such-tool | cat\necho done"}}
    record(project.store, message(output=str(project / "out"), activity=task))
    assert "Step 1 failed with status 127" in remake("out", fails=True)


def test_a_caller_runs_its_callees_and_they_do_not_run_again(project, remake):
    project.shell("echo 1 >raw; echo 2 >other")
    callees = "cat mid mid >>twice; cp other aside"
    project.run(
        "driver-1",
        "cp raw mid; echo x >>mid",
        "raw",
        "mid",
        command=["sh", "-ec", f"cp raw mid; echo x >>mid; {callees}"],
    )
    project.run("callee-1", "cat mid mid >>twice", "mid", "twice", parent="driver-1")
    project.run("callee-2", "cp other aside", "other", "aside", parent="driver-1")
    project.run("driver-1", ":", "twice", command=["sh", "-ec", f"cp raw mid; echo x >>mid; {callees}"])
    assert (remake("twice") / "twice").read_text().split() == ["1", "x", "1", "x"]


def test_code_that_spells_out_where_its_results_were_is_not_run(project, remake):
    project.shell(f"echo 'cd {project.folder}; date +%N >out' >job.sh")
    project.run("job-1", "sh job.sh", writes="out", code="job.sh")
    assert "may overwrite them" in remake("out", fails=True)


@pytest.mark.parametrize("since", [":", "rm job.sh"])
def test_the_batch_script_is_not_in_the_way(project, remake, since):
    project.shell(f"echo 'cd {project.folder}; provtrace run sh fit' >job.sh; echo 'pwd|wc -l >out' >fit")
    project.run("fit-1", "sh fit", writes="out", code="fit job.sh", batchScript=str(project / "job.sh"))
    project.shell(since)
    remake("out")


def test_it_refuses_to_run_in_the_original_folder(project):
    project.shell("echo 1 >raw")
    project.run("a-1", "rev raw raw >out", "raw", "out")
    with pytest.raises(subprocess.CalledProcessError):
        project.shell(project.lab.recipe_script(project / "out").text)


def test_a_project_that_was_moved_between_two_steps(project, remake):
    project.shell("echo 12 >raw")
    project.run("a-1", f"rev {project / 'raw'} >mid", "raw", "mid")
    project.move("elsewhere")
    project.run("b-1", "cat mid mid >out", "mid", "out")
    assert (remake("out") / "out").read_text() == "21\n21\n"
