"""A plain install from a folder, a wheel or git, and the compose file."""

import json
import re
import shutil
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.program import ROOT
from tests.servers import CONDA


def libraries_of(name, extras=()):
    """The installed distributions that pip would fetch for a requirement."""
    for needed in map(Requirement, metadata.requires(name) or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield metadata.distribution(needed.name)
            yield from libraries_of(needed.name, needed.extras)


def install_plain(provtrace, source):
    """Build provtrace, and install it in a new venv with links to the libraries that it requires."""
    copy, venv = provtrace.folder / "the source", provtrace.folder / "venv"
    shutil.copytree(
        ROOT / "provtrace", copy / "provtrace", ignore=shutil.ignore_patterns("__pycache__", "*.so")
    )
    for name in ("pyproject.toml", "hatch_build.py", "README.md"):
        shutil.copy(ROOT / name, copy)
    pip = [sys.executable, "-m", "pip"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "git":
        provtrace.shell(
            "git init && git add . && git -c user.name=test -c user.email=t@test commit -m all", cwd=copy
        )
        package = f"git+{copy.as_uri()}"
    elif source == "wheel":
        provtrace.run([*pip, "wheel", *offline, copy])
        (package,) = provtrace.folder.glob("*.whl")
    else:
        package = copy
    provtrace.run([sys.executable, "-m", "venv", "--without-pip", venv])
    site = Path(sysconfig.get_path("purelib", vars={"base": venv}))
    provtrace.run([*pip, "install", *offline, "--target", site, package])
    libraries = {library.name: library for library in libraries_of("provtrace")}.values()
    for top in {file.parts[0] for library in libraries for file in library.files} - {"..", "__pycache__"}:
        (site / top).symlink_to(Path(sysconfig.get_path("purelib")) / top)
    (script := venv / "bin/provtrace").write_text(f'#!/bin/sh\nexec {venv}/bin/python -m provtrace "$@"')
    script.chmod(0o755)
    provtrace.environment["PATH"] = f"{venv}/bin:{provtrace.environment['PATH']}"
    return venv


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("wheel", r"'/\S+/provtrace-\S+\.whl\[turtle]'"),
        ("git", r"'provtrace\[turtle] @ git\+file:\S+@\w{40}'"),
    ],
    ids=["wheel", "git"],
)
def test_an_install_runs_the_demo_outside_the_checkout(provtrace, tmp_path, source, advice):
    install_plain(provtrace, source)
    shutil.rmtree(tmp_path / "the source")
    assert "b340/pion-3.h5" in provtrace("demo", "--no-serve").stdout
    provtrace.set(store=tmp_path / "home/demo.db")
    assert re.search(f"pip install {advice}$", provtrace("export", "-o", "all.ttl", status=2).stderr)


def test_a_plain_install_is_small_does_the_main_job_and_names_what_it_lacks(provtrace, tmp_path):
    venv = install_plain(provtrace, "folder")
    megabytes = int(provtrace.run(["du", "-smL", venv]).stdout.split()[0])
    assert megabytes < 125  # with the 25 of pip and setuptools, under 150

    provtrace.shell("echo 1 >raw; provtrace run -- sh -c 'sort r?w >sorted'")
    for suffix in ("json", "provn", "jsonl"):
        provtrace.shell(
            f"provtrace export -o all.{suffix}; provtrace --store {suffix}.db import all.{suffix}"
        )
    assert provtrace.json("query", "--sql", "SELECT count(*) AS n FROM entities") == [{"n": 2}]
    assert ">sorted<" in provtrace("export", "--format", "svg").stdout
    service = provtrace.serve()
    (made, *_) = service.query("{ entities { nodes { uid } } }")["entities"]["nodes"]
    assert "<svg" in service.get("/node", params={"id": made["uid"]}).text
    for format in ("svg", "csv", "json"):
        assert service.get("/download", params={"id": made["uid"], "format": format}).is_success

    (tmp_path / "data").mkdir()
    (tmp_path / "data/pion.h5").touch()
    (tmp_path / "a.xml").write_text("<?xml version='1.0'?><document/>")
    (tmp_path / "a.ttl").write_text("@prefix prov: <http://www.w3.org/ns/prov#> .")
    for command, extra, status in [
        ("harvest data", "hdf5", 1),
        ("query --sparql ASK{}", "sparql", 2),
        ("export --format prov-xml", "prov-xml", 2),
        ("import a.xml", "prov-xml", 1),
        ("import a.ttl", "turtle", 1),
        ("--store neo4j://127.0.0.1:9 find", "neo4j", 2),
    ]:
        advice = f"Run: {venv}/bin/python -m pip install '{tmp_path}/the source[{extra}]'"
        assert advice in provtrace(*command.split(), status=status).stderr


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
