"""status."""

import sys
from typing import Any

import click

from provtrace.cli.options import command, json_option
from provtrace.cli.output import heading, print_json, table
from provtrace.cli.reading import open_graph
from provtrace.collector.scenarios import subscribed
from provtrace.errors import BrokerUnavailable, StoreUnavailable
from provtrace.schema.identity import Kind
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
    listening = set(settings.collected_scenarios)
    try:
        with open_graph(settings) as graph:
            if not check:
                store |= {name: graph.store.count(Span.of(kind)) for name, kind in _COUNTED.items()}
            listening |= subscribed(graph.store)
    except StoreUnavailable as error:
        store["error"] = str(error)

    broker: dict[str, Any] = {"address": settings.broker and without_password(settings.broker)}
    if settings.broker:
        try:
            with open_queue(settings) as queue:
                broker |= {"queue": queue.name, "scenarios": sorted(listening), **queue.state()._asdict()}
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
            table((key, "none" if value is None else value) for key, value in facts.items())
    sys.exit("error" in store or "error" in broker)
