"""Formats and stores from other packages."""

import re
import sys

import pytest

from tests.program import ROOT

HOW_TO = (ROOT / "docs/how-to/add-a-format.md").read_text()
ENVELOPE = '{"routingKey": "s.p.provenance", "body": {"output": "x"}}\n'


def test_the_how_tos_package_imports_and_exports_its_format(provtrace, tmp_path):
    (tmp_path / "labbook").mkdir()
    for name, text in re.findall(r"^`(\S+)`\n```\w+\n(.*?)^```", HOW_TO, re.MULTILINE | re.DOTALL):
        (tmp_path / name).write_text(text)
    assert "not recognised" in provtrace("import", "monday.labbook", status=1).stderr
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    provtrace.run([sys.executable, "-m", "pip", "install", *offline, "--target", "site", "./labbook"])
    provtrace.environment["PYTHONPATH"] = str(tmp_path / "site")

    transcript = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", HOW_TO, re.MULTILINE)
    assert len(transcript) == 2
    for command, shown in transcript:
        assert provtrace.shell(command).stdout == shown
    provtrace("export", "-o", "all.labbook")
    assert (tmp_path / "all.labbook").read_text() == transcript[1][1]
    assert "a lab book" in provtrace("import", "-", input="a,b", status=1).stderr
    (tmp_path / "bad.labbook").write_text("mix 1: a -> b\n\nnonsense")
    done = provtrace("import", "bad.labbook", status=1)
    assert "bad.labbook:3: expected" in done.stderr
    assert done.stdout.startswith("1 record stored")


@pytest.fixture
def install(provtrace, tmp_path):
    """Installs the package `toy`, whose one entry point names `plugin` in the given code."""

    def install(group, code, name="toy"):
        (info := tmp_path / "site/toy-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: toy\nVersion: 1")
        (info / "entry_points.txt").write_text(f"[provtrace.{group}]\n{name} = toy:plugin")
        imports = "from provtrace.readers import Reader\nfrom provtrace.writers import Writer\n"
        (tmp_path / "site/toy.py").write_text(imports + code)
        provtrace.environment["PYTHONPATH"] = str(tmp_path / "site")

    return install


@pytest.mark.parametrize(
    "content",
    ['{"toy": 1, "workflow": {}}', "<?xml toy?>", "steps: toy", "<13>toy: started\n" * 30],
    ids=["wfformat", "prov", "template", "syslog"],
)
def test_a_plugin_wins_over_our_guess(provtrace, install, content):
    install(
        "readers",
        'plugin = Reader("toys", lambda s: [{"activity": {"service": "toy", "id": 1, "name": s.content.decode()}}],'
        ' lambda s: b"toy" in s.head[0])',
    )
    provtrace("import", "-", input=content)
    assert provtrace.activities("name") == [{"name": content}]


@pytest.mark.parametrize(
    "code",
    [
        "import a_missing_library",
        "raise SystemExit(3)",
        "plugin = 7",
        "plugin = Reader('toys', list, lambda source: source.content and 1 / 0)",
    ],
)
def test_a_broken_reader_is_named_and_costs_only_itself(provtrace, install, code):
    install("readers", code)
    done = provtrace("import", "-", input=ENVELOPE * 50)
    assert done.stdout.startswith("50 records stored")
    assert done.stderr.count("The reader 'toy' of toy") == 1


@pytest.mark.parametrize("read", ["1 / 0", "[{'output': 'no activity'}]", "['text']"])
def test_a_reader_that_fails_costs_only_its_file(provtrace, install, tmp_path, read):
    install(
        "readers", f"plugin = Reader('toys', lambda source: {read}, lambda source: source.suffix == '.toy')"
    )
    (tmp_path / "a.TOY").touch()
    done = provtrace("import", "a.TOY", "-", input=ENVELOPE, status=1)
    assert "a.TOY: The reader 'toy' of toy failed" in done.stderr
    assert done.stdout.startswith("1 record stored")


@pytest.mark.parametrize("code", ["import a_missing_library", "plugin = Writer(lambda subject, file: 1 / 0)"])
def test_a_broken_writer_is_named_and_costs_only_itself(provtrace, sqlite, install, tmp_path, code):
    install("writers", code)
    assert "The writer 'toy' of toy" in provtrace("export", "--format", "toy", "-o", "a", status=1).stderr
    assert not (tmp_path / "a").exists()
    provtrace("export", "-o", "a.unknown")


def test_a_plugin_cannot_take_the_name_of_ours(provtrace, sqlite, install):
    install("writers", "plugin = Writer(lambda subject, file: None)", name="dump")
    done = provtrace("export", "--format", "dump")
    assert "provtraceDump" in done.stdout
    assert "The writer 'dump' of toy is ignored" in done.stderr


def test_a_store_is_found_by_its_scheme(provtrace, install):
    assert "dgraph, neo4j, sqlite" in provtrace("--store", "toy://a", "find", status=2).stderr
    install(
        "stores", "from provtrace.store import open_store\nplugin = lambda url: open_store(url[6:] + '.db')"
    )
    provtrace("--store", "toy://a", "import", "-", input=ENVELOPE)
    provtrace("--store", "a.db", "show", "x")
