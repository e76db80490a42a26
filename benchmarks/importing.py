"""`provtrace import` into SQLite, start-up and parsing included."""

import json
import os
from functools import partial
from pathlib import Path
from uuid import uuid4

from benchmarks.report import beside_mlmd, compare, seconds
from benchmarks.versions import one_night
from benchmarks.workloads import wrapped_jobs
from tests.graphs import workload
from tests.program import Program


def run(folder, scale):
    steps, program = int(100_000 * scale), Program(folder)
    (folder / "steps.jsonl").write_bytes(b"\n".join(envelope.to_json() for envelope in workload(steps)))

    def importing(*files):
        return lambda: seconds(program, "import", *files, "--store", f"{uuid4()}.db")

    beside_mlmd("Import, steps", importing("steps.jsonl"), folder, "import", steps)
    if release := os.environ.get("RELEASE_FOLDER"):
        beside_release(folder, steps, release)
    if source := os.environ.get("WFFORMAT_TRACES"):
        traces = sorted(Path(source).resolve().glob("*.json"))
        tasks = program.json("import", *traces, "--store", "traces.db")["accepted"]
        beside_mlmd(
            f"Import, {tasks:,} tasks of traces", importing(*traces), folder, "traces", tasks, source=source
        )


def beside_release(folder, steps, release):
    ours, earlier = Program(folder), Program(folder)
    earlier.environment |= {"PYTHONPATH": release}
    workloads = {
        "plain": [each.to_json() for each in workload(steps)],
        "wrapped jobs": [each.to_json() for each in wrapped_jobs(steps // 4)],
        "nightly": [
            json.dumps(each).encode() for night in range(steps // 1000) for each in one_night(night, 10)
        ],
    }
    for name, lines in workloads.items():
        (folder / "lines.jsonl").write_bytes(b"\n".join(lines))

        def rate(program, count):
            return count / seconds(program, "import", "lines.jsonl", "--store", f"{uuid4()}.db")

        mine, theirs = (partial(rate, program, len(lines)) for program in (ours, earlier))
        compare(f"Import, {name}", "lines a second", mine, "the earlier release", theirs, rounds=3)
