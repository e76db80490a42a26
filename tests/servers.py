"""Real RabbitMQ, Dgraph and Neo4j servers, on loopback and in a folder of their own. Benchmarks use them too."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import neo4j
import pydgraph

from provtrace.errors import ProvtraceError
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from provtrace.settings import Settings
from provtrace.store import open_store
from provtrace.transport.queue import open_queue

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "provtrace")
CONDA = CACHE / "conda" / "bin"
OLD_RABBITMQ = CACHE / "rabbitmq-3.10.8" / "bin"
DGRAPH = CACHE / "dgraph-25.4.0"
NEO4J = CACHE / "neo4j-5.26.30"
OLD_GLIBC = CACHE / "glibc-2.17" / "x86_64-conda-linux-gnu" / "sysroot"
CHROMIUM = shutil.which("chromium")


def installed():
    programs = "chromium", "make", "gcc", "gfortran", "musl-gcc", "strace", "time", "mpirun", "mpicc"
    cached = CONDA / "rabbitmq-server", CONDA / "docker-compose", OLD_RABBITMQ, DGRAPH, NEO4J, OLD_GLIBC
    return all(map(shutil.which, programs)) and all(path.exists() for path in cached)


def eventually(check, seconds=90):
    """Returns the first true result. The deadline only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.thread_time()
        try:
            if result := check():
                return result
        except ProvtraceError as error:
            result = error
        assert time.monotonic() < deadline, f"gave up waiting; the last result was {result!r}"
        cost = time.thread_time() - began
        time.sleep(min(max(0.05, 20 * cost), 1))  # a costly check is made less often


def free_port(*gaps):
    """A free port, with free ports at these distances above it, all below the range that clients take."""
    while True:
        port = random.SystemRandom().randrange(10_000, 27_000)
        with suppress(OSError):
            for gap in (0, *gaps):
                socket.create_server(("127.0.0.1", port + gap)).close()
            return port


class Server:
    """Each kind takes `tls`, the files of a key and of its certificate, and then has a `tls_url`."""

    is_frugal = False
    """Whether to spare the processor in a short life, at the cost of top speed. Tests do, and benchmarks do not."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def spawn(self, *command, **options):
        with (self.folder / "output.log").open("a") as log:
            process = subprocess.Popen(
                [str(word) for word in command], stdout=log, stderr=log, start_new_session=True, **options
            )
        self.processes.append(process)

    def configure(self, name, settings):
        (self.folder / name).write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))

    def signal(self, number):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        while self.processes:
            self.processes.pop().wait()


class RabbitMQ(Server):
    def __init__(self, folder, erlang_flags="", tls=None, programs=CONDA, managed=False):
        """A `managed` one has the plugins that the docs ask for. A third file in `tls` vouches for clients."""
        super().__init__(folder)
        self.port, self.programs = free_port(1, 2, 3, 4), programs
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}"
        (folder / "plugins").write_text(
            "[rabbitmq_management,rabbitmq_event_exchange]." if managed else "[]."
        )
        settings = {
            "listeners.tcp.1": f"127.0.0.1:{self.port}",
            "distribution.listener.interface": "127.0.0.1",
        }
        if tls:
            self.tls_url = f"amqps://guest:guest@localhost:{self.port + 3}"
            settings["listeners.ssl.1"] = f"127.0.0.1:{self.port + 3}"
            settings |= {"ssl_options.keyfile": tls[0], "ssl_options.certfile": tls[1]}
        if tls and tls[2:]:
            settings |= {"ssl_options.cacertfile": tls[2], "ssl_options.verify": "verify_peer"}
            settings["ssl_options.fail_if_no_peer_cert"] = "true"
        self.management = f"http://127.0.0.1:{self.port + 4}" if managed else None
        if managed:
            settings |= {"management.tcp.ip": "127.0.0.1", "management.tcp.port": self.port + 4}
        self.configure("rabbitmq.conf", settings)
        if self.is_frugal:
            erlang_flags += " +S 1:1 +SDcpu 1:1 +sbwt none +sbwtdcpu none +sbwtdio none"
        self.environment = {
            "PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(self.port + 1),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": erlang_flags,
            "RABBITMQ_DIST_PORT": str(self.port + 2),
            "RABBITMQ_NODENAME": f"rabbit{self.port}@localhost",
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        }

    def start(self):
        self.spawn(self.programs / "epmd", env=self.environment)
        eventually(
            lambda: (
                subprocess.run(
                    [self.programs / "epmd", "-names"], env=self.environment, capture_output=True
                ).stdout
            )
        )
        self.spawn(self.programs / "rabbitmq-server", env=self.environment)
        eventually(self._answers)

    def control(self, *arguments):
        subprocess.run(
            [self.programs / "rabbitmqctl", *arguments], env=self.environment, check=True, capture_output=True
        )

    def _answers(self):
        with open_queue(Settings(broker=self.url)) as queue:
            return queue.state()


def _format_1_graph(documents):
    """The nodes, the term of each one's kind, which notes lack, and an edge from each step to its activity."""
    nodes = [json.loads(document) for document in documents]
    notes = Kind.COVERAGE, Kind.SUSPECTS, Kind.TOKENS
    terms = [None if node["uid"].startswith(notes) else node["uid"][:3] for node in nodes]
    edges = [(node["uid"], node["activity"]) for node in nodes if node["is"] == "step"]
    return nodes, terms, edges


class Database(Server):
    def answers(self, url=None):
        with closing(open_store(url or self.url)) as store:
            return store.count(Span.of(Kind.SCENARIO)) >= 0


class Dgraph(Database):
    def __init__(self, folder, replicas=1, tls=None):
        """With `tls`, it asks for a login too."""
        super().__init__(folder)
        gaps = [thousands + replica for thousands in range(0, 5000, 1000) for replica in range(replicas)]
        self.offset = free_port(*gaps) - 5080
        self.alphas = [f"127.0.0.1:{9080 + self.offset + replica}" for replica in range(replicas)]
        self.server, self.url = self.alphas[0], f"dgraph://{','.join(self.alphas)}"
        self._address, self._flags = "dgraph://{}", []
        if tls:
            (folder / "secret").write_text(os.urandom(16).hex())
            self._flags = ["--tls", f"server-key={tls[0]}; server-cert={tls[1]}; ca-cert={tls[1]}"]
            self._flags += ["--acl", f"secret-file={folder / 'secret'}"]
            self._address = "dgraph://groot:password@{}?sslmode=verify-ca"
            self.tls_url = self._address.format(self.server.replace("127.0.0.1", "localhost"))

    def start(self):
        """`processes` has the zero, and then each alpha."""
        zero = f"127.0.0.1:{5080 + self.offset}"
        self._start("zero", 0, "--my", zero, "--replicas", len(self.alphas))
        for replica in range(len(self.alphas)):
            self._start(
                "alpha",
                replica,
                "--my",
                f"127.0.0.1:{7080 + self.offset + replica}",
                "--zero",
                zero,
                *self._flags,
            )
        for alpha in self.alphas:
            eventually(lambda alpha=alpha: self.answers(self._address.format(alpha)))

    def empty(self):
        with pydgraph.DgraphClientStub(self.server) as stub:
            pydgraph.DgraphClient(stub).alter(pydgraph.Operation(drop_op="DATA"), timeout=120)
        return self.url

    def format_1(self, documents):
        """Empty it, and store these documents as version 0.1.0 did."""
        schema = """<pt.format>: int .
            <pt.uid>: string @index(exact) @upsert .
            <pt.document>: string .
            <pt.terms>: [string] @index(exact) ."""
        labels = """wasGeneratedBy used reliedOn wasDerivedFrom wasPairedBy drewOn wasFedBy wasPartOf wasCalledBy
            wasAssociatedWith wasAttributedTo actedOnBehalfOf"""
        schema += "".join(f"\n<pt.{label}>: [uid] @reverse ." for label in labels.split())
        nodes, terms, edges = _format_1_graph(documents)
        self.empty()
        with pydgraph.DgraphClientStub(self.server) as stub:
            client, mutation = pydgraph.DgraphClient(stub), pydgraph.Mutation()
            client.alter(pydgraph.Operation(schema=schema), timeout=120)
            first, _ = client.allocate_uids(len(nodes) + 1)  # so that they arrive in this order
            subjects = {node["uid"]: hex(number) for number, node in enumerate(nodes, first)}
            mutation.set.add(subject="_:store", predicate="pt.format").object_value.int_val = 1
            for node, term, document in zip(nodes, terms, documents, strict=True):
                for name, value in ("uid", node["uid"]), ("document", document), ("terms", term):
                    if value:
                        quad = mutation.set.add(subject=subjects[node["uid"]], predicate=f"pt.{name}")
                        quad.object_value.str_val = value
            for step, activity in edges:
                if activity in subjects:
                    mutation.set.add(
                        subject=subjects[step], predicate="pt.wasPartOf", object_id=subjects[activity]
                    )
            client.txn().mutate(mutation, commit_now=True)
        return self.url

    def query(self, text, **variables):
        """The answer to a query in DQL."""
        with pydgraph.DgraphClientStub(
            self.server, options=[("grpc.max_receive_message_length", -1)]
        ) as stub:
            named = {f"${name}": value for name, value in variables.items()}
            return json.loads(pydgraph.DgraphClient(stub).txn(read_only=True).query(text, named).json)

    def leader(self):
        """The number of the alpha that leads."""
        state = httpx.get(f"http://127.0.0.1:{6080 + self.offset}/state", trust_env=False).json()
        (leader,) = (member for member in state["groups"]["1"]["members"].values() if member["leader"])
        return int(leader["addr"].rpartition(":")[2]) - 7080 - self.offset

    def _start(self, role, replica, *flags):
        (folder := self.folder / f"{role}-{replica}").mkdir(exist_ok=True)
        quiet = ["--bindall=false", "--telemetry", "reports=false", "--survive", "filesystem"]
        self.spawn(DGRAPH, role, "--cwd", folder, "-o", self.offset + replica, *flags, *quiet)


class Neo4j(Database):
    def __init__(self, folder, tls=None, transaction_memory=0):
        super().__init__(folder)
        self.port = free_port()
        self.url = f"neo4j://neo4j:neo4j@127.0.0.1:{self.port}"
        settings = {
            "server.default_listen_address": "127.0.0.1",
            "server.default_advertised_address": "127.0.0.1",
            "server.bolt.enabled": "true",
            "server.bolt.listen_address": f":{self.port}",
            "server.bolt.advertised_address": f":{self.port}",
            "server.http.enabled": "false",
            "server.memory.pagecache.size": "1g",
            "db.memory.transaction.max": transaction_memory,  # 0 is no limit
            "dbms.security.auth_enabled": "false",
            "dbms.usage_report.enabled": "false",
        }
        if tls:
            self.tls_url = f"neo4j+s://neo4j:neo4j@localhost:{self.port}"
            policy = {"enabled": "true", "client_auth": "NONE", "base_directory": folder}
            policy |= {"private_key": tls[0], "public_certificate": tls[1]}
            settings |= {f"dbms.ssl.policy.bolt.{key}": value for key, value in policy.items()}
            settings["server.bolt.tls_level"] = "OPTIONAL"
        self.configure("neo4j.conf", settings)

    def start(self):
        folders = f"--home-dir={self.folder}", f"--config-dir={self.folder}"
        frugal = ["-XX:+UseSerialGC", "-Xms1g", "-Xverify:none", "-XX:TieredStopAtLevel=1"]
        frugal.append("-XX:ReservedCodeCacheSize=240m")  # the flag before would shrink it to 48 MB
        java = "java", "-Xmx3g", *(frugal if self.is_frugal else ())
        self.spawn(*java, "-cp", f"{NEO4J}/*", "org.neo4j.server.CommunityEntryPoint", *folders)
        eventually(self.answers, 180)

    def run(self, query, **parameters):
        with (
            neo4j.GraphDatabase.driver(f"bolt://127.0.0.1:{self.port}") as driver,
            driver.session() as session,
        ):
            return session.run(query, parameters).values()

    def empty(self):
        self.run("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 20000 ROWS")
        return self.url

    def format_1(self, documents):
        """Empty it, and store these documents as version 0.1.0 did."""
        nodes, terms, edges = _format_1_graph(documents)
        self.empty()
        for (name,) in self.run("SHOW INDEXES YIELD name WHERE name ENDS WITH '_id'"):
            self.run(f"DROP INDEX {name}")
        for definition in (
            "CONSTRAINT provtrace_store IF NOT EXISTS FOR (s:ProvtraceStore) REQUIRE s.name IS UNIQUE",
            "CONSTRAINT provtrace_uid IF NOT EXISTS FOR (n:Provtrace) REQUIRE n.uid IS UNIQUE",
            "INDEX provtrace_term IF NOT EXISTS FOR (t:ProvtraceTerm) ON t.entry",
        ):
            self.run(f"CREATE {definition}")
        self.run("CREATE (:ProvtraceStore {name: 'store', format: 1, position: $last})", last=len(nodes))
        rows = [
            {
                "label": node["is"].title(),
                "entries": [f"{term}\t{position:012x} {node['uid']}"] if term else [],
                "node": {
                    "uid": node["uid"],
                    "id": node.get("id"),
                    "position": position,
                    "document": document,
                },
            }
            for position, (node, term, document) in enumerate(zip(nodes, terms, documents, strict=True), 1)
        ]
        self.run(
            """UNWIND $rows AS row CREATE (n:Provtrace:$(row.label)) SET n = row.node
            FOREACH (entry IN row.entries | CREATE (:ProvtraceTerm {entry: entry}))""",
            rows=rows,
        )
        self.run(
            """UNWIND $edges AS edge MATCH (a:Provtrace {uid: edge[0]}), (b:Provtrace {uid: edge[1]})
            CREATE (a)-[:WAS_PART_OF]->(b)""",
            edges=edges,
        )
        return self.url
