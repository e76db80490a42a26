"""From a full queue to the last commit."""

import threading
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import pydgraph

from benchmarks.report import compare
from provtrace.ingest.messages import prepare
from provtrace.ingest.writer import change_for
from provtrace.schema.identity import Kind
from provtrace.store import open_store
from provtrace.store.dgraph import build_mutation
from provtrace.transport.queue import open_queue
from tests.graphs import SETTINGS, workload
from tests.program import Program
from tests.servers import Dgraph, RabbitMQ

BATCH = SETTINGS.batch_size


def run(folder, scale):
    with RabbitMQ(folder / "rabbitmq") as rabbitmq, closing(Program(folder)) as program:
        program.set(broker=rabbitmq.url, home=folder, scenario="lab")
        program("listen", "lab")
        messages = list(workload(int(100_000 * scale)))
        compare(
            "Broker to SQLite",
            "messages/s",
            lambda: collect(program, messages, folder / f"{uuid4()}.db"),
            "only acknowledging",
            lambda: acknowledge(program, messages),
        )
        messages = messages[: len(messages) // 4]
        with Dgraph(folder / "dgraph") as dgraph:
            compare(
                "Broker to Dgraph",
                "messages/s",
                lambda: collect(program, messages, dgraph.empty()),
                "blind mutations",
                lambda: mutate_blindly(dgraph, messages),
            )


def collect(program, messages, store):
    program.set(store=store)
    program.count(Kind.STEP)  # creates the schema
    program.publish(messages)
    collector = program.collect()
    while sum(event["stored"] for event in collector.events("committed")) < len(messages):
        time.sleep(0.5)
    peak = collector.peak_memory()
    collector.stop()
    assert program.count(Kind.STEP) == len(messages)
    size = (
        f", {store.stat().st_size // len(messages):,} bytes stored a step" if isinstance(store, Path) else ""
    )
    print(f"  peak memory {peak / 1e6:.0f} MB{size}")
    first, last = collector.events("listening")[0], collector.events("committed")[-1]
    elapsed = datetime.fromisoformat(last["timestamp"]) - datetime.fromisoformat(first["timestamp"])
    return len(messages) / elapsed.total_seconds()


def acknowledge(program, messages):
    program.publish(messages)
    done = threading.Event()

    def receive(channel, method, *_):
        if method.delivery_tag % BATCH == 0 or method.delivery_tag == len(messages):
            channel.basic_ack(method.delivery_tag, multiple=True)
        if method.delivery_tag == len(messages):
            done.set()

    with open_queue(program.settings) as queue:
        channel = queue.connection.channel()
        channel.basic_qos(prefetch_count=4 * BATCH)
        started = time.perf_counter()
        channel.basic_consume(queue.name, receive)
        done.wait()
        return len(messages) / (time.perf_counter() - started)


def mutate_blindly(dgraph, messages):
    """The N-Quads that the collector sends, made off the clock, and sent with no look-up."""
    with closing(open_store(dgraph.empty())) as store:
        store.load([])
    stored, subjects, elapsed = {}, {}, 0
    with pydgraph.DgraphClientStub(dgraph.server) as stub:
        client = pydgraph.DgraphClient(stub)
        for start in range(0, len(messages), BATCH):
            rows = prepare(messages[start : start + BATCH], SETTINGS).rows
            change = change_for(rows, stored)
            mutation = build_mutation(change, subjects)
            started = time.perf_counter()
            assigned = client.txn().mutate(mutation, commit_now=True).uids
            elapsed += time.perf_counter() - started
            stored |= change.put
            subjects |= {uid: assigned[subjects[uid][2:]] for uid in rows if subjects[uid].startswith("_:")}
    return len(messages) / elapsed
