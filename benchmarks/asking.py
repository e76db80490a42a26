"""What a question costs through each interface, and beside an earlier release."""

import os
import sys
from contextlib import closing
from functools import partial

import provtrace
from benchmarks.report import compare, seconds
from tests.graphs import message, record
from tests.program import ROOT, Program


def sweep(name, runs):
    """Chains of 100 configurations from one source, each of which is fitted."""
    for n in range(runs):
        before = f"{name}/cfg-{n - 1}" if n % 100 else f"{name}/source"
        cfg, time = f"{name}/cfg-{n}", 1_700_000_000 + 2 * n
        made = {"parameters": {"beta": 3 + n // 100 / 1000, "trajectory": n % 100}}
        yield message(f"generate.{name}{n}", name, timestamp=time, input=before, output=cfg, activity=made)
        fitted = {"results": {"mass": n / runs}}
        yield message(
            f"fit.{name}{n}f", name, timestamp=time + 1, input=cfg, output=f"{cfg}.fit", activity=fitted
        )


def milliseconds(work, *arguments):
    return lambda: 1000 * seconds(work, *arguments)


def run(folder, scale):
    sizes = {"small": int(2500 * scale), "large": int(25_000 * scale)}
    with closing(Program(folder)) as program:
        program.set(home=folder)
        with program.store() as store:
            record(store, *(messages := [each for name, runs in sizes.items() for each in sweep(name, runs)]))
        server = program.serve("api")
        local, remote = (provtrace.connect(at, home=str(folder)) for at in (None, server.url))
        questions = {
            "upstream, 100 steps": lambda lab: list(lab.upstream("large/cfg-99").entities),
            "recipe, 100 steps": lambda lab: lab.recipe("large/cfg-99"),
            f"downstream, {2 * sizes['large']:,} entities": lambda lab: list(
                lab.downstream("large/source").entities
            ),
            **{
                f"table, {n:,} rows": lambda lab, s=s: lab.table(scenario=s, service="fit")
                for s, n in sizes.items()
            },
        }
        for title, ask in questions.items():
            compare(
                f"{title}, through a server",
                "ms",
                milliseconds(ask, remote),
                "on the store",
                milliseconds(ask, local),
            )
        local.close()
        server.stop()
        if release := os.environ.get("RELEASE_FOLDER"):
            beside_release(program, release, messages)


def beside_release(program, release, messages):
    """Each has a store of its own format."""

    def command(source, words):
        environment = program.environment | {"PYTHONPATH": str(source)}
        environment |= {} if source == ROOT else {"PROVTRACE_HOME": str(program.folder / "release")}
        return milliseconds(
            partial(program.run, env=environment), [sys.executable, "-Pm", "provtrace", *words.split()]
        )

    (program.folder / "all.jsonl").write_bytes(b"\n".join(each.to_json() for each in messages))
    command(release, "import all.jsonl")()
    rounds = {
        "show large/cfg-99": 15,
        "recipe large/cfg-99": 15,
        "downstream large/source": 5,
        "downstream large/source --json": 5,
        "run true": 41,
    }
    for words, count in rounds.items():
        compare(words, "ms", command(ROOT, words), "the release", command(release, words), count)
