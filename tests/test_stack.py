"""The image and the compose stack, in containers. The tests share one stack, and run in order."""

import json
import os
import re
from contextlib import contextmanager, suppress
from xml.etree import ElementTree

import httpx
import pika
import pytest

from tests.containers import Stack
from tests.servers import eventually

PASSWORD = "a/b+c@d%2Fe%"
STRANGER = 4321

pytestmark = pytest.mark.filterwarnings("ignore:BlockingConnection")


@pytest.fixture(scope="module")
def stack(podman, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    stack = Stack(podman, folder, PROVTRACE_CONFIG="config.yaml", RABBITMQ_PASSWORD=PASSWORD)
    os.chown(folder / "config.yaml", STRANGER, STRANGER)
    (folder / "config.yaml").chmod(0o600)
    stack.build()
    stack.up()
    return stack


@pytest.fixture(autouse=True)
def _published_ports(stack):
    with stack.podman.network():
        yield


@contextmanager
def open_channel():
    login = pika.PlainCredentials("provtrace", PASSWORD)
    with pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", credentials=login)) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        yield channel


def publish(channel, exchange, source, result):
    body = json.dumps({"input": source, "output": result})
    channel.basic_publish(
        exchange, f"tool.making-{result}.provenance", body, pika.BasicProperties(delivery_mode=2), True
    )


def get(path, **options):
    return httpx.get(f"http://127.0.0.1{path}", trust_env=False, timeout=120, **options)


def ancestors(id):
    query = f'{{ entity(id: "{id}") {{ upstream {{ entities {{ nodes {{ id }} }} }} }} }}'
    entity = get("/graphql", params={"query": query}).json()["data"]["entity"]
    return entity and sorted(node["id"] for node in entity["upstream"]["entities"]["nodes"])


def assert_collects(exchange, result):
    def published():
        with suppress(pika.exceptions.AMQPChannelError), open_channel() as channel:
            publish(channel, exchange, "source", result)
            return True

    eventually(published)
    assert eventually(lambda: ancestors(result)) == ["source"]


def test_messages_become_a_lineage_and_a_picture(stack):
    with open_channel() as channel:
        publish(channel, "default", "flour", "dough")
        publish(channel, "default", "dough", "bread")
    assert eventually(lambda: ancestors("bread")) == ["dough", "flour"]
    picture = ElementTree.fromstring(get("/download?id=bread&format=svg").text)
    assert {"flour", "dough", "bread"} <= {text.strip() for text in picture.itertext()}


@pytest.mark.parametrize("service", ["collector", "api"])
def test_no_process_of_the_service_is_root(stack, service):
    statuses = stack.exec(service, "sh", "-c", "cat /proc/[0-9]*/status 2>/dev/null; true")
    assert set(re.findall(r"^[UG]id:\t(\d+)", statuses, re.MULTILINE)) == {"10001"}


def test_other_containers_and_probes_are_answered(stack):
    ask = "curl", "--silent", "--globoff", "--fail"
    assert '"Query"' in stack.exec("dgraph-zero", *ask, "http://api:8000/graphql?query={__typename}")
    assert get("/health", headers={"Host": "probe.example.org"}).status_code == 200


def test_listen_adds_a_scenario(stack):
    stack.exec("collector", "provtrace", "listen", "kitchen")
    assert_collects("kitchen", "soup")


def test_a_pattern_collects_exchanges_that_come_and_go(stack):
    stack.exec("collector", "provtrace", "listen", "scn-*")
    results = [f"result-{n}" for n in range(20)]
    with open_channel() as channel:
        for result in results:
            channel.exchange_declare(exchange := f"scn-{result}", "topic")
            publish(channel, exchange, "source", result)
            channel.exchange_delete(exchange)
    eventually(lambda: all(map(ancestors, results)))


def test_an_edit_of_the_config_file_adds_a_scenario_with_no_restart(stack):
    (stack.folder / "config.yaml").write_text("scenarios: [default, garden]")
    assert_collects("garden", "beans")
    (draft := stack.folder / "draft").write_text("scenarios: [default, cellar]")
    draft.chmod(0o640)
    draft.replace(stack.folder / "config.yaml")
    assert_collects("cellar", "cider")
    assert stack.compose("logs", "collector").count('"starting"') == 1


@pytest.mark.parametrize("path", ["", "mine.yaml", "etc/mine.yaml", "../mine.yaml", "/etc/a:b.yaml"])
def test_the_config_file_may_be_named_by_any_path(stack, tmp_path, path):
    named = Stack(stack.podman, tmp_path, PROVTRACE_CONFIG=path)
    (mount,) = (mount for mount in named.services()["config"]["volumes"] if mount["type"] == "bind")
    assert mount["source"] == os.path.normpath(tmp_path / (path or "config.yaml"))


def test_the_graph_and_the_scenarios_outlast_down_and_up(stack):
    stack.compose("down")
    stack.up()
    assert ancestors("bread") == ["dough", "flour"]
    assert_collects("kitchen", "stew")


def test_the_stack_runs_on_sqlite_too(stack):
    stack.variables["PROVTRACE_STACK_STORE"] = "/data/provtrace.db"
    stack.up("--no-deps", "collector", "api")
    assert_collects("default", "jam")
    assert ancestors("bread") is None


def test_a_recreated_container_opens_its_sqlite_volume_after_a_kill(stack):
    podman, volume, image = stack.podman, "--volume=own:/data", "provtrace-api"
    podman("run", "--detach", "--name=first", volume, image, "serve")
    podman("exec", "first", "provtrace", "emit", "tool.1", "-i", "milk", "-o", "cheese")
    eventually(lambda: '"committed"' in podman("logs", "first"))
    podman("rm", "--force", "--time=0", "first")
    assert "milk" in podman("run", "--rm", volume, image, "upstream", "cheese")
