"""Runs a job again and again, each time with another of provtrace's functions failing.

Run as `python injection.py JOB`. It prints what came of each run, by the function that failed.
"""

import asyncio
import json
import os
import sys
import tempfile
import threading
from pathlib import Path

import provtrace
import provtrace.cli.run
import provtrace.readers.parameters
import provtrace.recording.recorder

PACKAGE = str(Path(provtrace.__file__).parent)
SCRIPT = 'echo once >>runs; cat in; echo 1 >out1; echo chi2=1 >>"${PROVTRACE_REPORT:-/dev/null}"; exit 7'
# The boundaries themselves: what the program calls, what catches, and what finally runs the command.
BOUNDARIES = {
    *("run", "wrap", "Process.__init__", "Process.end", "_end_like", "_become"),
    *(
        "__getattr__",
        "step",
        "current_step",
        "_boundary",
        "tolerated",
        "Step.__init__",
        "Step._add",
        "Step._for_call",
    ),
    *(f"Step.{name}" for name in vars(provtrace.Step) if name.startswith("__") or name[0] != "_"),
    *("Step._decorated.<locals>.call", "Step._decorated.<locals>.call_async"),
}


def wrapped():
    declared = {"inputs": ["data+=in"], "outputs": ["out*"], "parameters": ["password=x"], "files": ["p.in"]}
    unset = dict.fromkeys(["name", "service", "code", "type", "provenance"])
    options = {
        "setups": ["in"],
        "builds": "b",
        "alias": "a",
        "pair": True,
        "pair_with": (),
        "verify_checksum": True,
    }
    run = provtrace.cli.run.run.callback.__wrapped__
    run({}, ("sh", "-c", SCRIPT), False, **declared, **unset, **options)


def work():
    step = provtrace.current_step()
    step.setup("in")
    step.parameters({"password": "x"}, beta=3.4)
    step.results(chi2=[1])
    assert "PATH" in step.environment()
    with open("runs", "a") as runs:
        runs.write("once\n")
    print(Path(step.input("in")).read_text(), end="")
    Path(step.output("out1")).write_text("1")
    return 7


def in_a_block():
    with provtrace.step("fit", inputs="in", outputs="out*", pair=True):
        sys.exit(work())


def decorated():
    sys.exit(provtrace.step(work)())


def in_a_task():
    @provtrace.step("fit", builds="b")
    async def task():
        return work()

    sys.exit(asyncio.run(task()))


def outcome(job, on_call):
    """In a process and a folder of its own."""
    with tempfile.TemporaryDirectory(dir=".") as name:
        folder = Path(name).resolve()
        (folder / "in").write_text("printed")
        (folder / "p.in").write_text("beta 3.4")
        if (pid := os.fork()) == 0:
            os.chdir(folder)
            os.environ |= {"PROVTRACE_HOME": str(folder / "home"), "TMPDIR": str(folder)}
            for number, stream in enumerate(["stdout", "stderr"], 1):
                os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT), number)
            for set_trace in (sys.settrace, threading.settrace):
                set_trace(lambda frame, *_: watch(frame.f_code, on_call))
            try:
                job()
            except SystemExit as exit:
                sys.stdout.flush()
                os._exit(exit.code)
            finally:
                os._exit(99)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        texts = {name: (folder / name).read_text() for name in ("runs", "stdout") if (folder / name).exists()}
        return {"status": status, **texts, "messages": len(list(folder.glob("home/spool/**/*.json")))}


def watch(code, on_call):
    if code.co_filename.startswith(PACKAGE) and code.co_qualname not in BOUNDARIES:
        on_call(f"{code.co_filename.removeprefix(PACKAGE)}:{code.co_firstlineno} {code.co_qualname}")


def failing(function):
    def on_call(called):
        if called == function:
            raise LookupError("injected")

    return on_call


if __name__ == "__main__":
    job = globals()[sys.argv[1]]
    with tempfile.TemporaryFile("w+", buffering=1) as calls:
        outcomes = {"nothing": outcome(job, lambda function: print(function, file=calls))}
        calls.seek(0)
        functions = sorted(set(calls.read().splitlines()))
    if job in (decorated, in_a_task):  # they watch as a block does
        functions = [function for function in functions if "/watch/" not in function]
    print(json.dumps(outcomes | {function: outcome(job, failing(function)) for function in functions}))
