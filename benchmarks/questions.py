"""Whether a question costs what its answer needs, and not what the graph holds."""

import json
from contextlib import closing
from itertools import islice
from statistics import median

from benchmarks.report import seconds
from provtrace.api.executor import Executor
from provtrace.demo import CORRUPTED, campaign, layers
from provtrace.ingest.recalls import recall
from provtrace.schema.envelope import Envelope
from provtrace.schema.identity import Kind
from provtrace.store import open_store
from tests.graphs import SETTINGS, record, workload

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


def with_parameters(steps):
    for n, envelope in enumerate(workload(steps)):
        body = json.loads(envelope.body) | {"activity": {"parameters": {"seed": n}}}
        yield Envelope(envelope.exchange, envelope.routing_key, json.dumps(body).encode())


def run(folder, scale):
    small, large = int(100_000 * scale), int(1_000_000 * scale)
    messages, times, rates = with_parameters(large), [], []
    with closing(open_store(str(folder / "graph.db"))) as store:
        record(store, *campaign(), *layers())
        recall(store, [Kind.ENTITY.uid(CORRUPTED)], "corrupted", "bob")
        execute = Executor(store, SETTINGS)
        for stored in range(small, large + 1, small):
            some = list(islice(messages, small))
            rates.append(small / seconds(record, store, *some))
            if stored in (small, large):
                assert not any("errors" in execute(query) for query in QUESTIONS.values())
                times.append(
                    {
                        name: median(seconds(execute, query) for _ in range(9))
                        for name, query in QUESTIONS.items()
                    }
                )
    print(f"Milliseconds a question, with {small:,} and {large:,} activities in SQLite:")
    for name in QUESTIONS:
        before, after = (1000 * each[name] for each in times)
        print(f"  {name:24}{before:8.1f}{after:8.1f}   ratio {after / before:.2f}")
    print(f"Steps written a second, each {small:,}: {', '.join(f'{rate:,.0f}' for rate in rates)}")
