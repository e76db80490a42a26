import re

import pytest
from msgspec.structs import asdict

from provtrace.errors import UsageError
from provtrace.settings import Settings, load_settings
from tests.program import ROOT


@pytest.fixture
def load(tmp_path):
    def load(text, flags=None, **environ):
        (tmp_path / "c.yaml").write_bytes(text.encode())
        return load_settings(flags or {}, {"PROVTRACE_CONFIG": str(tmp_path / "c.yaml"), **environ})

    return load


def test_flags_beat_variables_which_beat_the_file(load):
    settings = load(
        "port: 1\nqueue: file\nscenario: file", {"port": "3"}, PROVTRACE_PORT="2", PROVTRACE_QUEUE="env"
    )
    assert (settings.port, settings.queue, settings.scenario) == (3, "env", "file")


def test_a_config_file_in_the_working_folder_is_not_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text("port: 1")
    assert load_settings({}, {}).port == 8000


def test_a_file_as_people_save_it(load):
    settings = load("\ufeffBatch-Size: '5'\r\n\r\nscenarios: a, b\r\nbroker:\r\n")
    assert (settings.batch_size, settings.scenarios, settings.broker) == (5, ("a", "b"), None)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("batchsize: 5", "batchsize: no such setting. Did you mean batch_size?"),
        ("batch_size: many", "batch_size: Expected `int`"),
        ("batch_size: 0", "batch_size: Expected `int` >= 1"),
        ("scenarios: [a, {b: c}]", "scenarios: Expected `str`"),
        ("timezone: Mars/Olympus", "timezone: 'Mars/Olympus' is no time zone"),
        ("broker: localhost", "broker: expected amqp://"),
        ("broker: amqp://me:pass@host:port", "expected amqp://"),
        ("- a", "key: value"),
        ("a: [", "not valid YAML"),
    ],
)
def test_mistakes_are_reported_by_key(load, text, complaint):
    with pytest.raises(UsageError, match=re.escape(complaint)):
        load(text)


def test_the_shipped_file_names_every_setting_at_its_default():
    shipped, defaults = asdict(load_settings({"config": str(ROOT / "config.yaml")}, {})), asdict(Settings())
    assert {key for key in defaults if shipped[key] != defaults[key]} == {"config", "scenarios"}
    named = re.findall(r"^(?:# )?([a-z_]+):\s", (ROOT / "config.yaml").read_text(), re.MULTILINE)
    assert set(named) == defaults.keys() - {"config", "overridden"}


@pytest.mark.parametrize(
    ("text", "broker"),
    [
        ("broker: amqp://me:a/b+c=@host/lab", "amqp://me:a%2Fb%2Bc%3D@host/lab"),
        ("broker: amqp://me:12/3?#@host", "amqp://me:12%2F3%3F%23@host"),
        ("broker: amqp://me:a%2Fb@host:1/%2F", "amqp://me:a%2Fb@host:1/%2F"),
        ("broker: amqp://me@host/lab\nbroker_password: a%2F@/", "amqp://me:a%252F%40%2F@host/lab"),
        ("broker: amqp://me:own@host\nbroker_password: other", "amqp://me:own@host"),
    ],
)
def test_a_password_may_hold_any_character(load, text, broker):
    assert load(text).broker == broker
