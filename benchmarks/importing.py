"""`provtrace import` into SQLite, start-up and parsing included."""

from uuid import uuid4

from benchmarks.report import beside_mlmd, seconds
from tests.graphs import workload
from tests.program import Program


def run(folder, scale):
    steps, program = int(100_000 * scale), Program(folder)
    (folder / "steps.jsonl").write_bytes(b"\n".join(envelope.to_json() for envelope in workload(steps)))

    def ours():
        return seconds(program, "import", "steps.jsonl", "--store", f"{uuid4()}.db")

    beside_mlmd("Import, steps", ours, folder, "import", steps)
