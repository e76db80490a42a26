"""What the search index costs, and searches and pages over wrapped jobs in two SQLite stores of different sizes."""

from contextlib import ExitStack, closing
from functools import partial
from statistics import median
from unittest.mock import patch
from uuid import uuid4

from benchmarks.report import ROUNDS, compare, seconds
from benchmarks.workloads import wrapped_jobs
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Named
from provtrace.schema.terms import Span
from provtrace.store import open_store
from tests.graphs import record, workload
from tests.program import Program
from tests.servers import Dgraph, Neo4j

NIGHT = "/scratch/survey/night-25"
RESULT, HUB = f"{NIGHT}/frame-5199.fits", "/scratch/survey/flat.fits"
PAGES = {
    "A search for a word that all files have": "search?q=fits",
    "For the start of that word": "search?q=fra",
    "For one old file": "search?q=night-25/frame-5199",
    "For two common words that never meet": "search?q=first+reduce7",
    "For a parameter": "search?q=sigma%3D1.5",
    "With a status and a time": "search?q=frame&status=succeeded&since=2026-01-02&until=2026-01-03",
    "Suggestions": "suggest?q=observ",
    "A mistyped path, with what was meant": f"node?id={NIGHT}/farme-5199.fits",
    "Home": "",
    "A recalled result with 200 steps behind it": f"node?id={RESULT}",
    "Who made it": f"who?id={RESULT}",
    "Its recipe": f"recipe?id={RESULT}",
    "A comparison of two such": f"diff?id={RESULT}&other=/scratch/survey/night-26/frame-5399.fits",
    "The recall": "recall?id={recall}",
    "A file that every job read": f"node?id={HUB}",
    "The list of its readers": f"node?id={HUB}&list=Read+by",
    "Its versions": f"versions?id={HUB}",
    "A person": "node?id=observer7",
    "The scenario": "scenario?id=lab",
    "Its latest runs, with a plot": "runs?scenario=lab",
}


def run(folder, scale):
    cost_of_the_index(folder, scale)
    pages(folder, scale)


def cost_of_the_index(folder, scale):
    """The rate at which one thread prepares and commits messages, with their words and without."""

    def rate(empty, messages, words):
        with closing(open_store(empty())) as store, patch.object(Named, "words", words):
            store.count(Span.of(Kind.STEP))  # creates the schema
            return len(messages) / seconds(record, store, *messages)

    def both(engine, empty, count):
        for name, messages in {"plain": [*workload(count)], "jobs": [*wrapped_jobs(count // 2)]}.items():
            ours, bare = (partial(rate, empty, messages, words) for words in (Named.words, lambda _: ()))
            compare(f"{engine}, {name}", "messages/s", ours, "with no search index", bare, rounds=3)

    both("SQLite", lambda: f"{folder}/{uuid4()}.db", int(30_000 * scale))
    for server in Dgraph(folder / "dgraph"), Neo4j(folder / "neo4j"):
        with server:
            rate(server.empty, [*workload(5000)], Named.words)  # warms it
            both(type(server).__name__, server.empty, int(8000 * scale))


def pages(folder, scale):
    sizes = int(100_000 * scale), int(1_000_000 * scale)
    with ExitStack() as stack:
        sites = [stack.enter_context(closing(Program(folder))) for _ in sizes]
        sites = [_served(program, size) for program, size in zip(sites, sizes, strict=True)]
        print(f"| Milliseconds | {sizes[0]:,} jobs | {sizes[1]:,} | Ratio |\n|---|---|---|---|")
        for name, path in PAGES.items():
            rounds = [[seconds(get, path) for get in sites] for _ in range(ROUNDS)]
            small, large = (1000 * median(side) for side in zip(*rounds, strict=True))
            print(f"| {name} | {small:.0f} | {large:.0f} | {large / small:.1f} |", flush=True)


def _served(program, size):
    program.folder /= str(size)
    program.folder.mkdir()
    program.set(home=program.folder)
    with (file := program.folder / "jobs.jsonl").open("wb") as lines:
        lines.writelines(each.to_json() + b"\n" for each in wrapped_jobs(size))
    program("import", file, timeout=None)
    file.unlink()
    recall = program.json("invalidate", f"{NIGHT}/first.fits", "--reason", "clouds")["recalls"][0]["uid"]
    api = program.serve("api")

    def get(path):
        assert api.get(f"/{path.format(recall=recall)}").status_code == (404 if "farme" in path else 200)

    return get
