"""A message goes only to the store that its job meant, and a read creates no other."""

import shutil

import pytest

from provtrace.schema.identity import Kind
from provtrace.settings import Settings
from provtrace.transport.spool import Spool
from tests.graphs import ids, message
from tests.servers import eventually


def outputs(provtrace, *flags):
    return ids(provtrace.json("find", "--kind", "entity", *flags)["entities"])


def spooled_with_no_store(provtrace):
    (spool := provtrace.settings.spool_folder).mkdir(parents=True)
    (spool / "1767225600000000000-00112233aabbccdd.store.json").write_bytes(message(output="mine").to_json())


@pytest.mark.parametrize(
    "read",
    ["find", "show x", "upstream x", "export -o all.jsonl", "query {x}", "template", "rejected", "status"],
)
def test_a_read_creates_no_mistyped_store(provtrace, tmp_path, read):
    provtrace("emit", "s.p", "-o", "mine")
    done = provtrace(*read.split(), "--store", "new/typo.db", status=1)
    assert f"There is no store at {tmp_path}/new/typo.db" in done.stdout + done.stderr
    assert f"1 message for {tmp_path}/home/provtrace.db" in done.stderr
    assert not (tmp_path / "new").exists()
    assert outputs(provtrace) == ["mine"]


def test_stores_that_share_a_spool_take_their_own_messages(provtrace):
    for name in "ab":
        provtrace("emit", "s.p", "-o", name, "--store", f"{name}.db")
    provtrace.set(store="a.db")
    service = provtrace.serve().wait_for("committed")
    service.stop()
    assert (outputs(provtrace), outputs(provtrace, "--store", "b.db")) == (["a"], ["b"])


@pytest.mark.parametrize("spelling", ["./real.db", "link/../real.db", "alias.db", "sqlite://{}/real.db"])
def test_a_file_is_one_store_however_it_is_spelled(provtrace, tmp_path, spelling):
    provtrace.shell("mkdir link; ln -s real.db alias.db")
    provtrace("run", "--store", spelling.format(tmp_path), "-o", "out", "touch", "out")
    assert len(outputs(provtrace, "--store", tmp_path / "real.db")) == 1


@pytest.mark.parametrize(
    ("meant", "opened", "is_same"),
    [
        ("neo4j://ann:s3cret/@x@db:7687/neo4j", "bolt+s://DB", True),
        ("dgraph://a:9080,b:9080?sslmode=verify-ca&apikey=s3cret", "dgraph://groot:other@b", True),
        ("dgraph://127.0.0.1:9080/", "dgraph://localhost", True),
        ("neo4j://db/one", "neo4j://db/two", False),
        ("dgraph://a:9080", "dgraph://a:9081", False),
    ],
)
def test_a_server_is_known_without_its_login(tmp_path, meant, opened, is_same):
    Spool.of(Settings(spool=str(tmp_path), store=meant)).put(message())
    assert bool(list(Spool.of(Settings(spool=str(tmp_path), store=opened)).batches(1))) == is_same
    assert not any("s3cret" in f"{path}{path.read_text()}" for path in tmp_path.rglob("*") if path.is_file())


def test_a_store_and_its_spool_may_move_together(provtrace, tmp_path):
    provtrace("emit", "s.p", "-o", "mine")
    provtrace.set(home=shutil.move(tmp_path / "home", tmp_path / "moved"))
    assert outputs(provtrace) == ["mine"]


def test_nested_calls_in_other_folders_record_to_their_callers_store(provtrace):
    provtrace("run", "--store", "real.db", "sh", "-c", "mkdir sub; cd sub; provtrace emit s.p -o inner")
    assert outputs(provtrace, "--store", "real.db") == ["inner"]


@pytest.mark.parametrize(
    "job",
    [
        "PROVTRACE_TIMEZONE=Mars provtrace run --store real.db",
        "PROVTRACE_TIMEZONE=Mars PROVTRACE_STORE=real.db provtrace run",
        "printf 'batch_sise: 1\\nstore: real.db' >job.yaml; provtrace run --config job.yaml",
    ],
)
def test_a_wrong_setting_sends_no_record_astray(provtrace, job):
    assert "Recording to" in provtrace.shell(f"{job} -o out touch out").stderr
    assert outputs(provtrace) == []
    assert len(outputs(provtrace, "--store", "real.db")) == 1


@pytest.mark.parametrize("broken", ["store: [real.db", "stor: real.db"])
def test_a_record_reaches_the_store_of_a_config_file_once_that_is_mended(provtrace, tmp_path, broken):
    provtrace.set(config=(config := tmp_path / "job.yaml"))
    config.write_text(broken)
    provtrace("run", "-o", "out", "touch", "out")
    config.write_text("store: real.db")
    provtrace("find", "--store", "typo.db", status=1)
    assert len(outputs(provtrace)) == 1


@pytest.mark.parametrize("settings", [{}, {"store": "real.db"}])
def test_a_message_that_names_no_store_goes_to_the_one_in_the_settings(provtrace, tmp_path, settings):
    provtrace.set(**settings)
    spooled_with_no_store(provtrace)
    provtrace("find", "--store", "typo.db", status=1)
    assert not (tmp_path / "typo.db").exists()
    assert outputs(provtrace) == ["mine"]


def test_flush_leaves_what_a_job_meant_for_a_store_of_its_choice(brokered):
    brokered.collect()
    brokered.shell(
        "unset PROVTRACE_BROKER; provtrace emit s.1 -o private --store own.db; provtrace emit s.2 -o common"
    )
    done = brokered("flush")
    assert (done.stdout, "own.db" in done.stderr) == ("1 message sent.\n", True)
    eventually(lambda: brokered.count(Kind.STEP))
    assert (outputs(brokered), outputs(brokered, "--store", "own.db")) == (["common"], ["private"])


def test_with_a_broker_a_read_needs_no_spool(provtrace):
    provtrace.set(spool="/dev/null/spool", broker="amqp://127.0.0.1")
    assert outputs(provtrace) == []
