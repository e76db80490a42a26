"""Awkward shapes at N and 10 N: a small answer should cost at most twice as much, and a large one ten times."""

from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from shutil import rmtree
from statistics import median
from typing import NamedTuple

import provtrace
from benchmarks.report import seconds
from provtrace.tuning import tune_interpreter
from tests import shapes
from tests.graphs import message, record
from tests.program import Program


class Place(NamedTuple):
    """One store, with the ways to ask it."""

    program: Program
    server: object
    lab: provtrace.Provenance


def command(words, status=0):
    return "command", lambda place: partial(place.program, *words.split(), status=status)


def remote(question):
    return "remote library", lambda place: partial(question, place.lab)


def graphql(query):
    return "GraphQL", lambda place: partial(place.server.query, query)


def page(path):
    return "explorer", lambda place: lambda: place.server.get(path).raise_for_status()


def shown(id, field):
    return [command(f"show {id}"), remote(lambda lab: lab.show(id)), graphql(field), page(f"/node?id={id}")]


def found(limit=None, kind=None, **where):
    options = {"limit": limit, "kind": kind, **where}
    stated = ", ".join(f'{key}: "{value}"' for key, value in where.items())
    parts = ["activities"] if kind else ["activities", "entities"]
    pages = " ".join(f"{part}(first: {limit or 100}) {{ nodes {{ id }} }}" for part in parts)
    return [
        command(" ".join(["find", *(f"--{key}={value}" for key, value in options.items() if value)])),
        remote(lambda lab: lab.find(**options)),
        graphql(f"{{ find(where: {{{stated}}}) {{ {pages} }} }}"),
    ]


def one_more_call():
    numbers = count(10**6)

    def by_command(place):
        return lambda: place.program("import", "-", input=shapes.call(next(numbers)).to_json().decode())

    def by_post(place):
        return lambda: place.server.post(
            "/api/v1/messages", content=shapes.call(next(numbers)).to_json()
        ).raise_for_status()

    return [("command", by_command), ("POST", by_post)]


def fan(store, size):
    """Steps with 100 outputs each, from one root."""
    names = ([f"leaf-{n}" for n in range(start, start + 100)] for start in range(0, size, 100))
    record(
        store, *(message(f"s.p{n}", timestamp=n, input="root", output=each) for n, each in enumerate(names))
    )


WALK = """query($after: String) { downstream(ids: "root") {
    entities(first: 1000, after: $after) { totalCount nodes { id } pageInfo { endCursor } } } }"""


def later_page(place):
    cursor = place.server.query(WALK)["downstream"]["entities"]["pageInfo"]["endCursor"]
    return partial(place.server.query, WALK, after=cursor)


INFER = [command("template infer"), remote(lambda lab: lab.infer_template())]

# For each shape and its N: the questions, and the ways to ask each.
SHAPES = {
    (shapes.hub, 20_000): {
        "show of an input": shown("hub", '{ entity(id: "hub") { wasUsedBy(first: 100) { id } } }'),
        "show of a setup": shown("setup", '{ entity(id: "setup") { wasSetupOf(first: 100) { id } } }'),
        "show of an agent": shown("fit", '{ agent(id: "fit") { activities { nodes { id } } } }'),
        "the first 100 of a find": found(100, service="fit", parameter="beta=0"),
        "the latest 20 failed": found(20, "activity", status="failed"),
        "count by service and day (large)": [
            command("count --by service --by day"),
            graphql('{ count(by: ["service", "day"]) { groups { count } } }'),
        ],
    },
    (shapes.process, 5000): {
        "find of one value": found(parameter="n=7"),
        "show of the process": shown("one", '{ activity(id: "one") { generated(first: 100) { id } } }'),
    },
    (shapes.callers, 2000): {
        "show of the callee": shown(
            "server", '{ activity(id: "server") { calledBy(first: 100) { alias } } }'
        ),
        "one more message": one_more_call(),
    },
    (fan, 110_000): {
        "a walk's first page (large)": [command("downstream root"), graphql(WALK)],
        "a walk's later page": [("GraphQL", later_page)],
    },
    (shapes.two_versions, 500): {"verify (large)": [command("verify", 1), remote(lambda lab: lab.verify())]},
    (shapes.identical_files, 500): {
        "template infer (large)": INFER,
        "downstream (large)": [
            command("downstream source --json"),
            remote(lambda lab: list(lab.downstream("source").entities)),
        ],
    },
    (shapes.rewritten_table, 500): {"template infer (large)": INFER},
    (shapes.results, 500): {"find --result (large)": found(result="ok=true")},
    (shapes.recalled_chain, 500): {
        "show (large)": shown("last", '{ entity(id: "last") { recalls { reason } } }')
    },
}


def place_with(stack, folder, shape, size):
    folder.mkdir()
    stack.callback(rmtree, folder)
    program = stack.enter_context(closing(Program(folder)))
    program.set(home=folder, batch_seconds=0.001)
    with program.store() as store:
        shape(store, size)
    server = program.serve("api")
    return Place(
        program, server, stack.enter_context(provtrace.connect(server.url, home=str(folder), on_remark=len))
    )


def measure(title, small, large):
    """The two sizes take turns, after a round that warms them up. Slow questions get fewer rounds."""
    slowest = max(seconds(small), seconds(large))
    pairs = [(seconds(small), seconds(large)) for _ in range(1 if slowest > 5 else 3 if slowest > 0.5 else 7)]
    before, after = (1000 * median(side) for side in zip(*pairs, strict=True))
    print(
        f"  {title:52}{before:9.1f}{after:9.1f} ms   ratio {median(b / a for a, b in pairs):5.2f}", flush=True
    )


def run(folder, scale):
    tune_interpreter()
    for (shape, size), questions in SHAPES.items():
        sizes = int(size * scale), int(10 * size * scale)
        with ExitStack() as stack:
            places = [place_with(stack, folder / str(each), shape, each) for each in sizes]
            print(f"{shape.__name__}, {sizes[0]:,} and {sizes[1]:,}:")
            for title, ways in questions.items():
                for way, prepared in ways:
                    measure(f"{title}, {way}", *map(prepared, places))
