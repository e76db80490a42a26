import os
from collections import namedtuple
from contextlib import closing
from uuid import uuid4

import hypothesis
import pytest

from provtrace.store import open_store
from tests import containers, servers, workflow_tools
from tests.pipelines import Lab
from tests.program import Program
from tests.slurm import Slurm

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")
servers.Server.is_frugal = True

Need = namedtuple("Need", "what script installed fixtures")
_NEEDS = {
    "servers": Need(
        "servers, a browser or build tools",
        "scripts/install-servers",
        servers.installed,
        {"rabbitmq", "dgraph", "neo4j", "browser", "podman", "slurm"},
    ),
    "slurm": Need("Slurm, and root to start it", "scripts/install-servers", Slurm.installed, {"slurm"}),
    "workflows": Need("cwltool and DVC", "scripts/install-servers", workflow_tools.installed, {"tools"}),
    "containers": Need(
        "containers or an old SQLite",
        "scripts/install-containers",
        containers.installed,
        {"podman", "old_sqlite"},
    ),
}
_LONGEST = "test_faults.py", "test_stack.py", "test_collector.py"
_LEFT_OUT = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--fault-rounds", type=int, default=1, help="how often the fault run applies each fault")
    parser.addoption("--fault-seed", type=int, default=1, help="decides the order of the faults")
    parser.addoption(
        "--all",
        action="store_true",
        help="fail, and leave nothing out, if the servers or containers are missing",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: item.path.name not in _LONGEST)  # so that no worker is left alone with one
    for item in items:
        if _NEEDS["servers"].fixtures & set(item.fixturenames):
            item.add_marker("servers")
    config.stash[_LEFT_OUT] = remarks = []
    for name, need in _NEEDS.items():
        needing = [
            item for item in items if item.get_closest_marker(name) or need.fixtures & set(item.fixturenames)
        ]
        if need.installed() or not needing:
            continue
        if config.getoption("--all"):
            raise pytest.UsageError(f"Some tests need {need.what}. Run {need.script}.")
        items[:] = [item for item in items if item not in needing]
        config.hook.pytest_deselected(items=needing)
        remarks.append(
            f"Left out {len(needing)} tests that need {need.what}. "
            f"To include them, run {need.script} and test again."
        )


def pytest_terminal_summary(terminalreporter, config):
    for remark in config.stash.get(_LEFT_OUT, []):
        terminalreporter.write_line(remark)


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    for name in os.environ:
        if name.startswith("PROVTRACE_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PROVTRACE_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def rabbitmq(tmp_path_factory):
    with servers.RabbitMQ(tmp_path_factory.mktemp("rabbitmq")) as server:
        yield server


@pytest.fixture(scope="session")
def dgraph(tmp_path_factory):
    with servers.Dgraph(tmp_path_factory.mktemp("dgraph")) as server:
        yield server


@pytest.fixture(scope="session")
def neo4j(tmp_path_factory):
    with servers.Neo4j(tmp_path_factory.mktemp("neo4j")) as server:
        yield server


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    with Slurm(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def browser():
    from tests.browsing import chromium

    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    from tests.browsing import visiting

    with visiting(browser) as opener:
        yield opener


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    with containers.Podman(tmp_path_factory.mktemp("podman")) as engine:
        yield engine


@pytest.fixture(
    params=["sqlite", *(pytest.param(name, marks=pytest.mark.servers) for name in ("dgraph", "neo4j"))]
)
def empty_store(request, tmp_path):
    """Makes the address of an empty store, on each engine in turn."""
    if request.param != "sqlite":
        return request.getfixturevalue(request.param).empty
    return lambda: f"sqlite://{tmp_path}/{uuid4()}.db"


@pytest.fixture
def store(empty_store):
    with closing(open_store(empty_store())) as opened:
        yield opened


@pytest.fixture
def sqlite(tmp_path):
    """The store that `provtrace` opens by default."""
    with closing(open_store(f"{tmp_path}/home/provtrace.db")) as opened:
        yield opened


@pytest.fixture
def provtrace(tmp_path):
    """The installed program, in a folder of its own."""
    with closing(Program(tmp_path)) as program:
        yield program


@pytest.fixture
def tools(provtrace):
    """The program, with cwltool and DVC beside it."""
    provtrace.environment |= workflow_tools.environment(provtrace.environment["PATH"], provtrace.folder)
    return provtrace


@pytest.fixture
def brokered(provtrace, rabbitmq):
    """The program, with a broker, and a queue and scenario of its own."""
    name = uuid4().hex
    provtrace.set(broker=rabbitmq.url, queue=f"queue-{name}", scenario=f"scenario-{name}")
    return provtrace


@pytest.fixture
def lab(sqlite):
    return Lab(sqlite)
