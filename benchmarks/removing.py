"""The size of a wrapped job, and what removing, redactions and an upgrade cost beside importing. All on SQLite."""

import json
import os
import random
import shutil
import sys
from functools import partial
from uuid import uuid4

from benchmarks.report import compare, seconds
from provtrace.schema.fingerprints import Fingerprint
from tests.graphs import message, workload
from tests.program import Program

START = 1_767_225_600
VALUES = ["sunshine", "hunter22", "20260301", "Tr0ub4dor&3", "a3f9c2e17b"]


def wrapped_jobs(count):
    """Two messages a job, as `provtrace run` sends them. Each reads the last one's output and a shared table."""
    rng = random.Random(1)

    def file(path):
        uri, digest = f"file:///scratch/survey/{path}", rng.randbytes(32).hex()
        name, size = path.split("/")[-1], rng.randrange(10**9)
        return {
            "id": f"{uri}?sha256={digest}",
            "uri": uri,
            "name": name,
            "size": size,
            "checksum": f"sha256:{digest}",
        }

    table, made, programs = file("flat.fits"), file("first.fits"), [file(f"bin/{n}") for n in range(10)]
    for n in range(count):
        name, folder, read = f"reduce{n % 10}", f"night-{n // 200}", made
        made = file(f"{folder}/frame-{n}.fits")
        attributes = {
            "command": [name, "--flat", table["name"], read["name"], made["name"]],
            "directory": f"/scratch/survey/{folder}",
            "host": f"cn{rng.randrange(300)}",
            "code": {"path": f"/opt/survey/{name}", "checksum": programs[n % 10]["checksum"]},
        }
        parameters = {"sigma": n // 200 % 7 / 2, "seed": rng.getrandbits(31)}
        begun = {"name": name, "startDate": START + 9 * n, "parameters": parameters, "attributes": attributes}
        ended = begun | {"endDate": START + 9 * n + 8, "attributes": attributes | {"exitCode": 0}}
        agent = {
            "type": "SoftwareAgent",
            "actedOnBehalfOf": {"id": f"observer{n // 200 % 25}", "type": "Person"},
        }
        send = partial(message, f"{name}.{name}-{rng.randbytes(8).hex()}", agent=agent, inputs=[read, table])
        yield send(activity=begun | {"status": "running"})
        yield send(activity=ended | {"status": "succeeded"}, outputs=[made])


def run(folder, scale):
    count, program = int(20_000 * scale), Program(folder)
    workloads = {"jobs": list(wrapped_jobs(count)), "plain": list(workload(2 * count))}
    for name, messages in workloads.items():
        (folder / f"{name}.jsonl").write_bytes(b"\n".join(each.to_json() for each in messages))
        program("import", f"{name}.jsonl", "--store", f"{name}.db")
    print(f"Bytes a wrapped job: {(folder / 'jobs.db').stat().st_size / count:,.0f}")

    def on_copy(store, *command):
        shutil.copy(folder / store, copy := folder / f"{uuid4()}.db")
        took = seconds(program, *command, "--store", copy)
        copy.unlink()
        return took

    program("emit", "s.p", json.dumps({"note": VALUES}), "--store", "empty.db")
    program("status", "--store", "empty.db")
    shutil.copy(folder / "empty.db", folder / "redacted.db")
    for value in VALUES:
        program("redact", value, "--yes", "--store", "redacted.db")
    importing = {name: partial(on_copy, "empty.db", "import", f"{name}.jsonl") for name in workloads}
    for machine in "with their sieves", "without":
        for name in workloads:
            taxed = partial(on_copy, "redacted.db", "import", f"{name}.jsonl")
            compare(
                f"Importing {name} after five redactions, {machine}", "s", taxed, "none", importing[name], 3
            )
        shutil.rmtree(folder / "home/sieves", ignore_errors=True)
    print(
        f"Guesses a second at a redacted value: {20 / seconds(lambda: [Fingerprint.of(b'x') for _ in range(20)]):.0f}"
    )

    def activity(place):
        return workloads["jobs"][place].routing_key.split(".")[1]

    for title, *command in (
        ("a job from the middle", "retract", activity(count)),
        ("the newest job", "retract", activity(-1)),
        ("all jobs", "retract", "--scenario", "lab"),
        ("all jobs by age", "prune", "--before", "2200-01-01"),
        ("a person", "redact", "observer7"),
    ):
        removing = partial(on_copy, "jobs.db", *command, "--yes")
        compare(f"Removing {title}", "s", removing, "importing all", importing["jobs"], 3)

    if release := os.environ.get("RELEASE_FOLDER"):
        command = [sys.executable, "-Pm", "provtrace", "import", "jobs.jsonl", "--store", "old.db"]
        program.run(command, env=program.environment | {"PYTHONPATH": release})
        print(f"Bytes a wrapped job in the release: {(folder / 'old.db').stat().st_size / count:,.0f}")
        compare(
            "Upgrading", "s", partial(on_copy, "old.db", "migrate"), "importing all", importing["jobs"], 3
        )
