"""No failure of ours reaches the job."""

import json
import sys
import threading
from collections.abc import Mapping
from functools import partial

import pytest

from provtrace import current_step, step
from tests.program import ROOT

PYTHON = sys.executable


@pytest.mark.parametrize("job", ["wrapped", "in_a_block", "decorated", "in_a_task"])
def test_whichever_function_of_ours_fails(provtrace, job):
    outcomes = json.loads(provtrace.run([PYTHON, ROOT / "tests/injection.py", job]).stdout)
    messages = [outcome.pop("messages") for outcome in outcomes.values()]
    unharmed = {"status": 7, "runs": "once\n", "stdout": "printed"}
    assert {function: outcome for function, outcome in outcomes.items() if outcome != unharmed} == {}
    assert messages[0] == 2
    assert messages.count(2) > len(messages) / 2 > 40  # most faults cost only a part of the record


NO_THREADS = """import threading
def start(self): raise RuntimeError("can't start new thread")
threading.Thread.start = start"""
NO_HOME = """import os, pwd
del os.environ["PROVTRACE_HOME"]; os.environ.pop("HOME", 0); os.environ.pop("XDG_DATA_HOME", 0)
def getpwuid(uid): raise KeyError(uid)
pwd.getpwuid = getpwuid"""
HARDSHIPS = {
    "no waitid": "import os; del os.waitid",
    "deleted folder": "import os; os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')",
    "no home": NO_HOME,
    "no threads": NO_THREADS,
    "children ignored": "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)",
    "closed stderr": "import os, sys; os.environ['PROVTRACE_PORT'] = 'wrong'; sys.stderr.close()",
    "full stderr": "import os; os.environ['PROVTRACE_PORT'] = 'wrong'; os.dup2(os.open('/dev/full', 1), 2)",
    "full disk": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))",
}
JOBS = {
    "wrapper": "from provtrace.cli import main; main(['run', '-i', big, 'sh', '-c', 'echo ran; exit 7'])",
    "recorder": """import asyncio, provtrace
async def job():
    async with provtrace.step("job", inputs=big): print("ran")
asyncio.run(job()); raise SystemExit(7)""",
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("hardship", HARDSHIPS)
def test_on_a_hard_machine(provtrace, tmp_path, hardship, job):
    for n in range(2):
        (tmp_path / f"big{n}").write_bytes(bytes(9 * 2**20))
    provtrace.environment |= {"TMPDIR": str(tmp_path)}
    provtrace.environment.pop("PYTHONUNBUFFERED", None)
    script = f"big = '{tmp_path}/big*'\n{HARDSHIPS[hardship]}\n{JOBS[job]}"
    assert provtrace.run([PYTHON, "-Bc", script], status=7).stdout == "ran\n"
    if hardship == "no home":
        provtrace.set(home=next(tmp_path.glob("provtrace-home-*")))
    if hardship != "full disk":
        (activity,) = provtrace.activities("status used { id }")
        assert (activity["status"] != "running", len(activity["used"])) == (True, 2)


def test_parameters_that_cannot_be_read_are_named_as_missing(provtrace, tmp_path):
    (tmp_path / "p.json").write_text("{broken")
    (tmp_path / "run.input").write_bytes(b"# Gr\xf6\xdfe\nbeta = 3.4")
    options = [
        "--parameters",
        "p.json",
        "--parameters",
        "run.input",
        "-p",
        "kappa",
        "--code",
        "absent",
        "--service=",
    ]
    done = provtrace("run", *options, "echo", "ran")
    assert (done.stdout, "p.json" in done.stderr) == ("ran\n", True)
    (activity,) = provtrace.activities()
    assert activity["parameters"] == {"beta": 3.4}
    assert activity["attributes"]["notRecorded"] == ["a parameter", "a parameter file's content"]


def fail(*_):
    raise KeyError("on purpose")


class Hostile(Mapping):
    __getitem__ = __iter__ = __len__ = __str__ = fail
    __hash__ = object.__hash__


class Unprintable(Exception):
    __str__ = fail


def test_objects_that_raise_cost_only_themselves(provtrace, capsys):
    def job():
        with step("fit", parameters=Hostile()) as s:
            s.results(Hostile(), good=1, items=Hostile(), keys={Hostile(): 2})
            s.results({name: type("Odd", (), {name: fail})() for name in ("tolist", "isoformat")})
            assert s.input(None) is None
            assert list(s.output(iter("ab"))) == ["a", "b"]
            raise Unprintable

    with pytest.raises(Unprintable):
        job()
    assert "on purpose" in capsys.readouterr().err
    (activity,) = provtrace.activities()
    assert (activity["status"], activity["attributes"]["error"]) == ("failed", "Unprintable")
    odd = {"items": "(Hostile)", "keys": {"(Hostile)": 2}, "tolist": "(Odd)", "isoformat": "(Odd)"}
    assert activity["results"] == {"good": 1, **odd}


def test_whatever_is_decorated_works_as_before():
    @step
    def numbers():
        yield current_step().output("unrecorded")

    assert list(numbers()) == ["unrecorded"]
    assert (step(partial(pow, 2))(3), step(max)(1, 2)) == (8, 2)
    with pytest.raises(TypeError, match=r"main_thread\(\) takes 0"):
        step(threading.main_thread)(1)


def test_a_call_in_another_folder_goes_to_its_callers_store(provtrace, tmp_path):
    for store, handed in {"a.db": f"{tmp_path}/a.db", "sqlite://a.db": f"sqlite://{tmp_path}/a.db"}.items():
        assert provtrace("run", "--store", store, "printenv", "PROVTRACE_STORE").stdout == f"{handed}\n"
