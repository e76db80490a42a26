"""No source brings a secret into the store, and masking costs no lineage."""

import json
from unittest.mock import ANY

import pytest
from msgspec.structs import replace

from provtrace.errors import Ambiguous
from provtrace.graph.lookup import lookup
from provtrace.graph.view import Graph
from provtrace.ingest.messages import ingest, retry, set_aside
from provtrace.ingest.writer import write
from provtrace.schema.envelope import Envelope
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Entity
from provtrace.settings import Settings
from provtrace.writers import prov as prov_out
from tests.graphs import SETTINGS, ask, contents, everything, ids, library, message, record, upstream
from tests.test_import import messages, trace

URL, MASKED = "postgres://bob:hunter2@h/shop", "postgres://bob:***@h/shop"


def event(inputs, outputs, run="r", namespace="pg://db", **facets):
    datasets = ([{"namespace": namespace, "name": name} for name in names] for names in (inputs, outputs))
    return json.dumps(
        {
            "eventTime": "2026-03-01T00:00:00Z",
            "run": {"runId": run, "facets": facets},
            "job": {"namespace": "n", "name": "j"},
            **dict(zip(("inputs", "outputs"), datasets, strict=True)),
        }
    )


EVERYWHERE = message(
    f"loader.{URL}/a.b",
    Inputs=json.dumps([URL]),
    output={"id": "table", "uri": URL, "was_derived_from": URL, "wasAttributedTo": f"{URL}/ann"},
    activity={"parameters": {"password": "hunter2"}, "parent": f"{URL}/job"},
    agent={"id": f"{URL}/agent", "actedOnBehalfOf": f"{URL}/bob"},
)
PROV = f"""document
  prefix db <https://bob:hunter2@h/>
  prefix ex <https://example.org/>
  entity(db:orders, [ex:password="hunter2", ex:rows=3, ex:source='db:raw', prov:location="{URL}"])
  entity(ex:p, [prov:label="api_key", prov:value="hunter2"])
  activity(ex:load, -, -, [ex:command="mysql -phunter2"])
  used(ex:load, db:orders, -)
  wasGeneratedBy(ex:report, ex:load, -)
  bundle db:b
    wasDerivedFrom(ex:copy, db:orders)
  endBundle
endDocument"""
SOURCES = {
    "messages": EVERYWHERE.to_json().decode(),
    "openlineage": event(["a"], ["b"], env={"variables": [{"name": "DB_PASSWORD", "value": "hunter2"}]}),
    "syslog": f'Mar  1 12:00:00 h fit.py: provenance {{"input": "{URL}", "token": "hunter2"}}',
    "sacct": "JobID|State|SubmitLine\n7|COMPLETED|srun redis-cli -a hunter2",
    "wfformat": trace().replace('"sort"', '"mysql", "arguments": ["-phunter2"]').replace("/in", URL),
    "prov": PROV,
    "a bad line": f'{message().to_json().decode()}\n{{"routingKey": "s.p", "password": "hunter2',
    "a bad time": message(timestamp=f"postgres://bob:hunter2{'x' * 60}@h").to_json().decode(),
    "a bad event": event([], []).replace("2026-03-01T00:00:00Z", f"postgres://bob:hunter2{'x' * 60}@h"),
    "a long process": event([], ["a"], run=f"db://a:hunter2{'x' * 300}@h"),
}


@pytest.mark.parametrize("source", SOURCES)
def test_nothing_stored_holds_the_secret_or_depends_on_it(sqlite, source):
    rejected = ingest(sqlite, messages(SOURCES[source]), SETTINGS).rejected
    assert bool(rejected) == ("bad" in source)
    assert "***" in everything(sqlite) or source == "a long process"
    assert "hunter2" not in everything(sqlite)
    stored = contents(sqlite)
    again = ingest(sqlite, messages(SOURCES[source].replace("hunter2", "letmein")), SETTINGS).rejected
    assert (contents(sqlite), [each.uid for each in again]) == (stored, [each.uid for each in rejected])


def test_a_masked_prov_document_keeps_its_lineage_and_can_be_exported(provtrace):
    provtrace("import", "-", input=PROV)
    for result in ("report", "copy"):
        assert provtrace.names("upstream", f"https://example.org/{result}") == ["https://bob:***@h/orders"]
    for format in prov_out.SYNTAXES:
        assert "https://bob:***@h/" in provtrace("export", "--format", format).stdout


def test_an_id_as_it_was_sent_finds_its_node(provtrace, sqlite):
    record(sqlite, EVERYWHERE)
    assert upstream(sqlite, "table") == {MASKED}
    assert provtrace.names("downstream", URL) == ["table"]
    assert ids(provtrace.json("find", URL, "--kind", "entity")["entities"]) == [MASKED]
    assert ids(provtrace.json("find", "--agent", f"{URL}/agent")["activities"]) == [f"{MASKED}/a.b"]
    assert MASKED in [node.id for node in library(sqlite).search(URL).nodes]
    query = 'query($id: String!) { activity(id: $id, scenario: "lab", service: "loader") { id } }'
    assert ask(sqlite, query, id=f"{URL}/job") == {"activity": {"id": f"{MASKED}/job"}}


def test_an_id_that_was_stored_unmasked_still_answers_and_is_not_taken_for_the_whole(sqlite):
    write(sqlite, [Entity(Kind.ENTITY.uid(URL), URL)], SETTINGS)
    assert lookup(Graph(sqlite), URL).id == URL
    record(sqlite, message(input=URL))
    with pytest.raises(Ambiguous, match="stored with its credential"):
        lookup(Graph(sqlite), URL)


@pytest.mark.parametrize(
    "namespace", ["pg://db", "sqlserver://h;password=hunter2", "https://h?token=hunter2"]
)
def test_tables_stay_apart(sqlite, namespace):
    bars, daily = "hf_trades_minute_bars", "hf_model_downloads_daily"
    steps = [(["feed"], [bars]), (["salaries"], [daily]), ([bars], ["pnl"])]
    record(sqlite, *messages("\n".join(event(*step, str(n), namespace) for n, step in enumerate(steps))))
    masked = namespace.replace("hunter2", "***")
    assert upstream(sqlite, f"{namespace}/pnl") == {f"{masked}/{bars}", f"{masked}/feed"}


def test_exempt_names_are_kept_by_the_collector_and_by_jobs(provtrace, sqlite):
    provtrace.set(not_secret="unit_*")
    feed = "https://bob:hunter2@h/prices?unit_token=ETH"
    provtrace("run", "-i", feed, "-p", "unit_token=ETH", "-p", "token=hunter2", "true")
    assert provtrace.activities("parameters") == [{"parameters": {"unit_token": "ETH", "token": "***"}}]
    assert lookup(Graph(sqlite), feed).id == "https://bob:***@h/prices?unit_token=ETH"


def test_a_variable_does_not_change_an_id_that_merely_spells_its_value(provtrace):
    provtrace.environment |= {"DB_PASSWORD": "postgres", "HOOK_TOKEN": "hunter2-hunter2"}
    provtrace("run", "-i", "postgres://h/a", "-i", "https://h/hunter2-hunter2/b", "true")
    assert ids(provtrace.activities("used { id }")[0]["used"]) == ["https://h/***/b", "postgres://h/a"]


def test_a_masked_rejection_is_retried_into_the_same_graph(sqlite, store):
    sent = message(input=[URL, "token=ETH", "secret: a"], output="b", password="hunter2")
    (rejected,), _ = ingest(sqlite, [sent], Settings(max_message_entities=1))
    assert retry(sqlite, rejected, SETTINGS) is None
    record(store, sent)
    assert contents(sqlite) == contents(store)


def test_a_message_that_is_set_aside_changes_only_in_its_secrets(sqlite):
    body = b'{ "output" : "caf\xe9",\n "a\\u0041": 1.50, "password":"hunter2" '
    kept = set_aside(sqlite, Envelope("lab", f"s.{URL}.provenance", body), f"killed by {URL}", SETTINGS)
    assert (kept.body, kept.routing_key) == (body.replace(b"hunter2", b"***"), f"s.{MASKED}.provenance")
    assert kept.reason == f"killed by {MASKED}"
    assert replace(kept, received=ANY) == set_aside(
        sqlite, Envelope("lab", kept.routing_key, kept.body), kept.reason, SETTINGS
    )


def test_a_message_that_cannot_be_masked_is_not_kept_and_stops_nothing(sqlite, monkeypatch):
    monkeypatch.setattr("provtrace.schema.masking.documents._Scanner", None)
    (rejected,), _ = ingest(sqlite, [message(password="hunter2"), message(input="a", output="b")], SETTINGS)
    assert ("could not be masked" in rejected.reason, upstream(sqlite, "b")) == (True, {"a"})
    assert "hunter2" not in everything(sqlite)


def test_emit_masks_before_it_writes_to_the_spool(provtrace):
    provtrace("emit", "s.p", "-i", URL, "-p", "password=hunter2")
    (waiting,) = provtrace.settings.spool_folder.glob("*.json")
    assert waiting.read_text().count("***") == 2
    assert "hunter2" not in waiting.read_text()
