"""From a full queue to the last commit."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from statistics import quantiles
from uuid import uuid4

import neo4j
import pika
import pydgraph

from benchmarks.report import compare, seconds
from provtrace.ingest.messages import prepare
from provtrace.ingest.writer import change_for
from provtrace.schema.identity import Kind
from provtrace.store.dgraph.transaction import Transaction as DgraphTransaction
from provtrace.store.dgraph.writing import Stored, mutation_for
from provtrace.store.neo4j.transaction import Transaction as Neo4jTransaction
from provtrace.transport.queue import open_queue
from tests.graphs import SETTINGS, message, workload
from tests.program import Program
from tests.servers import Dgraph, Neo4j, RabbitMQ, eventually

BATCH = SETTINGS.batch_size


def run(folder, scale):
    with RabbitMQ(folder / "rabbitmq") as rabbitmq, closing(Program(folder)) as program:
        program.set(broker=rabbitmq.url, home=folder, scenario="lab")
        program("listen", "lab")
        messages = list(workload(int(100_000 * scale)))
        rate = compare(
            "Broker to SQLite",
            "messages/s",
            lambda: collect(program, messages, folder / f"{uuid4()}.db"),
            "only acknowledging",
            lambda: acknowledge(program, messages),
        )
        latency(program, rate / 2, folder / "latency.db")
        wide = [
            message(f"s.{n}", input=[f"in-{n}-{k}" for k in range(1000)], output=n)
            for n in range(int(2000 * scale))
        ]
        print(f"With 1,000 new inputs each: {collect(program, wide, folder / 'wide.db'):,.0f} messages/s")
        into_servers(program, messages[: len(messages) // 4], folder)


def into_servers(program, messages, folder):
    for server, bare in (
        (Dgraph(folder / "dgraph"), mutate_blindly),
        (Neo4j(folder / "neo4j"), write_blindly),
    ):
        with server:
            bare(server, messages)  # a server that has just started is slower, whichever side meets it
            compare(
                f"Broker to {type(server).__name__}",
                "messages/s",
                lambda server=server: collect(program, messages, server.empty()),
                "the same rows, written blindly",
                partial(bare, server, messages),
            )
            if release := os.environ.get("RELEASE_FOLDER"):
                beside_release(program, messages, server, release)


def beside_release(program, messages, server, release):
    with closing(Program(program.folder / "release")) as earlier:
        earlier.folder.mkdir(exist_ok=True)
        earlier.environment = program.environment | {"PYTHONPATH": release}
        earlier.set(queue="earlier", scenario="old", home=earlier.folder, store=server.format_1([]))
        earlier.collect().stop()  # it declares its queue in another way
        compare(
            f"Broker to {type(server).__name__}",
            "messages/s",
            lambda: collect(program, messages, server.empty()),
            "the earlier release",
            lambda: collect(earlier, list(workload(len(messages), "old")), server.format_1([])),
        )


def collect(program, messages, store):
    program.set(store=store)
    if not isinstance(store, Path):
        program("status")  # creates the schema
    program.publish(messages)
    collector = program.collect()
    while sum(event["stored"] for event in collector.events("committed")) < len(messages):
        time.sleep(0.5)
    peak = collector.peak_memory()
    collector.stop()
    assert program.json("status")["store"]["messages"] == len(messages)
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
    stored, elapsed = {}, 0
    with pydgraph.DgraphClientStub(dgraph.server) as stub:
        for _, change in changes(dgraph, messages):
            txn = DgraphTransaction(pydgraph.DgraphClient(stub))
            mutation = mutation_for(txn, change, stored)
            started = time.perf_counter()
            assigned = txn.commit(mutation).uids
            txn = DgraphTransaction(pydgraph.DgraphClient(stub), read_only=True)
            txn.select(
                ["absent"], ""
            )  # a commit is answered before it is on the disk, and this waits for that
            elapsed += time.perf_counter() - started
            for uid, row in change.put.items():
                stored[uid] = Stored(assigned.get(uid) or stored[uid].node, row.time, row.document)
    return len(messages) / elapsed


def write_blindly(server, messages):
    """Likewise, the collector's Cypher statements and its commit. Its look-up and its Python are off the clock."""
    elapsed = 0

    class Timed(Neo4jTransaction):
        def _for_rows(self, statement, rows):
            nonlocal elapsed
            started = time.perf_counter()
            answer = super()._for_rows(statement, rows)
            elapsed += time.perf_counter() - started
            return answer

    with neo4j.GraphDatabase.driver(f"bolt://127.0.0.1:{server.port}") as driver, driver.session() as session:
        for number, (uids, change) in enumerate(changes(server, messages)):
            with session.begin_transaction() as txn:
                Timed(txn, uids, number * 10 * BATCH).apply(change)
                elapsed += seconds(txn.commit)
    return len(messages) / elapsed


def changes(server, messages):
    """Each batch's uids and change, all made before the first is sent, so that the server gets little rest."""
    server.answers(server.empty())  # creates the schema
    stored, made = {}, []
    for start in range(0, len(messages), BATCH):
        rows = prepare(messages[start : start + BATCH], SETTINGS).rows
        made.append((list(rows), change := change_for(rows, stored)))
        stored |= {uid: row.document for uid, row in change.put.items()}
    return made


def latency(program, rate, store, duration=10):
    """Publishes in bursts at this rate, and polls GraphQL for the first message of each."""
    program.set(store=store)
    service, messages = program.serve(), list(workload(int(rate * duration)))
    burst, sent, delays = int(rate / 20), SimpleQueue(), []

    def watch():
        for number, at in iter(sent.get, None):
            while not service.query(f'{{ entity(id: "data-{number}") {{ id }} }}')["entity"]:
                time.sleep(0.02)
            delays.append(time.perf_counter() - at)

    with open_queue(program.settings) as queue, ThreadPoolExecutor(1) as pool:
        channel, watching, began = queue.connection.channel(), pool.submit(watch), time.perf_counter()
        for start in range(0, len(messages), burst):
            time.sleep(max(0, began + start / rate - time.perf_counter()))
            sent.put((start, time.perf_counter()))
            for each in messages[start : start + burst]:
                channel.basic_publish(
                    each.exchange, each.routing_key, each.body, pika.BasicProperties(delivery_mode=2)
                )
        achieved = len(messages) / (time.perf_counter() - began)
        sent.put(None)
        watching.result()
    eventually(lambda: program.count(Kind.STEP) == len(messages))
    service.stop()
    middle, worst = (quantiles(delays, n=100)[place] / SETTINGS.batch_seconds for place in (49, 98))
    print(
        f"Publish to visible, at {achieved:,.0f} messages/s: median {middle:.1f} batch intervals, 99% {worst:.1f}"
    )
