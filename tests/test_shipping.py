"""The wheel, an install from git, and the compose file."""

import json
import shutil
import sys
import sysconfig

import pytest

from tests.program import ROOT
from tests.servers import CONDA


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_demo_outside_the_checkout(provtrace, tmp_path, source):
    copy, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "provtrace", copy / "provtrace", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    pip = [sys.executable, "-m", "pip"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "git":
        provtrace.shell(
            "git init && git add . && git -c user.name=test -c user.email=t@test commit -m all", cwd=copy
        )
        package = f"git+file://{copy}"
    else:
        provtrace.run([*pip, "wheel", *offline, copy])
        (package,) = tmp_path.glob("*.whl")
    provtrace.run([*pip, "install", *offline, "--target", site, package])
    shutil.rmtree(copy)
    # -S keeps out the link to the checkout, so the libraries are named by hand.
    provtrace.environment["PYTHONPATH"] = f"{site}:{sysconfig.get_path('purelib')}"
    demo = provtrace.run([sys.executable, "-S", site / "bin/provtrace", "demo", "--no-serve"])
    assert "b340/pion-3.h5" in demo.stdout


def compose(provtrace):
    printed = provtrace.run(
        [CONDA / "docker-compose", "--profile", "neo4j", "config", "--format", "json"], cwd=ROOT
    ).stdout
    return json.loads(printed)["services"]


@pytest.mark.servers
def test_the_compose_file_is_valid_and_safe(provtrace):
    services = compose(provtrace)
    for service in services.values():
        assert "build" in service or service["image"].count(".") == 2
        assert (service["restart"], bool(service["healthcheck"]["test"])) == ("unless-stopped", True)
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
    assert services["api"]["ports"][0]["published"] == "80"
    provtrace.set(http_port=8080)
    assert compose(provtrace)["api"]["ports"][0]["published"] == "8080"
