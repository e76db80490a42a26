"""The collector as a process, with a real broker and real stores."""

import asyncio
import signal
import sqlite3
from contextlib import closing

import aio_pika
import pytest

from provtrace.schema.envelope import Envelope
from provtrace.schema.identity import Kind
from provtrace.store import open_store
from provtrace.transport.queue import open_queue
from tests import servers
from tests.graphs import contents, downstream, message, record, upstream, workload
from tests.servers import eventually
from tests.test_message import BAD_BODIES, ODD_IDS


def stored(program, count):
    eventually(lambda: program.count(Kind.STEP) == count, 300)


def deep_headers():
    headers = {}
    for _ in range(40):
        headers = {"deep": headers}
    return headers


def break_the_store(program):
    """Makes every commit fail, and returns what mends that. A lock would take half a minute to fail one."""

    def execute(statement):
        path = program.settings.store_address.removeprefix("sqlite://")
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as db:
            while True:  # SQLite's own waiting backs off, and would miss the gaps between commits
                try:
                    return db.execute(statement)
                except sqlite3.OperationalError as error:
                    if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                        raise

    execute("CREATE TRIGGER outage BEFORE INSERT ON nodes BEGIN SELECT RAISE(ABORT, 'outage'); END")
    return lambda: execute("DROP TRIGGER outage")


def test_nothing_is_lost_when_the_collector_the_store_and_the_broker_die(
    brokered, rabbitmq, sqlite, tmp_path
):
    """test_faults.py does this to Dgraph and Neo4j."""
    messages = list(workload(8000, brokered.settings.scenario))
    brokered.set(store=f"sqlite://{tmp_path}/collected.db", batch_size=80)
    brokered("listen", brokered.settings.scenario)
    brokered.publish(messages)

    brokered.collect().wait_for("committed", 5).kill()
    collector = brokered.collect().wait_for("committed", 5)
    bring_back = break_the_store(brokered)
    collector.wait_for("store unavailable, retrying")
    bring_back()
    collector.wait_for("committed", len(collector.events("committed")) + 5)
    collector.process.send_signal(signal.SIGSTOP)  # so that work is sure to be left when the broker dies
    assert brokered.queue().waiting > 0
    rabbitmq.kill()
    collector.process.send_signal(signal.SIGCONT)
    collector.wait_for("broker unavailable, retrying")
    rabbitmq.start()

    stored(brokered, len(messages))
    record(sqlite, *messages)
    with brokered.store() as store:
        assert contents(store) == contents(sqlite)
    eventually(lambda: brokered.queue().waiting == 0)
    collector.stop()


def test_bad_messages_among_good_ones(brokered, empty_store):
    brokered.set(store=empty_store())
    scenario = brokered.settings.scenario
    collector = brokered.collect()
    bad = [Envelope(scenario, "s.p.provenance", body) for body in BAD_BODIES.values()]
    sources = {f"out-{n}": id for n, id in enumerate([*ODD_IDS, *"abcdefg"])}
    good = [message(scenario=scenario, input=[id], output=output) for output, id in sources.items()]
    brokered.publish([envelope for pair in zip(bad, good, strict=True) for envelope in pair])
    stored(brokered, len(good))
    collector.stop()

    reasons = [rejected["reason"] for rejected in brokered.json("rejected")]
    assert len(reasons) == len(bad)
    assert all(any(cause in reason for reason in reasons) for cause in BAD_BODIES)
    with brokered.store() as store:
        assert [upstream(store, output) for output in sources] == [{id} for id in sources.values()]
    assert brokered.queue().waiting == 0


def test_sigterm_leaves_each_message_either_stored_or_queued(brokered):
    brokered.set(batch_size=50)
    brokered("listen", brokered.settings.scenario)
    brokered.publish(list(workload(5000, brokered.settings.scenario)))
    collector = brokered.collect().wait_for("committed")
    collector.stop()
    assert collector.events("stopped")
    eventually(lambda: brokered.count(Kind.STEP) + brokered.queue().waiting == 5000)


def test_a_backlog_of_large_messages_stays_in_the_broker(brokered):
    scenario = brokered.settings.scenario
    brokered("listen", scenario)
    body = b'{"timestamp": "noon"}' + 2**20 * b" "
    for start in range(0, 200, 50):
        brokered.publish([Envelope(scenario, f"s.{start + n}.provenance", body) for n in range(50)])
    bring_back = break_the_store(brokered)
    collector = brokered.collect().wait_for(
        "store unavailable, retrying", 6
    )  # six seconds, to read all it will
    held = collector.peak_memory()
    bring_back()
    eventually(lambda: brokered.count(Kind.REJECTED) == 200)
    assert held < 200 * 2**20  # the backlog alone, all of which is within the prefetch


def test_a_batch_is_cut_by_size_or_else_by_time(brokered):
    brokered.set(batch_size=10, batch_seconds=2)
    brokered("listen", brokered.settings.scenario)
    brokered.publish(list(workload(23, brokered.settings.scenario)))
    collector = brokered.collect().wait_for("committed", 3)
    assert [event["stored"] for event in collector.events("committed")] == [10, 10, 3]


def test_other_consumers_keep_their_messages_and_their_exchange(brokered):
    scenario = brokered.settings.scenario
    with open_queue(brokered.settings) as queue:
        theirs = queue.connection.channel()
        theirs.exchange_declare(scenario, "topic", durable=False, auto_delete=True)
        own_queue = theirs.queue_declare("", exclusive=True).method.queue
        theirs.queue_bind(own_queue, scenario, "#")
        collector = brokered.collect()
        brokered.publish(
            [Envelope(scenario, "s.p.log", b"theirs alone"), message("s.p.1", scenario, output="x")]
        )
        collector.wait_for("committed")
        assert theirs.queue_declare(own_queue, passive=True).method.message_count == 2
    assert (brokered.count(Kind.STEP), brokered.count(Kind.REJECTED)) == (1, 0)


def test_scenarios_are_added_without_a_restart(brokered, tmp_path):
    first, second, third = (f"{brokered.settings.scenario}-{n}" for n in range(3))
    config = tmp_path / "settings.yaml"
    config.write_text(f"scenarios: [{first}]")
    brokered.set(config=config)
    collector = brokered.collect()
    config.write_text("scenarios: [")
    collector.wait_for("config file ignored until it is fixed")
    config.write_text(f"scenarios: [{first}, {second}]")
    collector.wait_for("listening", 2)
    brokered("listen", third)
    for n, scenario in enumerate([first, second, third]):
        brokered("emit", "s.p", "-i", n, "-o", n + 1, "--scenario", scenario)
    stored(brokered, 3)

    brokered("listen", "--stop", third)
    assert "no queue took it" in brokered("emit", "s.p", "{}", "--scenario", third, status=1).stderr


def test_a_deleted_exchange_is_waited_for_and_bound_again(brokered):
    scenario = brokered.settings.scenario
    brokered.set(create_exchanges=False)
    collector = brokered.start("collect")
    with open_queue(brokered.settings) as queue:
        owner = queue.connection.channel()
        for round in (1, 2):
            collector.wait_for("not listening, retrying", round)
            owner.exchange_declare(scenario, "topic", durable=False)
            collector.wait_for("listening", round)
            brokered("emit", "s.p", "-o", round)
            owner.exchange_delete(scenario)
    stored(brokered, 2)


def test_a_message_survives_more_redeliveries_than_the_default_limit(brokered):
    brokered("listen", brokered.settings.scenario)
    brokered.publish([message(scenario=brokered.settings.scenario, output="x")])
    with open_queue(brokered.settings) as queue:
        for _ in range(25):
            channel = queue.connection.channel()
            eventually(lambda channel=channel: channel.basic_get(queue.name)[0])
            channel.close()
    brokered.collect()
    stored(brokered, 1)


def test_a_message_with_undecodable_headers_is_collected_all_the_same(brokered):
    brokered.collect()

    async def publish():  # pika would not encode them either
        async with await aio_pika.connect(brokered.settings.broker) as connection:
            exchange = await (await connection.channel()).get_exchange(brokered.settings.scenario)
            await exchange.publish(aio_pika.Message(b"{}", headers=deep_headers()), "s.p.provenance")

    asyncio.run(publish())
    stored(brokered, 1)


@pytest.mark.servers
@pytest.mark.parametrize("programs", [servers.CONDA, servers.OLD_RABBITMQ], ids=["4.2", "3.10"])
def test_a_queue_from_format_1_is_kept_and_its_dead_letters_are_collected(provtrace, tmp_path, programs):
    """On RabbitMQ 3, such a queue gives up on a message the first time that it is put back."""
    arguments = {"x-queue-type": "quorum", "x-delivery-limit": -1, "x-dead-letter-exchange": ""}
    arguments["x-dead-letter-routing-key"] = "provtrace.undecodable"

    async def leave_dead_letters():
        async with await aio_pika.connect(broker.url) as connection:
            channel = await connection.channel()
            await channel.declare_queue(
                "provtrace.undecodable", durable=True, arguments={"x-queue-type": "quorum"}
            )
            queue = await channel.declare_queue("provtrace", durable=True, arguments=arguments)
            await queue.bind(
                exchange := await channel.declare_exchange("lab", "topic", durable=True), "#.provenance"
            )
            for n, headers in enumerate([{}, deep_headers()]):
                await exchange.publish(aio_pika.Message(b"{}", headers=headers), f"s.dead-{n}.provenance")
                await (await queue.get()).reject()

    with servers.RabbitMQ(tmp_path / "rabbitmq", programs=programs) as broker:
        provtrace.set(broker=broker.url, scenario="lab", batch_size=100)
        asyncio.run(leave_dead_letters())
        eventually(lambda: provtrace.queue().undecodable == 2)
        provtrace.publish(list(workload(5000)))
        provtrace.collect().wait_for("committed", 2).stop()
        provtrace.collect()
        stored(provtrace, 5002)
        dead = provtrace.json("find", "dead-*")["activities"]
        assert [(each["scenario"], each["id"]) for each in dead] == [("lab", "dead-0"), ("lab", "dead-1")]
        eventually(lambda: provtrace.queue()[::2] == (0, 0))


def test_what_no_queue_took_is_an_error_and_waits_for_flush(brokered):
    refusal = brokered("emit", "s.p", '{"input": "a", "output": "b"}', status=1).stderr
    assert f"provtrace listen {brokered.settings.scenario}" in refusal
    brokered("flush", status=1)
    assert brokered("status", "--broker", brokered.settings.broker).stdout.endswith("waiting  1\n")
    brokered.collect()
    assert brokered("flush").stdout == "1 message sent.\n"
    stored(brokered, 1)
    assert brokered.json("status")["spool"]["waiting"] == 0


def test_a_blocked_broker_is_not_waited_for(brokered, rabbitmq):
    brokered("listen", brokered.settings.scenario)
    brokered.set(broker_timeout=1)
    rabbitmq.control("set_vm_memory_high_watermark", "0")
    try:
        assert "no confirm in 1 s" in brokered("emit", "s.p", "{}", status=1).stderr
    finally:
        rabbitmq.control("set_vm_memory_high_watermark", "0.6")


def test_readiness_follows_the_broker_and_the_store(brokered, rabbitmq, dgraph):
    brokered.set(store=dgraph.empty())
    service = brokered.serve()
    for server, part in [(rabbitmq, "broker"), (dgraph, "store")]:
        server.signal(signal.SIGSTOP)
        try:
            eventually(lambda part=part: service.get("/health").json()[part] == "down")
            assert (service.get("/health").status_code, service.get("/ready").status_code) == (200, 503)
        finally:
            server.signal(signal.SIGCONT)
        eventually(lambda: service.get("/ready").is_success)
    well = {"status": "ok", "store": "up", "broker": "up", "collector": "up"}
    eventually(lambda: service.get("/ready").json() == well)


@pytest.mark.parametrize("command", [["status"], ["emit", "s.p", "{}"], ["listen", "x"]])
def test_a_wrong_password_is_reported_and_not_printed(brokered, command):
    done = brokered(*command, "--broker", brokered.settings.broker.replace(":guest@", ":hunter2@"), status=1)
    assert "ACCESS_REFUSED" in done.stdout + done.stderr
    assert "hunter2" not in done.stdout + done.stderr


def test_with_no_broker_the_service_collects_the_spool(provtrace):
    service = provtrace.serve()
    provtrace("emit", "s.p", "-i", "a", "-o", "b")
    service.wait_for("committed").stop()
    with closing(open_store(provtrace.settings.store_address)) as store:
        assert downstream(store, "a") == {"b"}
