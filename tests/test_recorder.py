"""Recording from Python."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from provtrace import current_step, step
from provtrace.errors import MissingOutput, Refused
from tests.program import BIN, ROOT
from tests.test_calls import calls


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_example(provtrace):
    provtrace.run([sys.executable, ROOT / "examples/fit.py"])
    assert provtrace.names("upstream", "fit.txt") == ["fit.py", "points.txt"]
    simulate, fit = provtrace.activities()
    assert (simulate["parameters"], fit["results"]) == ({"count": 10, "slope": 2.0}, {"slope": 2.0})
    assert (
        simulate["attributes"]["code"]["path"]
        == fit["attributes"]["code"]["path"]
        == str(ROOT / "examples/fit.py")
    )


def test_an_output_may_be_declared_after_it_is_written(provtrace):
    with step("earlier") as s:
        s.output(Path("old.dat")).write_text("0")
    with step("later") as s:
        Path("new.dat").write_text("1")
        s.output("*.dat")
    assert provtrace.activities("generated { name }")[1] == {"generated": [{"name": "new.dat"}]}


def test_an_exception_passes_through_and_fails_the_step(provtrace):
    def fail():
        with step("fit") as s:
            s.output(Path("partial")).write_text("1")
            s.output("never")
            s.results(nan=float("nan"), odd=object(), path=Path("x"), many=list(range(10**5)))
            raise ValueError("no route to amqp://me:hunter2@host")

    with pytest.raises(ValueError, match="hunter2"):
        fail()
    (activity,) = provtrace.json("upstream", "partial")["activities"]
    assert (activity["status"], activity["attributes"]["error"]) == (
        "failed",
        "ValueError: no route to amqp://me:***@host",
    )
    assert activity["results"] == {
        "nan": "nan",
        "odd": "(object)",
        "path": "x",
        "many": "(too large to record)",
    }


def test_declarations_are_held_to_as_in_the_wrapper():
    with pytest.raises(Refused, match="does not exist"), step("fit", inputs="absent"):
        pytest.fail("it ran")
    with pytest.raises(MissingOutput), step("fit", outputs="absent"):
        pass


def test_threads_keep_their_own_steps(provtrace):
    together = threading.Barrier(3)

    @step
    def work(n):
        together.wait()
        with step(f"inner-{n}"):
            current_step().output(Path(f"out-{n}")).write_text(str(n))

    with step("main"), ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    found = provtrace.activities(
        "name generated { name } calledBy { caller { parameters calledBy { caller { name } } } }"
    )
    for n in range(3):
        caller = {"parameters": {"n": n}, "calledBy": [{"caller": {"name": "main"}}]}
        assert {
            "name": f"inner-{n}",
            "generated": [{"name": f"out-{n}"}],
            "calledBy": [{"caller": caller}],
        } in found


def test_tasks_keep_their_own_steps(provtrace):
    @step("inner")
    async def inner(together):
        await together.wait()
        return current_step()

    async def outer(name, together):
        async with step(name) as own:
            assert await inner(together) is not own is current_step()

    async def main():
        together = asyncio.Barrier(2)
        await asyncio.gather(outer("a", together), outer("b", together))

    asyncio.run(main())
    assert sorted(calls(provtrace)) == [("a",), ("a", "inner"), ("b",), ("b", "inner")]


def test_calls_cross_between_python_and_the_wrapper(provtrace):
    script = "import provtrace\nwith provtrace.step('leaf'): pass"
    with step("top"):
        subprocess.run(
            [BIN / "provtrace", "run", "--name", "middle", sys.executable, "-c", script], check=True
        )
    with step("unrelated"):
        pass
    assert calls(provtrace) == [("top",), ("top", "middle"), ("middle", "leaf"), ("unrelated",)]


def test_a_short_program_sends_its_steps_as_it_exits(brokered):
    brokered("listen", brokered.settings.scenario)
    brokered.set(broker=brokered.settings.broker.replace("127.0.0.1", "localhost"), send_seconds=60)
    assert brokered.run([sys.executable, ROOT / "examples/fit.py"]).stderr == ""
    assert brokered.queue().waiting == 4
