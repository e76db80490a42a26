"""The limit on what one message names, and how our own senders stay within it."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provtrace.ingest.messages import ingest, prepare
from provtrace.schema.envelope import Envelope
from provtrace.schema.identity import Kind
from provtrace.schema.splitting import messages_for
from provtrace.settings import Settings
from provtrace.store import open_store
from tests.graphs import library, message, record, upstream
from tests.test_hostile_input import capped
from tests.test_secrets import event

TEN = [f"e{n}" for n in range(10)]


@pytest.mark.parametrize(
    "body",
    [
        {"input": TEN},
        {"In_Puts": TEN[:5], "OUTPUT": json.dumps(TEN[5:])},
        {"setups": TEN[:5], "describes": [{"id": id} for id in TEN[5:]]},
        {"input": TEN[:5], "output": {"id": "o", "was_derived_from": json.dumps(TEN[:4])}},
        {"output": {"id": "o", "wasAttributedTo": [*TEN[:7], {"id": "a", "actedOnBehalfOf": "b"}]}},
        {
            "input": "i",
            "setups": "s",
            "outputs": [{"id": id, "wasDerivedFrom": "i"} for id in "ab"],
            "output": TEN[:2],
        },
    ],
)
def test_every_way_to_name_an_entity_counts(body):
    assert prepare([message(**body)], Settings(max_message_entities=10)).rejected == []
    (rejected,) = prepare([message(**body)], Settings(max_message_entities=9)).rejected
    assert "names 10 entities: max_message_entities is 9. Split" in rejected.reason


@pytest.mark.parametrize(
    "body",
    [
        lambda: {"input": list(range(1_150_000))},
        lambda: {"activity": {"parameters": dict.fromkeys(range(700_000), 1)}},
        lambda: {"x" * 2**21: dict.fromkeys(range(100_000), 1)},
        lambda: {
            "input": "i",
            "setups": list(range(5000)),
            "output": [{"id": f"o{n}", "wasDerivedFrom": "i"} for n in range(5000)],
        },
    ],
    ids=["ids", "parameters", "a long name", "setups times paired outputs"],
)
def test_a_message_that_would_take_gigabytes_is_refused_within_bounds(provtrace, body):
    line = Envelope.of("lab", "s", "p", body()).to_json().decode()
    assert "max_message_entities" in provtrace("import", "-", input=line, status=1, preexec_fn=capped).stderr


def test_a_fault_that_nobody_foresaw_rejects_one_message(sqlite, monkeypatch):
    def failing_on_odd(number):
        return 1 // (number != 13)

    monkeypatch.setattr("provtrace.schema.terms.as_number", failing_on_odd)
    batch = [message(output=f"o{n}", activity={"results": {"n": n}}) for n in (12, 13, 14)]
    (rejected,), _ = ingest(sqlite, batch, Settings())
    assert (rejected.body, "ZeroDivisionError" in rejected.reason) == (batch[1].body, True)
    assert len(sqlite.load([Kind.ENTITY.uid("o12"), Kind.ENTITY.uid("o14")])) == 2


def history(store, output):
    made = library(store).recipe(output)
    return upstream(store, output), [source.id for source in made.sources], made.regenerated


@given(
    st.lists(st.sets(st.sampled_from(TEN)), min_size=1, max_size=4),
    st.integers(0, 5),
    st.integers(5, 14),
)
def test_a_split_step_has_the_lineage_of_the_whole(tmp_path_factory, sources, setups, limit):
    outputs = [{"id": f"o{n}", "wasDerivedFrom": sorted(named)} for n, named in enumerate(sources)]
    body = {
        "timestamp": 0,
        "input": TEN,
        "output": outputs,
        "setups": [{"id": f"s{n}"} for n in range(setups)],
    }
    settings, folder = Settings(max_message_entities=limit), tmp_path_factory.mktemp("stores")
    whole, split = (open_store(f"{folder}/{name}.db") for name in ("whole", "split"))
    record(whole, Envelope.of("lab", "s", "p", body))
    assert ingest(split, messages_for("lab", "s", "p", body, settings), settings).rejected == []
    assert [history(split, o["id"]) for o in outputs] == [history(whole, o["id"]) for o in outputs]
    whole.close()
    split.close()


NAMES = [f"in{n}" for n in range(30)]
TASK = {"id": "t", "inputFiles": NAMES, "outputFiles": ["out"]}
FILES = {
    "event.json": event(NAMES, ["out"]),
    "trace.json": json.dumps({"workflow": {"specification": {"tasks": [TASK]}}}),
    "run.provn": 'document prefix e <urn:e:> entity(e:out, [prov:label="out"]) wasGeneratedBy(e:out, e:a, -) '
    + "".join(f"used(e:a, e:{name}, -) " for name in NAMES)
    + "endDocument",
    "run.log": "".join(f"read {name}\n" for name in NAMES),
    "rules.yaml": "[{files: run.log, service: s, outputs: [{id: o, name: out}],"
    " lines: [{match: 'read (?P<name>.*)', inputs: [{id: '{name}'}]}]}]",
    "job.py": "import provtrace\nwith provtrace.step('s', inputs='in*', outputs='out'): open('out', 'w')",
    **dict(zip(NAMES, NAMES, strict=True)),
}


@pytest.mark.parametrize("limit", [{"max_message_entities": 7}, {"max_message_bytes": 4000}], ids=str)
@pytest.mark.parametrize(
    "command",
    [
        "provtrace import event.json",
        "provtrace import trace.json",
        "provtrace import run.provn",
        "provtrace harvest --rules rules.yaml .",
        "provtrace run -i 'in*' -o out touch out",
        f"{sys.executable} job.py",
    ],
    ids=["openlineage", "wfformat", "prov", "harvest", "wrapper", "recorder"],
)
def test_our_senders_split_a_step_to_fit(provtrace, tmp_path, command, limit):
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    provtrace.set(**limit)
    provtrace.shell(command)
    (output,) = provtrace.json("find", "--name", "out")["entities"]
    sources = [name for name in provtrace.names("upstream", output["id"]) if name != "job.py"]
    assert (len(sources), provtrace.json("rejected")) == (30, [])
