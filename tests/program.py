"""Runs `provtrace` as users do: in processes of its own."""

import json
import os
import re
import subprocess
import sys
from contextlib import chdir, closing, suppress
from pathlib import Path

import httpx

from provtrace.connection import open_library
from provtrace.schema.terms import Span
from provtrace.settings import load_settings
from provtrace.store import open_store
from provtrace.transport.publisher import Publisher
from provtrace.transport.queue import open_queue
from tests.servers import eventually

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
_CERTIFICATES = httpx.create_ssl_context(trust_env=False)  # slow to load


def http_client():
    """It reuses no connection, since a stalled server drops an idle one just as a request arrives on it."""
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.Client(timeout=600, trust_env=False, limits=limits, verify=_CERTIFICATES)


class Program:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        self.launcher = lambda folder: []
        """What goes before each command that is to run in that folder."""
        self._services = []

    def set(self, **settings):
        self.environment |= {f"PROVTRACE_{key.upper()}": str(value) for key, value in settings.items()}

    @property
    def settings(self):
        return load_settings(environ=self.environment)

    def __call__(self, *arguments, status=0, **options):
        return self.run(["provtrace", *map(str, arguments)], status, **options)

    def shell(self, script, status=0, **options):
        return self.run(["bash", "-euc", script], status, **options)

    def run(self, command, status=0, **options):
        options = {"cwd": self.folder, "env": self.environment, "text": True, "timeout": 600} | options
        done = subprocess.run([*self.launcher(options["cwd"]), *command], capture_output=True, **options)
        assert done.returncode == status, (done.stdout, done.stderr)
        assert "Traceback" not in str(done.stderr), done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def names(self, direction, start, part="entities"):
        """The names of what a walk finds."""
        return sorted(node["name"] or node["id"] for node in self.json(direction, start)[part])

    def activities(self, fields="name status attributes parameters results"):
        """All of them, in the order in which they started."""
        query = f"{{ activities(first: 1000) {{ nodes {{ startDate {fields} }} }} }}"
        with (
            chdir(self.folder),
            open_library(self.settings, False, print) as lab,
        ):  # far quicker than a process
            found = lab.query(query)["data"]["activities"]["nodes"]
        return sorted(found, key=lambda activity: activity.pop("startDate"))

    def start(self, *arguments):
        service = Service(self, arguments, self.folder / f"service-{len(self._services)}.log")
        self._services.append(service)
        return service

    def collect(self):
        return self.start("collect").wait_for("listening")

    def serve(self, command="serve", *arguments):
        service = self.start(command, "--port", "0", *arguments).wait_for("serving")
        eventually(lambda: service.get("/ready").is_success)
        return service

    def publish(self, envelopes):
        with Publisher(self.settings.broker, 60) as publisher:
            for start in range(0, len(envelopes), 1000):
                assert not any(publisher.send(envelopes[start : start + 1000]))

    def store(self):
        return closing(open_store(self.settings.store_address))

    def count(self, kind):
        with self.store() as store:
            return store.count(Span.of(kind))

    def queue(self):
        with open_queue(self.settings) as queue:
            return queue.state()

    def close(self):
        for service in self._services:
            service.kill()
            assert "Traceback" not in service.log.read_text()


class Service:
    def __init__(self, program, arguments, log):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                ["provtrace", *arguments],
                stdout=output,
                stderr=output,
                cwd=program.folder,
                env=program.environment,
            )
        self._http = http_client()

    def events(self, name):
        lines = self.log.read_text().split("\n")[:-1]
        return [
            event for line in lines if line.startswith("{") and (event := json.loads(line))["event"] == name
        ]

    def wait_for(self, name, count=1):
        def logged():
            assert self.process.poll() is None, self.log.read_text()
            return len(self.events(name)) >= count

        eventually(logged)
        return self

    @property
    def url(self):
        return self.events("serving")[0]["url"].removesuffix("/")

    def get(self, path, **options):
        return self._http.get(self.url + path, **options)

    def post(self, path, **options):
        return self._http.post(self.url + path, **options)

    def query(self, query, **variables):
        response = self.post("/graphql", json={"query": query, "variables": variables}).json()
        assert "errors" not in response, response
        return response["data"]

    def children(self):
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]

    def reader(self):
        """The process that prepares batches, if there is one."""
        with suppress(FileNotFoundError, ProcessLookupError):
            for pid in self.children():
                if "provtrace.ingest.reader" in Path(f"/proc/{pid}/cmdline").read_text():
                    return pid
        return None

    def processor_seconds(self):
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def peak_memory(self):
        """Bytes, with its helper processes."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in (self.process.pid, *self.children()))
        return 1024 * sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._http.close()
