"""Whether writing, asking and dumping cost the same in a graph ten times the size."""

import json
import sys
from contextlib import closing
from functools import partial
from itertools import islice
from statistics import median

from benchmarks.report import seconds
from provtrace.demo import CORRUPTED, campaign
from provtrace.schema.envelope import Envelope
from tests.graphs import layers, library, record, workload
from tests.program import Program

QUESTIONS = {
    "find by parameter": """{ find(where: {parameter: "seed=5000..5009", scenario: "lab"}) {
        activities { nodes { id } } } }""",
    "downstream": '{ entity(id: "data-5000") { downstream { entities { nodes { id recalls { reason } } } } } }',
    "impact of a parameter": '{ impact(where: {parameter: "seed=5050"}) { changes { steps { count } } } }',
    "diff": '{ diff(a: "data-5099", b: "data-6099") { steps { differences { a b } } } }',
    "who": '{ who(id: "data-5099") { agent { id } deeds { what } } }',
    "recipe": '{ recipe(id: "data-5099") { steps { activity { id } } } }',
    "recipe of a template": '{ templateRecipe(name: "pion-correlators") { steps { runs } } }',
}
DUMP = """
import resource, subprocess
subprocess.run(["provtrace", "export", "--format", "dump"], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def with_parameters(steps):
    for n, envelope in enumerate(workload(steps)):
        body = json.loads(envelope.body) | {"activity": {"parameters": {"seed": n}}}
        yield Envelope(envelope.exchange, envelope.routing_key, json.dumps(body).encode())


def run(folder, scale):
    small, large = int(100_000 * scale), int(1_000_000 * scale)
    messages, times, rates, dumps = with_parameters(large), [], [], []
    with closing(Program(folder)) as program:
        program.set(home=folder)
        with program.store() as store:
            record(store, *campaign(), *layers())
            library(store).invalidate(CORRUPTED, "corrupted")
        api = program.serve("api")
        asks = {name: partial(api.query, query) for name, query in QUESTIONS.items()}
        for stored in range(small, large + 1, small):
            (folder / "some.jsonl").write_bytes(
                b"\n".join(each.to_json() for each in islice(messages, small))
            )
            rates.append(small / seconds(program, "import", "some.jsonl"))
            if stored in (small, large):
                times.append({name: median(seconds(ask) for _ in range(9)) for name, ask in asks.items()})
                dumps.append(int(program.run([sys.executable, "-c", DUMP]).stdout) / 1000)
    print(f"Milliseconds over HTTP, with {small:,} and {large:,} activities in SQLite:")
    for name in asks:
        before, after = (1000 * each[name] for each in times)
        print(f"  {name:24}{before:8.1f}{after:8.1f}   ratio {after / before:.2f}")
    print(f"Steps imported a second, each {small:,}: {', '.join(f'{rate:,.0f}' for rate in rates)}")
    print(f"Peak memory of a dump: {dumps[0]:.0f} MB and {dumps[1]:.0f} MB")
