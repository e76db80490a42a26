"""`provtrace run`: the job comes first, and what is recorded of it."""

import hashlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from provtrace.recording.code import real_program
from tests.program import ROOT
from tests.servers import eventually, free_port

PYTHON = sys.executable


def test_streams_and_exit_status_pass_through(provtrace):
    script = "cat; printf 'err\\377' >&2; echo three >&3; exit 7"
    done = provtrace.shell(f'provtrace run -- sh -c "{script}" 3>&1', 7, input=b"in\x00\xff", text=False)
    assert (done.stdout, done.stderr) == (b"in\x00\xffthree\n", b"err\xff")
    (activity,) = provtrace.activities()
    assert (activity["status"], activity["attributes"]["exitCode"]) == ("failed", 7)


@pytest.mark.parametrize("mark", ["--with-provenance", "--without-provenance"])
def test_commands_start_and_end_as_a_shell_would_have_them(provtrace, tmp_path, mark):
    provtrace("run", mark, "--", "no-such-program", status=127)
    provtrace("run", mark, "--", "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV)
    assert provtrace.shell(f"provtrace run {mark} yes | head -n 1").stderr == ""
    assert provtrace.shell(f"nohup provtrace run {mark} sh -c 'kill -HUP $$; echo alive'").stdout == "alive\n"
    (tmp_path / "bare").write_text("echo no shebang")
    provtrace("run", mark, "./bare", status=126)
    (tmp_path / "bare").chmod(0o755)
    assert provtrace("run", mark, "./bare").stdout == "no shebang\n"


def start_job(provtrace, *arguments):
    job = subprocess.Popen(
        ["provtrace", "run", *arguments],
        cwd=provtrace.folder,
        env=provtrace.environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    assert job.stdout.readline() == "ready\n"
    return job


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command_once(provtrace, send):
    script = """if True:
        import signal
        wanted = [signal.SIGUSR1, signal.SIGUSR2]
        signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
        print("ready", flush=True)
        while signal.sigwait(wanted) == signal.SIGUSR1:
            print("got", flush=True)"""
    job = start_job(provtrace, PYTHON, "-c", script)
    eventually(lambda: len(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()) == 2)
    send(job.pid, signal.SIGUSR1)
    assert job.stdout.readline() == "got\n"
    os.kill(job.pid, signal.SIGUSR2)
    assert (job.communicate()[0], job.returncode) == ("", 0)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, "failed"), (signal.SIGKILL, "running")])
def test_a_job_killed_at_its_time_limit_still_shows(provtrace, tmp_path, number, status):
    (tmp_path / "in").write_text("x")
    job = start_job(
        provtrace, "-i", "in", "-o", "part,never", "sh", "-c", "echo 1 >part; echo ready; exec sleep 99"
    )
    os.killpg(job.pid, number)
    job.communicate()
    assert job.returncode == -number
    after = provtrace.json("downstream", "in")
    assert [activity["status"] for activity in after["activities"]] == [status]
    if number == signal.SIGTERM:
        assert after["activities"][0]["attributes"]["signal"] == "SIGTERM"
        assert [entity["name"] for entity in after["entities"]] == ["part"]


def test_the_job_runs_though_the_settings_the_spool_and_the_broker_are_broken(provtrace, tmp_path):
    (tmp_path / "file").write_text("typo: 1")
    assert "no such setting" in provtrace("run", "--config", "file", "true").stderr
    assert [activity["status"] for activity in provtrace.activities()] == ["succeeded"]

    provtrace.environment["TMPDIR"] = str(tmp_path)
    provtrace.set(spool=tmp_path / "file/spool", broker=f"amqp://127.0.0.1:{free_port()}")
    done = provtrace("run", "echo", "ran")
    assert (done.stdout, "provtrace flush" in done.stderr) == ("ran\n", True)
    assert len(list(tmp_path.glob("provtrace-spool-*/*.broker.json"))) == 2


def test_a_stalled_broker_holds_up_nothing(brokered, rabbitmq):
    brokered.set(broker_timeout=600, send_seconds=0.2)
    brokered.collect()
    rabbitmq.signal(signal.SIGSTOP)
    try:
        assert "has not confirmed in 0.2 s" in brokered("run", "true", timeout=120).stderr
    finally:
        rabbitmq.signal(signal.SIGCONT)
    assert brokered("flush").stdout == "2 messages sent.\n"
    brokered.set(send_seconds=60)
    assert brokered("run", "true").stderr == ""
    assert brokered("flush").stdout == "0 messages sent.\n"


def test_a_job_loads_no_store_or_server(provtrace):
    imported = provtrace.run([PYTHON, "-X", "importtime", "-m", "provtrace", "run", "true"]).stderr
    assert not [name for name in ("sqlite3", "strawberry", "rich", "yaml", "pika") if f" {name}" in imported]


def test_the_slurm_example(provtrace, tmp_path):
    """The cluster's programs are stand-ins, in a repository of their own."""
    programs = {
        "module": "",
        "mpirun": 'exec "$@"',
        "ym1": "read beta <$2; mkdir cnfg; echo 1 >cnfg/run1n1; echo 2 >cnfg/run1n2",
    }
    (tmp_path / "bin").mkdir()
    for name, script in programs.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    git = "git init -q; git add .; git -c user.name=test -c user.email=t@test commit -qm all; git rev-parse HEAD"
    commit = provtrace.shell(f"{git}; echo >>module", cwd=tmp_path / "bin").stdout.strip()
    (tmp_path / "run1.in").write_text("beta 3.4")
    provtrace.environment |= {
        "PATH": f"{tmp_path}/bin:{provtrace.environment['PATH']}",
        "LOGNAME": "alice",
        "SLURM_JOB_ID": "17",
        "SLURM_ARRAY_TASK_ID": "3",
        "SLURM_JOB_NODELIST": "n[01-04]",
        "LOADEDMODULES": "gcc/13:openmpi/5",
        "OMP_NUM_THREADS": "8",
        "UNLISTED": "private",
    }
    provtrace.run([ROOT / "examples/slurm-job.sh"])

    history = provtrace.json("upstream", "cnfg/run1n2")
    (activity,), files = history["activities"], {entity["name"]: entity for entity in history["entities"]}
    assert files.keys() == {"mpirun", "ym1", "run1.in"}
    source = files["run1.in"]
    assert (activity["service"], activity["parameters"]) == ("openqcd", {"beta": 3.4})
    assert activity["startDate"] < activity["endDate"]
    assert (source["size"], source["checksum"]) == (8, f"sha256:{hashlib.sha256(b'beta 3.4').hexdigest()}")
    assert {agent["id"] for agent in history["agents"]} == {"openqcd", "alice"}
    facts = activity["attributes"]
    assert facts["command"] == ["mpirun", "ym1", "-i", "run1.in"]
    assert facts["job"] == {"scheduler": "slurm", "id": "17", "arrayTask": "3", "nodes": "n[01-04]"}
    assert (facts["modules"], facts["environment"]["OMP_NUM_THREADS"]) == (["gcc/13", "openmpi/5"], "8")
    assert (facts["code"]["path"], facts["code"]["commit"]) == (str(tmp_path / "bin/ym1"), commit)
    assert facts["code"]["dirty"] is True
    assert "private" not in json.dumps(history)


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("srun -p test -n 4 --exclusive ./solver in", "solver"),
        ("env -u sort A=1 mpirun -np 2 --oversubscribe ./solver", "solver"),
        ("timeout 5 python3 -W ignore fit.py in", "fit.py"),
        ("python3 -m fit in", "fit.py"),
        ("bash -eu fit.py", "fit.py"),
        ("sh -ec in", "sh"),
        ("sort fit.py", "sort"),
        ("srun -u ./solver", "solver"),
        ("srun -l -J sort -u sort in", "sort"),
        ("time -p ./solver", "solver"),
        ("time -o sort nice -n 5 ./solver", "solver"),
        ("mpirun -launcher sh ./solver", "solver"),
        ("mpirun --mca plm_rsh_agent sh -x sort -n 2 ./solver", "solver"),
    ],
)
def test_the_real_program_is_found(tmp_path, monkeypatch, command, program):
    monkeypatch.chdir(tmp_path)
    for name, mode in {"solver": 0o755, "fit.py": 0o644, "in": 0o644}.items():
        (tmp_path / name).touch(mode)
    assert real_program(command.split()).name == program


def test_the_command_reports_results_and_further_outputs(provtrace):
    report = 'chi2=1.5\\r\\n\\njunk\\noutput=extra, file\\n{"fit": {"ok": true},\\n "loss": NaN}'
    script = f"echo 1 >'extra, file'; printf '{report}' >>$PROVTRACE_REPORT"
    assert "'junk'" in provtrace("run", "sh", "-c", script).stderr
    (activity,) = provtrace.json("upstream", "extra, file")["activities"]
    assert activity["results"] == {"chi2": 1.5, "fit": {"ok": True}, "loss": "nan"}


def test_secrets_never_reach_the_spool(provtrace, tmp_path):
    (tmp_path / "p.yaml").write_text("db: {password: hunter1, port: 5}")
    provtrace.environment["MY_API_TOKEN"] = "hunter2-from-the-environment"
    provtrace.shell(
        """provtrace run --parameters p.yaml -p secret=hunter3 -i 'https://me:hunter4@host/x?a=1,2&token=hunter5' -- \
           true --password hunter6 "$MY_API_TOKEN" """
    )
    assert "hunter" not in "".join(path.read_text() for path in tmp_path.glob("home/spool/*.json"))
    (activity,) = provtrace.activities("parameters used { id }")
    assert activity["parameters"] == {"db": {"password": "***", "port": 5}, "secret": "***"}
    assert activity["used"][1]["id"] == "https://me:***@host/x?a=1,2&token=***"


@pytest.mark.parametrize(
    ("launch", "activities"),
    [
        ("SLURM_STEP_ID=0 SLURM_PROCID=$n provtrace run -i in -- true", 1),
        ("PMIX_NAMESPACE=a OMPI_COMM_WORLD_RANK=$n provtrace run -i in -- true", 1),
        ("SLURM_STEP_ID=0 SLURM_PROCID=$n provtrace run -i in -o out$n -- touch out$n", 3),
        ("SLURM_STEP_ID=$n SLURM_PROCID=0 provtrace run -i in -- true", 3),
        ("SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_ARRAY_TASK_ID=$n provtrace run -i in -- true", 3),
        ("SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_RESTART_COUNT=$n provtrace run -i in -- true", 3),
        ("SLURM_PROCID=0 provtrace run -i in -- true", 3),
    ],
    ids=["ranks", "mpi ranks", "task farm", "job steps", "array", "requeued", "batch script"],
)
def test_only_ranks_of_one_command_on_the_same_files_are_one_activity(provtrace, launch, activities):
    provtrace.shell(f"touch in; export SLURM_JOB_ID=17; for n in 0 1 2; do {launch} & done; wait")
    assert [activity["status"] for activity in provtrace.activities()] == ["succeeded"] * activities


def test_a_rank_that_ends_before_the_writer_does_not_fail_the_step(provtrace):
    provtrace.environment |= {"SLURM_JOB_ID": "17", "SLURM_STEP_ID": "0", "SLURM_PROCID": "0"}
    command = ["-o", "out", "sh", "-c", "echo ready; if read go; then echo 1 >out; fi"]
    writer = start_job(provtrace, *command)
    provtrace.environment["SLURM_PROCID"] = "1"
    provtrace("run", *command, input="")
    writer.communicate("go\n")
    assert provtrace.activities("status generated { name }") == [
        {"status": "succeeded", "generated": [{"name": "out"}]}
    ]


@pytest.mark.parametrize("mark", ["--with-provenance", "--without-provenance"])
def test_the_c_locale_is_not_changed(provtrace, mark):
    count = f"printf '\\303\\251' | env -u LANG -u LC_ALL -u LC_CTYPE provtrace run {mark} wc -m"
    assert provtrace.shell(count).stdout == "2\n"
