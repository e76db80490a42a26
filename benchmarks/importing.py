"""`provtrace import` into SQLite, start-up and parsing included."""

import os
from pathlib import Path
from uuid import uuid4

from benchmarks.report import beside_mlmd, seconds
from tests.graphs import workload
from tests.program import Program


def run(folder, scale):
    steps, program = int(100_000 * scale), Program(folder)
    (folder / "steps.jsonl").write_bytes(b"\n".join(envelope.to_json() for envelope in workload(steps)))

    def importing(*files):
        return lambda: seconds(program, "import", *files, "--store", f"{uuid4()}.db")

    beside_mlmd("Import, steps", importing("steps.jsonl"), folder, "import", steps)
    if source := os.environ.get("WFFORMAT_TRACES"):
        traces = sorted(Path(source).resolve().glob("*.json"))
        tasks = program.json("import", *traces, "--store", "traces.db")["accepted"]
        beside_mlmd(
            f"Import, {tasks:,} tasks of traces", importing(*traces), folder, "traces", tasks, source=source
        )
