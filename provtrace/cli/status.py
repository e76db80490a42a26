"""status."""

import sys
from typing import Any

import click

from provtrace.cli.options import command, json_option
from provtrace.cli.output import heading, print_json, table
from provtrace.cli.reading import open_graph
from provtrace.collector.status import collection_status
from provtrace.errors import BrokerUnavailable, StoreUnavailable
from provtrace.ingest.notes import read_note, revise_note
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Coverage
from provtrace.schema.terms import Span
from provtrace.settings import Settings, without_password
from provtrace.transport.queue import open_queue
from provtrace.transport.spool import Spool

_COUNTED = {
    "messages": Kind.STEP,
    "rejected": Kind.REJECTED,
    "scenarios": Kind.SCENARIO,
    "entities": Kind.ENTITY,
    "activities": Kind.ACTIVITY,
    "agents": Kind.AGENT,
}


@command()
@click.option("--check", is_flag=True, help="For a health check: count nothing, and require a collector.")
@json_option
def status(settings: Settings, check: bool, as_json: bool) -> None:
    """Report on the store, the broker and the spool.

    Exits with 1 if the store or the broker does not answer.
    """
    store: dict[str, Any] = {"address": without_password(settings.store_address)}
    coverage = Coverage.blank(settings.queue)
    try:
        with open_graph(settings) as graph:
            coverage = read_note(graph.store, coverage)
            if check:  # a full disk still reads
                revise_note(graph.store, coverage, lambda same: same)
            else:
                store |= {name: graph.store.count(Span.of(kind)) for name, kind in _COUNTED.items()}
    except StoreUnavailable as error:
        store["error"] = str(error)

    broker: dict[str, Any] = {"address": settings.broker and without_password(settings.broker)}
    if settings.broker:
        try:
            with open_queue(settings) as queue:
                broker |= collection_status(queue, coverage)
            if check and not broker["collectors"]:
                broker["error"] = "No collector is taking from the queue."
        except BrokerUnavailable as error:
            broker["error"] = str(error)

    spool = {"folder": str(settings.spool_folder), "waiting": len(Spool.of(settings).waiting())}
    report = {"store": store, "broker": broker, "spool": spool}
    if as_json:
        print_json({"config": settings.config, **report})
    else:
        for part, facts in ({"config": {"file": settings.config}} | report).items():
            heading(part.title())
            table(row for key, value in facts.items() for row in _rows(key, value))
    sys.exit("error" in store or "error" in broker)


def _rows(key: str, value: object) -> list[tuple[str | None, object]]:
    if isinstance(value, dict):
        key, value = "not collected", [f"{name}: {cause}" for name, cause in value.items()]
    if key == "scenarios" or not isinstance(value, list):
        return [(key, "none" if value is None else value)]
    return [(None if place else key, line) for place, line in enumerate(value)]
