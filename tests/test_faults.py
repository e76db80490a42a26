"""Seeded fault runs, several collectors, and collection under load. For a long run:

scripts/test tests/test_faults.py -k faults_lose --fault-rounds 20 --fault-seed 7
"""

import json
import os
import platform
import random
import re
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import pytest

from provtrace.errors import BrokerUnavailable
from provtrace.schema.identity import Kind
from provtrace.transport.publisher import Publisher
from provtrace.transport.queue import open_queue
from tests import servers
from tests.graphs import contents, message, overlapping, record, workload
from tests.program import http_client
from tests.servers import eventually

pytestmark = pytest.mark.servers

POISONOUS_BYTES = 200 * 2**20


def assert_undisturbed(program, confirmed, sqlite):
    good = [envelope for envelope in confirmed if not re.search(b"no time|poison", envelope.body)]
    eventually(lambda: program.count(Kind.STEP) + program.count(Kind.REJECTED) == len(confirmed), 600)
    record(sqlite, *good)
    with program.store() as store:
        assert contents(store) == contents(sqlite)


def poison(scenario):
    """It is valid, and takes far more than POISONOUS_BYTES to store."""
    return message(f"poison.{uuid4().hex}", scenario, input=[f"poison-{n}" for n in range(190_000)])


def kill_while_it_swells(program, collector):
    """As the kernel and a restart policy do, until the poison is set aside. Returns the collector that lives."""

    def is_set_aside():
        nonlocal collector
        status = Path(f"/proc/{collector.process.pid}/status").read_text()
        if 1024 * int(re.search(r"VmRSS:\s*(\d+)", status)[1]) > POISONOUS_BYTES:
            collector.kill()
            collector = program.start("collect")
        return any("storing it failed" in event["reason"] for event in collector.events("rejected"))

    collector.kill()
    collector = program.start("collect")
    eventually(is_set_aside, 300)
    return collector


class Faults:
    def __init__(self, program, broker, database, confirmed):
        self.program, self.broker, self.database, self.confirmed = program, broker, database, confirmed
        self.collector = program.collect()
        time.sleep(3)  # RabbitMQ 4.2 does not recover a quorum queue that it is killed just after making

    def until(self, event):
        self.collector.wait_for(event, len(self.collector.events(event)) + 1)

    def kill_the_collector(self):
        self.collector.kill()
        self.collector = self.program.collect()

    def kill_the_reader(self):
        def is_up():
            if not (reader := self.collector.reader()):
                self.publish([message(f"s.{uuid4().hex}", "default", padding=2**15 * ",") for _ in range(3)])
                self.until("committed")
            return reader

        os.kill(eventually(is_up), signal.SIGKILL)

    def send_poison(self):
        self.publish([message(f"s.{uuid4().hex}", "default")])  # while a collector is there to bind
        self.collector.kill()
        self.publish([poison("default")])
        self.collector = kill_while_it_swells(self.program, self.collector)

    def publish(self, messages):
        """The exchange may just have been replaced, and not be bound yet."""
        with Publisher(self.broker.url, 60) as publisher:
            eventually(lambda: not any(publisher.send(messages)))
        self.confirmed += messages

    def kill_the_broker(self):
        self.broker.kill()
        self.broker.start()

    def cut_connections(self):
        self.broker.control("close_all_connections", "fault")

    def recreate_the_exchange(self):
        with open_queue(self.program.settings) as queue:
            channel = queue.connection.channel()
            channel.exchange_delete(self.program.settings.scenario)
            channel.exchange_declare(self.program.settings.scenario, "topic", durable=True)

    def kill_the_store(self):
        self.database.kill()
        self.until("store unavailable, retrying")
        self.database.start()

    def pause_the_store_past_the_consumer_timeout(self):
        self.database.signal(signal.SIGSTOP)
        self.until("broker unavailable, retrying")
        self.database.signal(signal.SIGCONT)

    def fill_the_disk(self):
        """The collector may grow no file past its log's reach, which its database is well beyond."""
        limit = self.collector.log.stat().st_size + 20_000
        resource.prlimit(self.collector.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        self.until("store unavailable, retrying")
        resource.prlimit(self.collector.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    def all(self):
        shared = [
            self.kill_the_collector,
            self.kill_the_reader,
            self.send_poison,
            self.kill_the_broker,
            self.cut_connections,
            self.recreate_the_exchange,
        ]
        own = (
            [self.kill_the_store, self.pause_the_store_past_the_consumer_timeout]
            if self.database
            else [self.fill_the_disk]
        )
        return shared + own


@pytest.mark.parametrize(
    ("engine", "programs"),
    [
        *((engine, servers.CONDA) for engine in ("sqlite", "dgraph", "neo4j")),
        ("sqlite", servers.OLD_RABBITMQ),
    ],
    ids=["sqlite", "dgraph", "neo4j", "rabbitmq-3"],
)
def test_faults_lose_nothing(provtrace, sqlite, tmp_path, request, engine, programs):
    seed, rounds = (request.config.getoption(f"--fault-{name}") for name in ("seed", "rounds"))
    database = None if engine == "sqlite" else request.getfixturevalue(engine)
    confirmed, done = [], threading.Event()

    def publish():
        """As a careful producer does: again and again, until it is confirmed."""
        messages, pending = overlapping("default", seed), []
        with Publisher(broker.url, 5) as publisher:
            while pending or not done.is_set():
                pending = pending or [next(messages) for _ in range(10)]
                with suppress(BrokerUnavailable):
                    refusals = publisher.send(pending)
                    confirmed.extend(
                        sent for sent, refusal in zip(pending, refusals, strict=True) if not refusal
                    )
                    pending = [sent for sent, refusal in zip(pending, refusals, strict=True) if refusal]
                time.sleep(0.1)

    impatient = "-rabbit consumer_timeout 5000 -rabbit channel_tick_interval 500"
    with servers.RabbitMQ(tmp_path / "rabbitmq", impatient, programs=programs) as broker:
        provtrace.set(broker=broker.url, store=database.empty() if database else tmp_path / "faulty.db")
        faults = Faults(provtrace, broker, database, confirmed)
        publishing = threading.Thread(target=publish, daemon=True)
        publishing.start()
        try:
            for fault in random.Random(seed).sample(faults.all() * rounds, len(faults.all()) * rounds):
                faults.until("committed")
                fault()
            faults.until("committed")
        finally:
            done.set()
        publishing.join()
        assert_undisturbed(provtrace, confirmed, sqlite)
        eventually(lambda: provtrace.queue().waiting == 0)
        faults.collector.stop()


def test_three_collectors_on_three_replicas_whose_leader_dies(brokered, sqlite, tmp_path):
    with servers.Dgraph(tmp_path / "cluster", replicas=3) as cluster:
        leader = cluster.leader()
        survivors = [alpha for alpha in cluster.alphas if alpha != cluster.alphas[leader]]
        brokered.set(store=f"dgraph://{','.join([cluster.alphas[leader], *survivors])}", batch_size=50)
        collectors = [brokered.collect() for _ in range(3)]
        messages = overlapping(brokered.settings.scenario, 3)
        brokered.publish(confirmed := [next(messages) for _ in range(300)])
        for collector in collectors:
            collector.wait_for("committed")
        brokered.publish(more := [next(messages) for _ in range(1200)])  # twice what they prefetch
        assert brokered.queue().waiting > 0
        cluster.processes[1 + leader].kill()
        brokered.set(store=f"dgraph://{survivors[0]}")
        confirmed += more
        assert_undisturbed(brokered, confirmed, sqlite)
        for collector in collectors:
            collector.stop()


def test_collection_goes_on_under_50_clients_and_the_costliest_query(brokered):
    costliest = (
        "{ entities(first: 20000) { nodes { upstream { entities { nodes { derivatives { id } } } } } } }"
    )
    usual = '{ entity(id: "data-99") { upstream { entities { totalCount } } } }'
    messages = list(workload(15_000, brokered.settings.scenario))
    brokered.set(max_query_seconds=3600)  # the costliest must be refused for its size
    service, done = brokered.serve(), threading.Event()
    brokered.publish(messages[:5000])
    eventually(lambda: brokered.count(Kind.STEP) == 5000)

    def ask(http, query):
        """None if the look-up of tokens ran out of time, as on a stalled machine. No other cause is excused."""
        answer = http.post(f"{service.url}/graphql", json={"query": query}).text
        if "access cannot be checked" not in answer:
            return answer
        assert {event["cause"] for event in service.events("cannot check tokens")} == {
            "the store does not answer"
        }
        return None

    def client(query):
        answers = set()
        with http_client() as http:
            while not (answers and done.wait(0.2)):
                answers.add(eventually(lambda: ask(http, query), 600))
        return [json.loads(answer) for answer in answers]

    with ThreadPoolExecutor(50) as pool:
        heavy, *others = (pool.submit(client, query) for query in [costliest, *[usual] * 49])
        try:
            brokered.publish(messages[5000:])
            eventually(lambda: brokered.count(Kind.STEP) == len(messages), 600)
        finally:
            done.set()
    for answer in heavy.result():
        assert answer["errors"][0]["extensions"]["code"] == "LIMIT"
        assert re.search("max_query_(nodes|visits)", answer["errors"][0]["message"])
    right = [{"data": {"entity": {"upstream": {"entities": {"totalCount": 101}}}}}]
    assert [wrong for other in others if (wrong := other.result()) != right] == []
    eventually(lambda: "provtrace_messages_stored_total 15000.0" in service.get("/metrics").text)


def test_a_reader_that_is_killed_while_it_sends_is_replaced(brokered):
    messages = list(workload(40_000, brokered.settings.scenario))
    brokered("listen", brokered.settings.scenario)
    brokered.publish(messages)
    collector = brokered.collect()
    reader = eventually(collector.reader)

    def is_sending():
        """With the collector paused, a result that is larger than the pipe stays half sent."""
        collector.process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        number, *arguments = Path(f"/proc/{reader}/syscall").read_text().split()
        if number == {"x86_64": "1", "aarch64": "64"}[platform.machine()] and int(arguments[2], 16) > 2**16:
            return True
        collector.process.send_signal(signal.SIGCONT)
        return False

    eventually(is_sending)
    os.kill(reader, signal.SIGKILL)
    collector.process.send_signal(signal.SIGCONT)
    eventually(lambda: collector.reader() not in (None, reader))
    eventually(lambda: brokered.count(Kind.STEP) == len(messages))
    collector.stop()


def test_a_message_in_the_spool_that_keeps_killing_the_collector_is_set_aside(provtrace):
    for envelope in (message("s.before", output="a"), poison("lab"), message("s.after", output="b")):
        provtrace("emit", envelope.routing_key, "-", input=envelope.body.decode())
    kill_while_it_swells(provtrace, provtrace.start("collect"))
    eventually(lambda: (provtrace.count(Kind.STEP), provtrace.count(Kind.REJECTED)) == (2, 1))


def test_a_message_that_the_store_cannot_take_is_set_aside_and_its_neighbours_are_not(brokered, tmp_path):
    with servers.Neo4j(tmp_path / "neo4j", transaction_memory="16m") as neo4j:
        scenario = brokered.settings.scenario
        neo4j.run("CREATE CONSTRAINT FOR (n:Activity) REQUIRE n.name IS UNIQUE")
        brokered.set(store=neo4j.url)
        collector = brokered.collect()
        brokered.publish([message("s.first", scenario, activity={"name": "taken"})])
        collector.wait_for("committed")
        good = list(workload(200, scenario))
        clash = message("s.second", scenario, activity={"name": "taken"})
        huge = message("s.huge", scenario, input=list(range(20_000)))
        brokered.publish([*good[:50], clash, *good[50:100], huge, *good[100:]])
        eventually(lambda: brokered.count(Kind.STEP) + brokered.count(Kind.REJECTED) == 203, 600)
        reasons = {each["routingKey"]: each["reason"] for each in brokered.json("rejected")}
        assert reasons.keys() == {clash.routing_key, huge.routing_key}
        assert "already exists" in reasons[clash.routing_key]
        assert "memory.transaction" in reasons[huge.routing_key]
        collector.stop()

        brokered.set(broker="")
        brokered("emit", "s.third", '{"activity": {"name": "taken"}}')
        brokered("emit", "s.fourth", "-i", "a", "-o", "b")
        assert "1 message in the spool rejected" in brokered("upstream", "b").stderr


def test_sigterm_ends_a_collector_whose_commit_hangs(brokered, neo4j):
    brokered.set(store=neo4j.empty())
    collector = brokered.collect()
    neo4j.signal(signal.SIGSTOP)
    try:
        brokered.publish([message(scenario=brokered.settings.scenario)])
        time.sleep(1)  # until the batch is due
        collector.stop()
    finally:
        neo4j.signal(signal.SIGCONT)
    eventually(lambda: brokered.queue().waiting == 1)


def test_the_reader_process_does_not_outlive_a_killed_collector(brokered):
    brokered("listen", brokered.settings.scenario)
    brokered.publish(list(workload(4000, brokered.settings.scenario)))
    collector = brokered.start("collect").wait_for("committed", 3)
    helpers = collector.children()
    assert helpers
    collector.kill()

    def is_gone(pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            return ") Z " in Path(f"/proc/{pid}/stat").read_text()
        return True

    eventually(lambda: all(map(is_gone, helpers)))
