"""The same graph, however messages arrive."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

from hypothesis import given, settings
from hypothesis import strategies as st

from provtrace.ingest.messages import ingest, joined, prepare
from provtrace.schema.facts import facts_of
from provtrace.schema.identity import Kind
from provtrace.schema.merge import merge, merge_all
from provtrace.schema.nodes import decode, encode
from provtrace.store import open_store
from tests.graphs import SETTINGS, contents, graph_of, message, overlapping, record, workload

# Few choices of each, so that messages collide. 1, 1.0 and True are equal in Python but not in JSON.
names = st.sampled_from(["a", "b", "uid(x)"])
times = st.sampled_from([None, 1772366400, "2026.03.01 12:00:00.000", "2026-03-02T00:00Z", "1969-01-01"])
values = st.dictionaries(names, st.sampled_from([1, 1.0, True, None, "1", [1], {"k": 2}]), max_size=2)
described = {"name": names, "type": names, "attributes": values}


def objects(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


agents = st.recursive(
    names, lambda inner: objects({"id": names}, actedOnBehalfOf=inner, **described), max_leaves=2
)
entities = objects(
    {"id": names},
    role=names,
    uri=names,
    checksum=names,
    creationDate=times,
    size=st.integers(0, 1),
    wasAttributedTo=agents,
    **described,
)
activities = objects(
    status=st.sampled_from(["running", "succeeded", "failed"]),
    startDate=times,
    endDate=times,
    parameters=values,
    results=values,
    parent=names,
    alias=names,
    **described,
)


@st.composite
def messages(draw):
    body = draw(
        objects(timestamp=times, activity=activities, agent=agents, setups=entities, describes=entities)
    )
    body["input"], body["output"] = draw(st.lists(entities, max_size=2)), draw(st.lists(entities, max_size=2))
    if body["input"] and body["output"] and draw(st.booleans()):
        body["output"][0]["wasDerivedFrom"] = body["input"][0]["id"]
    return message(
        draw(st.sampled_from(["a.a", "a.b", "b.a"])), draw(st.sampled_from(["one", "two"])), **body
    )


@st.composite
def deliveries(draw):
    """Messages, and the same again: shuffled, duplicated and cut into batches."""
    sent = draw(st.lists(messages(), min_size=2, max_size=10))
    arrived = draw(st.permutations(sent + draw(st.lists(st.sampled_from(sent), max_size=5))))
    batches = []
    while arrived:
        size = draw(st.integers(1, 4))
        batches.append(arrived[:size])
        arrived = arrived[size:]
    return sent, batches


@given(st.lists(messages(), min_size=3, max_size=3))
def test_merge_is_commutative_associative_and_idempotent(three):
    graphs = [merge_all(facts_of(envelope, SETTINGS)) for envelope in three]
    for uid in graphs[0].keys() & graphs[1].keys():
        a, b, c = (graph.get(uid, graphs[0][uid]) for graph in graphs)
        assert encode(merge(a, b)) == encode(merge(b, a))
        assert encode(merge(merge(a, b), c)) == encode(merge(a, merge(b, c)))
        assert encode(merge(a, decode(encode(a)))) == encode(a)


@given(deliveries())
def test_parts_read_apart_join_to_the_whole(delivery):
    sent, batches = delivery
    assert joined(prepare(batch, SETTINGS) for batch in batches) == prepare(sent, SETTINGS)


def test_the_reader_process_gives_the_same_graph(provtrace, sqlite, tmp_path):
    sent = list(islice(overlapping("lab", seed=1), 20_000))
    (tmp_path / "many.jsonl").write_bytes(b"\n".join(envelope.to_json() for envelope in sent))
    provtrace.set(store=tmp_path / "imported.db")
    assert (
        provtrace.json("import", "many.jsonl", status=1)["rejected"] == provtrace.count(Kind.REJECTED) == 400
    )
    ingest(sqlite, sent, SETTINGS)
    with provtrace.store() as store:
        assert contents(store) == contents(sqlite)


def test_a_large_import_does_not_run_the_users_script_again(provtrace, tmp_path):
    (tmp_path / "many.jsonl").write_bytes(b"\n".join(each.to_json() for each in workload(10_000)))
    (tmp_path / "load.py").write_text(
        "import provtrace; print('begun', flush=True); print(provtrace.connect().import_files('many.jsonl').accepted)"
    )
    assert provtrace.run([sys.executable, "load.py"]).stdout == "begun\n10000\n"


def test_any_delivery_gives_the_same_graph(empty_store):
    @settings(max_examples=40 if empty_store().startswith("sqlite") else 15)
    @given(deliveries(), st.integers(1, 2))
    def holds(delivery, writers):
        check_delivery(empty_store(), *delivery, writers)

    holds()


def check_delivery(address, sent, batches, writers):
    def collect(share):
        with closing(open_store(address)) as store:
            for batch in batches[share::writers]:
                record(store, *batch)

    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(collect, range(writers)))

    # Worked out with no store at all, so the engines are compared with each other too.
    nodes = merge_all(node for envelope in sent for node in facts_of(envelope, SETTINGS)).values()
    said = {term for envelope in sent for node in facts_of(envelope, SETTINGS) for term in node.terms()}
    with closing(open_store(address)) as store:
        assert contents(store) == graph_of(sent)
        found = store.having(said)
        for term in said:
            assert set(found.get(term, ())) == {node.uid for node in nodes if term in node.terms()}
