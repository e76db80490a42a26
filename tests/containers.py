"""Podman in namespaces of its own, and the compose stack on it. Its networks and ports reach nothing outside."""

import ctypes
import json
import os
import shutil
import ssl
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.program import ROOT
from tests.servers import CACHE, CONDA, eventually

IMAGES = CACHE / "images"
OLD_SQLITE = CACHE / "sqlite-3.26/lib/libsqlite3.so.0"

_CLONE_NEWNET = 0x40000000
# The first process of the namespaces. It runs the health checks too, for which Podman relies on systemd.
_ENGINE = """
ip link set lo up
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
! mountpoint -q /sys/fs/cgroup/unified || umount /sys/fs/cgroup/unified # crun refuses hybrid cgroups
podman system service --time 0 "$DOCKER_HOST" &
while sleep 3; do
    podman ps --quiet --filter health=starting --filter health=unhealthy | xargs -rn1 podman healthcheck run || true
done
"""


def installed():
    return (
        os.geteuid() == 0 and shutil.which("podman") and (IMAGES / "recipe").exists() and OLD_SQLITE.exists()
    )


class Podman:
    """It starts with the stand-in images alone, and every process ends with it."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/storage"\nrunroot = "/run/storage"\n'
            f'[storage.options]\nadditionalimagestores = ["{IMAGES}"]\n'
        )
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "CONTAINERS_CONF": str(ROOT / "tests/stand-ins/containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "DISABLE_HC_SYSTEMD": "true",
            "DOCKER_HOST": "unix:///run/podman.sock",
        }

    def __enter__(self):
        unshare = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
        with (self.folder / "engine.log").open("w") as log:
            self._engine = subprocess.Popen(
                [*unshare, "sh", "-ec", _ENGINE], env=self.environment, stdout=log, stderr=log
            )
        self._process = Path(f"/proc/{self._engine.pid}")
        eventually((self._process / "root/run/podman.sock").exists)
        return self

    def __exit__(self, *_):
        self._engine.kill()
        self._engine.wait()
        shutil.rmtree(self.folder / "storage", ignore_errors=True)

    def __call__(self, *arguments, **options):
        return self.run(["podman", *arguments], **options)

    def run(self, command, cwd=ROOT, variables=(), status=0, isolated=True):
        """What it printed on both streams."""
        spaces = {"mount": "mnt", "pid": "pid_for_children"} | ({"net": "net"} if isolated else {})
        enter = ["nsenter", *(f"--{flag}={self._process}/ns/{name}" for flag, name in spaces.items())]
        done = subprocess.run(
            [*enter, f"--wdns={cwd}", *map(str, command)],
            env=self.environment | dict(variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def build(self, *tags):
        """Build the project's image, with this machine's network, package index and certificates."""
        pip = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
        stated = (line.replace("'", "").partition("=") for line in pip.splitlines())
        settings = {key.rpartition(".")[2]: value for key, _, value in stated}
        certificates = settings.get("cert") or ssl.get_default_verify_paths().cafile
        kept = ("index-url", "extra-index-url", "trusted-host", "proxy", "default-timeout")
        lines = [
            "[global]",
            "cert=/run/pip.crt",
            *(f"{key}={settings[key]}" for key in kept if key in settings),
        ]
        (self.folder / "pip.conf").write_text("\n".join(lines))
        mounts = [
            f"--volume={self.folder}/pip.conf:/etc/pip.conf:ro",
            f"--volume={certificates}:/run/pip.crt:ro",
        ]
        proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
        options = ["--isolation=chroot", "--layers=false", *mounts, *(f"--tag={tag}" for tag in tags)]
        self("build", *options, ROOT, variables=proxies, isolated=False)

    @contextmanager
    def network(self):
        """Sockets that this thread opens meanwhile reach the published ports."""
        with open("/proc/thread-self/ns/net") as outside, open(self._process / "ns/net") as inside:
            _enter_network(inside)
            try:
                yield
            finally:
                _enter_network(outside)


def _enter_network(namespace):
    assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0


class Stack:
    """The compose file as it is shipped, in a folder of its own, with `variables` set in the shell."""

    def __init__(self, podman, folder, **variables):
        self.podman, self.folder, self.variables = podman, folder, variables
        for name in ("docker-compose.yml", "config.yaml"):
            shutil.copy(ROOT / name, folder)

    def compose(self, *arguments, **options):
        return self.podman.run([CONDA / "docker-compose", *arguments], self.folder, self.variables, **options)

    def services(self):
        return json.loads(self.compose("config", "--format", "json"))["services"]

    def build(self):
        """Compose would build without the network, so its images are made for it."""
        built = (name for name, service in self.services().items() if "build" in service)
        self.podman.build(*(f"docker.io/library/provtrace-{name}" for name in built))

    def up(self, *arguments):
        try:
            self.compose("up", "--detach", "--wait", "--wait-timeout", 600, *arguments)
        except AssertionError as error:
            error.add_note(self.compose("logs", "--tail", 30))
            raise

    def exec(self, service, *command, **options):
        return self.compose("exec", "--no-tty", service, *command, **options)
