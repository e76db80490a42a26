"""Graphs with a shape that invites a cost out of proportion, each of a given size."""

from provtrace.ingest.recalls import new_recall
from provtrace.ingest.writer import write
from provtrace.schema.identity import Kind
from tests.graphs import SETTINGS, message, record

START = 1_700_000_000


def file(path, content):
    return {"id": f"file://{path}?{content}", "uri": f"file://{path}", "checksum": f"sha256:{content}"}


def hub(store, size):
    """An input, a setup and an agent that every step has. One step in four fails."""
    record(
        store,
        *(
            message(
                f"fit.run-{n}",
                timestamp=START + n,
                input="hub",
                setups="setup",
                output=f"fit-{n}",
                activity={"status": "succeeded" if n % 4 else "failed", "parameters": {"beta": n % 2}},
            )
            for n in range(size)
        ),
    )


def callers(store, size):
    record(store, *(call(n) for n in range(size)))


def call(n):
    return message("db.server", timestamp=START + n, activity={"parent": {"id": f"client-{n}"}})


def process(store, size):
    """One activity, each of whose messages has an input, an output and a value of its own."""
    steps = (
        {"input": f"in-{n}", "output": f"out-{n}", "activity": {"parameters": {"n": n}}} for n in range(size)
    )
    record(store, *(message("daemon.one", timestamp=START + n, **step) for n, step in enumerate(steps)))


def results(store, size):
    """One activity, each of whose messages reports a result under a new name."""
    steps = ({"activity": {"results": {f"r{n}": n, "ok": True}}} for n in range(size))
    record(store, *(message("daemon.one", timestamp=START + n, **step) for n, step in enumerate(steps)))


def two_versions(store, size):
    """A chain of files that was run twice, but for its last step."""
    for version, length in enumerate((size, size - 1)):
        files = [file(f"/absent/{n}", f"{version}x{n}") for n in range(length + 1)]
        steps = ({"timestamp": START + version * 2 * size + n} for n in range(length))
        record(
            store,
            *(
                message(f"s.v{version}-{n}", input=files[n], output=files[n + 1], **step)
                for n, step in enumerate(steps)
            ),
        )


def identical_files(store, size):
    """Files with one content at many paths, and as many more that were only found."""
    made = (
        message(f"make.m{n}", timestamp=START + n, input="source", output=file(f"/made/{n}", "same"))
        for n in range(size)
    )
    read = (
        message(
            f"read.r{n}", timestamp=START + size + n, input=["source", file(f"/found/{n}", "same")], output=n
        )
        for n in range(size)
    )
    record(store, *made, *read)


def rewritten_table(store, size):
    loads = (message(f"load.l{n}", timestamp=START + 2 * n, output="table") for n in range(size))
    reports = (message(f"report.r{n}", timestamp=START + 2 * n + 1, input="table") for n in range(size))
    record(store, *loads, *reports)


def frozen_table(store, size):
    """Every reader names the first of two versions."""
    loads = (message(f"load.l{n}", timestamp=START + n, output={"id": "table", "version": n}) for n in (1, 2))
    first = {"id": "table", "version": 1}
    record(
        store,
        *loads,
        *(message(f"fit.f{n}", timestamp=START + 9 + n, input=first, output=n) for n in range(size)),
    )


def undated_table(store, size):
    loads = (message(f"load.l{n}", input=f"in-{n}", output="table") for n in range(size))
    record(store, *loads, *(message(f"fit.f{n}", input="table", output=n) for n in range(size)))


def recalled_chain(store, size):
    """A chain that ends in `last`, each of whose links is recalled."""
    names = [*map(str, range(size)), "last"]
    record(
        store, *(message(f"s.p{n}", timestamp=START + n, input=n, output=names[n + 1]) for n in range(size))
    )
    write(store, [new_recall([Kind.ENTITY.uid(name)], f"bad {name}", "ann") for name in names[:-1]], SETTINGS)
