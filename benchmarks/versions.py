"""Whether questions and late messages cost the same once tables have been rewritten on many nights.

For other sizes and engines: python -m benchmarks.versions --help
"""

import io
import json
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import NAMESPACE_URL, uuid5

import click

from benchmarks.report import compare, seconds
from provtrace.readers.recognise import read
from tests.graphs import SETTINGS, library, record
from tests.program import Program
from tests.servers import Dgraph, Neo4j

NIGHTS, CHAINS, LINKS = (10, 1000), 10, 20
ROUNDS = 15
SERVERS = {"dgraph": Dgraph, "neo4j": Neo4j}
WAREHOUSE = "postgres://warehouse:5432"
RESULT = f"{WAREHOUSE}/chain0.table{LINKS - 1}"


def run_id(*place):
    return str(uuid5(NAMESPACE_URL, repr(place)))


def table(chain, name):
    columns = [{"name": f"{name}_column{n}", "type": "BIGINT"} for n in range(10)]
    return {"namespace": WAREHOUSE, "name": f"chain{chain}.{name}", "facets": {"schema": {"fields": columns}}}


def event(kind, run, night, chain, link, second):
    """Chains run side by side, and each link has five minutes. It reads the link before and a lookup table."""
    time = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=night, minutes=5 * link, seconds=second)
    return {
        "eventType": kind,
        "eventTime": time.isoformat(),
        "run": {"runId": run},
        "job": {"namespace": "nightly", "name": f"chain{chain}.job{link}"},
        "inputs": [table(chain, f"table{link - 1}" if link else "source"), table(chain, "lookup")],
        "outputs": [table(chain, f"table{link}")],
    }


def one_night(night, chains):
    for link in range(LINKS):
        for kind, second in ("START", 0), ("COMPLETE", 60):
            for chain in range(chains):
                yield event(kind, run_id(night, chain, link), night, chain, link, second)


def messages(events):
    return list(read(io.BytesIO("\n".join(map(json.dumps, events)).encode()), "events", SETTINGS))


class History:
    """A store of so many nights, with a server. Each method does one thing, and returns the seconds that it took."""

    def __init__(self, stack, folder, nights, chains, engine):
        folder.mkdir()
        program = stack.enter_context(closing(Program(folder)))
        program.set(home=folder)
        if engine in SERVERS:
            program.set(store=stack.enter_context(SERVERS[engine](folder / engine)).url)
        self.store = stack.enter_context(program.store())
        for night in range(nights):
            record(self.store, *messages(one_night(night, chains)))
        self.api, self.middle, self.late_runs = program.serve("api"), nights // 2, 0

    def upstream(self):
        return self._ask(lambda lab: lab.upstream(RESULT).activities, LINKS)

    def recipe(self):
        return self._ask(lambda lab: lab.recipe(RESULT).steps, LINKS)

    def page(self):
        return seconds(lambda: self.api.get("/node", params={"id": RESULT}).raise_for_status())

    def downstream(self):
        return self._ask(lambda lab: lab.downstream(run_id(self.middle, 0, 0)).activities, LINKS - 1)

    def late_message(self):
        """It tells of a rewrite between two links of the middle night, so one use moves to another version."""
        self.late_runs += 1
        late = event("COMPLETE", run_id(self.late_runs), self.middle, 0, LINKS // 2, 60 + self.late_runs)
        (message,) = messages([late | {"inputs": []}])
        return seconds(record, self.store, message)

    def _ask(self, question, runs):
        def checked():
            found = list(question(library(self.store)))
            assert len(found) == runs, f"{len(found):,} runs, and not {runs}"

        return seconds(checked)


def measure(folder, nights, chains, engine):
    tasks = {
        "upstream of a chain's last table": History.upstream,
        "recipe of it": History.recipe,
        "its page": History.page,
        "downstream of a run in the middle night": History.downstream,
        "storing a late message": History.late_message,
    }
    with ExitStack() as stack:
        short, long = (
            History(stack, folder / name, count, chains, engine)
            for name, count in zip(("short", "long"), nights, strict=True)
        )
        print(f"{chains * LINKS:,} jobs a night, in {engine}:")
        for title, task in tasks.items():
            after, before = (partial(milliseconds, task, history) for history in (long, short))
            compare(
                f"{title}, after {nights[1]:,} nights", "ms", after, f"after {nights[0]:,}", before, ROUNDS
            )


def milliseconds(task, history):
    return 1000 * task(history)


def run(folder, scale):
    few, many = NIGHTS
    measure(folder, (few, max(few, int(many * scale))), CHAINS, "sqlite")


@click.command(context_settings={"show_default": True})
@click.option("--nights", nargs=2, type=click.IntRange(1), default=NIGHTS, help="The two histories' lengths.")
@click.option("--chains", type=click.IntRange(1), default=CHAINS, help=f"Each has {LINKS} jobs.")
@click.option("--engine", type=click.Choice(["sqlite", *SERVERS]), default="sqlite")
def main(nights, chains, engine):
    """Compare a long history of nightly rewrites with a short one."""
    with TemporaryDirectory() as folder:
        measure(Path(folder), nights, chains, engine)


if __name__ == "__main__":
    main()
