"""Scenarios whose owners declare and delete their exchanges while the collector runs, on RabbitMQ 4 and 3."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from uuid import uuid4

import httpx
import pika
import pytest
from pika.exceptions import ChannelClosedByBroker

from provtrace.schema.identity import Kind
from tests import servers
from tests.servers import eventually, free_port

pytestmark = [pytest.mark.servers, pytest.mark.filterwarnings("ignore:.*BlockingConnection")]


@pytest.fixture(scope="module", params=[servers.CONDA, servers.OLD_RABBITMQ], ids=["4.2", "3.10"])
def broker(request, tmp_path_factory):
    with servers.RabbitMQ(tmp_path_factory.mktemp("managed"), programs=request.param, managed=True) as server:
        yield server


@pytest.fixture
def name():
    return uuid4().hex[:12]


@pytest.fixture
def managed(provtrace, broker, name):
    provtrace.set(broker=broker.url, broker_management=broker.management, queue=f"queue-{name}")
    provtrace.set(scenarios=f"{name}-*")
    return provtrace


@contextmanager
def owner(url):
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        yield channel


def publish(channel, exchange, count=1):
    for n in range(count):
        channel.basic_publish(exchange, f"fit.{uuid4().hex}.provenance", json.dumps({"output": n}))


def run_scenario(url, exchange, count=5):
    with owner(url) as channel:
        channel.exchange_declare(exchange, "topic")
        channel.queue_bind(channel.queue_declare("", exclusive=True).method.queue, exchange, "*.*.log")
        publish(channel, exchange, count)
        channel.exchange_delete(exchange)


def stored(program, count):
    eventually(lambda: program.count(Kind.STEP) == count)
    found = program.json("query", "{ scenarios { nodes { id activities { totalCount } } } }")
    return {each["id"]: each["activities"]["totalCount"] for each in found["data"]["scenarios"]["nodes"]}


def status(program):
    return program.json("status")["broker"]


def administer(broker, path, **body):
    url = f"{broker.management}/api/{path}"
    httpx.put(url, json=body, auth=("guest", "guest"), trust_env=False).raise_for_status()


@pytest.mark.parametrize("is_running", [True, False])
def test_a_pattern_collects_short_lived_exchanges_from_their_first_message(managed, broker, name, is_running):
    managed.collect() if is_running else managed("listen", f"{name}-*")
    exchanges = [f"{name}-{n}" for n in range(20)]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda exchange: run_scenario(broker.url, exchange), [*exchanges, f"other-{name}"]))
    if not is_running:
        assert "No collector is running" in status(managed)["gaps"][0]
        managed.collect()
    assert stored(managed, 100) == dict.fromkeys(exchanges, 5)
    eventually(lambda: status(managed)["scenarios"] == [f"{name}-*"])
    assert (status(managed)["gaps"], status(managed)["notListening"]) == ([], {})


def test_a_policy_that_is_set_by_hand_does_without_the_management_api(managed, broker, name):
    definition = json.dumps({"alternate-exchange": f"queue-{name}.unrouted"})
    broker.control("set_policy", "--apply-to", "exchanges", name, f"^{name}-", definition)
    managed.set(broker_management="")
    managed.collect().stop()
    run_scenario(broker.url, f"{name}-1")
    managed.collect()
    assert stored(managed, 5) == {f"{name}-1": 5}


def test_a_named_exchange_is_collected_from_its_first_message_each_time(managed, broker, name):
    managed.set(scenarios=name, create_exchanges=False)
    managed.start("collect").wait_for("not listening, retrying")
    for _ in range(3):
        run_scenario(broker.url, name)
    assert stored(managed, 15) == {name: 15}


def test_an_exchange_that_another_queue_takes_from_is_bound_and_a_late_binding_is_reported(
    managed, broker, name
):
    before, meanwhile, after = (f"{name}-{when}" for when in ("before", "meanwhile", "after"))
    with owner(broker.url) as channel:
        theirs = channel.queue_declare("", exclusive=True).method.queue

        def declare(exchange):
            channel.exchange_declare(exchange, "topic")
            channel.queue_bind(theirs, exchange, "#")

        declare(before)
        collector = managed.collect()
        eventually(lambda: before in status(managed)["scenarios"])
        assert status(managed)["gaps"] == []
        collector.stop()
        declare(meanwhile)
        managed.collect()
        declare(after)
        eventually(lambda: after in status(managed)["scenarios"])
        for exchange in (before, meanwhile, after):
            publish(channel, exchange)
        assert stored(managed, 3) == {before: 1, meanwhile: 1, after: 1}
        assert channel.queue_declare(theirs, passive=True).method.message_count == 3
    assert any(gap.startswith(f"{meanwhile}: What was published before") for gap in status(managed)["gaps"])


def test_no_message_goes_to_another_queue_alone_without_a_word(managed, broker, name):
    def run(exchange):
        with owner(broker.url) as channel:
            theirs = channel.queue_declare("", exclusive=True).method.queue
            channel.exchange_declare(exchange, "topic")
            channel.queue_bind(theirs, exchange, "#")
            publish(channel, exchange)
            channel.exchange_delete(exchange)

    def accounted_for():
        doubted = {gap.partition(":")[0] for gap in status(managed)["gaps"]}
        return doubted | stored(managed, managed.count(Kind.STEP)).keys()

    managed.collect()
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(run, exchanges := {f"{name}-{n}" for n in range(20)}))
    eventually(lambda: accounted_for() == exchanges)


@pytest.mark.parametrize("has_management", [True, False])
def test_an_exchange_that_its_owner_deleted_is_never_made_again(managed, broker, name, has_management):
    managed.set(scenarios=name, broker_management=broker.management if has_management else "")
    collector = managed.collect()
    with owner(broker.url) as channel:
        channel.exchange_delete(name)
        eventually(lambda: "deleted" in status(managed)["notListening"].get(name, ""))
        collector.kill()
        collector = managed.start("collect").wait_for("not listening, retrying")
        assert status(managed)["scenarios"] == []
        channel.exchange_declare(name, "topic", durable=False, auto_delete=True)
        collector.wait_for("listening")
        publish(channel, name)
    assert stored(managed, 1) == {name: 1}


@pytest.mark.parametrize("has_management", [True, False])
@pytest.mark.parametrize("kind", ["direct", "headers"])
def test_an_exchange_that_cannot_be_collected_is_reported(managed, broker, name, kind, has_management):
    managed.set(scenarios=name, broker_management=broker.management if has_management else "")
    with owner(broker.url) as channel:
        channel.exchange_declare(name, kind)
    assert f"a {kind} exchange" in managed("listen", name, status=1).stderr
    service = managed.start("serve", "--port", "0").wait_for("not listening, retrying")
    assert f"a {kind} exchange" in eventually(lambda: status(managed)["notListening"])[name]
    assert (status(managed)["scenarios"], service.events("listening")) == ([], [])
    assert service.get("/ready").status_code == 503
    assert f"{name}: It is a {kind} exchange" in managed("status").stdout


def test_status_names_what_the_brokers_set_up_lacks(managed, broker, name):
    administer(
        broker, f"policies/%2F/{name}", pattern=f"^{name}", definition={"alternate-exchange": "theirs"}
    )
    collector = managed.collect()
    (gap,) = eventually(lambda: [gap for gap in status(managed)["gaps"] if "policy" in gap])
    assert f'Add "alternate-exchange": "queue-{name}.unrouted"' in gap
    collector.stop()
    managed.set(broker_management="")
    managed.collect()
    eventually(lambda: "Set broker_management" in status(managed)["gaps"][0])


def test_a_pattern_on_a_broker_without_plugins_is_not_called_listening(brokered):
    brokered.set(scenarios="scn-*")
    brokered.start("collect").wait_for("not listening, retrying")
    cause = eventually(lambda: status(brokered)["notListening"])["scn-*"]
    assert all(fix in cause for fix in ("broker_management", "rabbitmq_event_exchange"))
    with owner(brokered.settings.broker) as channel, pytest.raises(ChannelClosedByBroker, match="NOT_FOUND"):
        channel.exchange_declare("scn-*", passive=True)


def test_status_shows_the_collectors_scenarios_and_not_its_own(brokered, name):
    brokered.start("collect", "--scenarios", f"{name}-a,{name}-b").wait_for("listening", 2)
    eventually(lambda: status(brokered)["scenarios"] == [f"{name}-a", f"{name}-b"])


def test_a_stopped_pattern_collects_no_more(managed, broker, name):
    managed.set(scenarios=f"{name}-kept")
    managed.collect()
    managed("listen", f"{name}-*")
    with owner(broker.url) as channel:
        channel.exchange_declare(f"{name}-old", "topic")
        eventually(lambda: f"{name}-old" in status(managed)["scenarios"])
        assert "pattern" in managed("listen", "--stop", f"{name}-old", status=2).stderr
        managed("listen", "--stop", f"{name}-*")
        run_scenario(broker.url, f"{name}-new")
        publish(channel, f"{name}-old")
        publish(channel, f"{name}-kept")
    assert stored(managed, 1) == {f"{name}-kept": 1}
    assert status(managed)["scenarios"] == [f"{name}-kept"]


def test_the_documented_permissions_are_enough(managed, broker, name):
    own = rf"queue-{name}(\..*)?"
    administer(broker, f"users/{name}", password="a/b+c", tags="policymaker")
    read = rf"^({own}|amq\.rabbitmq\.event|{name}-.*)$"
    administer(broker, f"permissions/%2F/{name}", configure=f"^{own}$", write=f"^{own}$", read=read)
    managed.set(broker=broker.url.replace("guest:guest", f"{name}:a/b+c"))
    managed.collect()
    run_scenario(broker.url, f"{name}-1")
    with owner(broker.url) as channel:
        channel.exchange_declare(f"{name}-2", "topic")
    assert stored(managed, 5) == {f"{name}-1": 5}
    eventually(lambda: status(managed)["scenarios"] == [f"{name}-*", f"{name}-2"])
    assert status(managed)["gaps"] == []


def test_what_the_broker_forbids_holds_up_no_other_message(managed, broker, name):
    allowed, forbidden = f"{name}-allowed", f"{name}-forbidden"
    managed("listen", allowed, forbidden)
    administer(broker, f"users/{name}", password="p", tags="")
    administer(broker, f"permissions/%2F/{name}", configure="", write=f"^{allowed}$", read="")
    administer(broker, f"topic-permissions/%2F/{name}", exchange=allowed, write="^fit", read="")
    for scenario, key in [(forbidden, "fit.1"), (allowed, "fit.2"), (allowed, "plot.3"), (allowed, "fit.4")]:
        managed(
            "emit", key, "{}", "--scenario", scenario, "--broker", f"amqp://127.0.0.1:{free_port()}", status=1
        )
    done = managed("flush", "--broker", broker.url.replace("guest:guest", f"{name}:p"), status=1)
    assert done.stderr.count("ACCESS_REFUSED") == 2
    assert managed.json("status")["spool"]["waiting"] == 2
    managed.collect()
    assert stored(managed, 2) == {allowed: 2}
