"""The size of a wrapped job, and what removing, redactions and an upgrade cost beside importing. All on SQLite."""

import json
import os
import shutil
import sys
from functools import partial
from uuid import uuid4

from benchmarks.report import compare, seconds
from benchmarks.workloads import wrapped_jobs
from provtrace.schema.fingerprints import Fingerprint
from tests.graphs import workload
from tests.program import Program

VALUES = ["sunshine", "hunter22", "20260301", "Tr0ub4dor&3", "a3f9c2e17b"]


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
