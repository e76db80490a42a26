"""Watched jobs under a real Slurm and Open MPI."""

import pytest

from tests.jobs import compile_c, sources, steps, write
from tests.servers import eventually

# Rank 0 reads, and the last rank writes.
SOLVER = """#include <mpi.h>
#include <stdio.h>
int main(int count, char **words) {
    int rank, size, value;
    MPI_Init(0, 0), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!rank) value = getc(fopen("in", "r"));
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == size - 1) fprintf(fopen(words[1], "w"), "%c on %d for %s", value, size, words[1]), fflush(0);
    return MPI_Finalize();
}"""


@pytest.fixture
def submit(provtrace, slurm, tmp_path):
    slurm.enter(provtrace)
    write(tmp_path, **{"in": "x\n", "in1": "1\n", "in2": "2\n"})

    def submit(script, *options, prefix=""):
        write(tmp_path, job__sh=f"#!/bin/sh\n{script}\n")
        return provtrace.shell(f"{prefix} sbatch --parsable {' '.join(options)} job.sh").stdout.strip()

    return submit


def account(provtrace, job):
    fields = "JobIDRaw,Cluster,State,Submit,Start,End"
    provtrace.shell(
        f"sacct --parsable2 --duplicates -j {job} --format={fields} >sacct.txt; provtrace import sacct.txt"
    )


def test_an_array_that_shares_a_glob_and_its_submission(provtrace, slurm, submit, tmp_path):
    (tmp_path / "res").mkdir()
    task = "cp in$0 res/$0; echo to the log; until [ -e res/1 -a -e res/2 ]; do sleep 0.05; done"
    job = submit(
        f"provtrace run -o 'res/*' -- sh -c '{task}' $SLURM_ARRAY_TASK_ID",
        "--array=1-2",
        prefix="provtrace run --",
    )
    assert slurm.wait(job) == ["COMPLETED"] * 2
    submission, *tasks = steps(provtrace)
    assert (submission.code, submission.attributes["submitted"]["id"]) == (["job.sh"], job)
    assert sorted(task[:3] for task in tasks) == [(["in1"], ["job.sh"], ["1"]), (["in2"], ["job.sh"], ["2"])]
    assert all(task.attributes["watched"] for task in tasks)
    assert "SLURM_ARRAY_TASK_ID=2" in provtrace("recipe", "res/2", "--script").stdout
    assert "sbatch-" in provtrace("show", provtrace.json("upstream", "res/1")["activities"][0]["id"]).stdout


def test_parallel_launches_wrapped_from_outside_and_from_inside(provtrace, slurm, submit, tmp_path):
    compile_c(tmp_path, "solver", SOLVER, compiler="mpicc")
    launches = {
        "a": "provtrace run -- srun --mpi=pmix -u ./solver a",
        "b": "srun --mpi=pmix provtrace run -- ./solver b",
        "c": "provtrace run -- mpirun -n 2 ./solver c",
        "d": "mpirun -n 2 provtrace run -- ./solver d",
    }
    farm = "srun provtrace run -- sh -c 'n=$((SLURM_PROCID + 1)); sort in$n in$n >farmed$n'"
    hidden = "provtrace run -- srun --export=NONE /bin/cat in"
    assert slurm.wait(submit("\n".join(["set -e", *launches.values(), farm, hidden]), "-n2")) == ["COMPLETED"]
    *solved, farmed, unseen = steps(provtrace)
    for result, step in zip(launches, solved, strict=True):
        assert step[:4] == (["in"], ["job.sh", "solver"], [result], "succeeded")
        assert (step.attributes["code"]["path"], step.attributes["ranks"]) == (str(tmp_path / "solver"), 2)
        assert "notWatched" not in step.attributes
        assert sources(provtrace, result) == ["in", "job.sh", "solver"]
    assert [step.attributes.get("launcher") for step in solved] == [None, "srun", None, "mpirun"]
    assert (farmed.made, set(sources(provtrace, "farmed2")) - {"job.sh"}) == (["farmed1", "farmed2"], {"in2"})
    for result in "ab":
        again = f"mkdir {result}-again; cd {result}-again; provtrace recipe ../{result} --script >script"
        provtrace.shell(f"{again}; SLURM_MPI_TYPE=pmix sh script")
        assert (tmp_path / f"{result}-again" / result).read_text() == f"x on 2 for {result}"
    provtrace.shell("mkdir farm; cd farm; provtrace recipe ../farmed1 --script >../script; sh ../script")
    assert unseen.attributes["notWatched"] == ["what srun started was not seen"]


def test_what_a_launcher_redirects_is_an_output_and_the_jobs_own_log_is_not(provtrace, slurm, submit):
    job = "sh -c 'sort $1 $2; until [ -s $0 ]; do sleep 0.02; done'"
    script = f"""srun -n1 provtrace run -- {job} mid in in1 >mid; mpirun -n 1 provtrace run -- {job} out mid in2 >out
        srun -n1 provtrace run -- cat in; provtrace run -- cat in; echo end"""
    assert slurm.wait(submit(script, "-o fit.log")) == ["COMPLETED"]
    assert sources(provtrace, "out") == ["in", "in1", "in2", "job.sh", "mid"]
    assert [step.made for step in steps(provtrace)] == [["mid"], ["out"], [], []]


@pytest.mark.parametrize("stubborn", [False, True], ids=["cancel", "hard kill"])
def test_a_job_that_is_stopped_keeps_what_it_wrote(provtrace, slurm, submit, tmp_path, stubborn):
    work = "trap : TERM; " * stubborn + "cp in part1; cp in2 part2; touch ready; while :; do sleep 0.1; done"
    job = submit(f"exec provtrace run -- sh -c '{work}'")
    eventually((tmp_path / "ready").exists)
    provtrace.shell(f"scancel {job}")
    slurm.wait(job)
    if stubborn:
        account(provtrace, job)
        assert provtrace.json("find", "--status", "running")["activities"] == []
        (left,) = tmp_path.glob("home/spool/watching/*/step")
        left.write_text(
            left.read_text().replace('"place": "', '"place": "another host ')
        )  # so Slurm is asked
        assert "1 killed step finished" in provtrace("flush").stdout
    provtrace("flush")  # a slow machine may kill a cancelled step too
    (step,) = (step for step in steps(provtrace) if "command" in step.attributes)
    assert step[:4] == (["in", "in2"], ["job.sh"], ["part1", "part2", "ready"], "failed")


def test_a_requeued_job_continues_its_checkpoint(provtrace, slurm, submit, tmp_path):
    write(
        tmp_path,
        work__sh="""trap : TERM; n=$((${SLURM_RESTART_COUNT:-0} + 1)); cat state in$n >next; mv next state
        while [ $n = 1 ]; do sleep 0.1; done""",
    )
    job = submit("exec provtrace run -- sh work.sh")
    eventually((tmp_path / "state").exists)
    provtrace.shell(f"scontrol requeue {job}")
    eventually(lambda: provtrace.shell(f"squeue -h -j {job} -o %T").stdout == "PENDING\n")
    provtrace.shell(f"scontrol update job={job} starttime=now")
    assert slurm.wait(job) == ["COMPLETED"]
    provtrace("flush")
    assert [step.status for step in steps(provtrace)] == ["failed", "succeeded"]
    assert sources(provtrace, "state") == ["in1", "in2", "job.sh", "work.sh"]
