"""Short ways to build a graph from messages, and to read it back."""

import io
import json
import random
import time
from itertools import count
from tempfile import TemporaryDirectory

from provtrace.api.executor import Executor
from provtrace.demo import PLANS
from provtrace.graph.lookup import lookup
from provtrace.graph.versions.nodes import VersionedGraph
from provtrace.graph.walk import Walk
from provtrace.ingest.messages import ingest
from provtrace.library.hosting import Host
from provtrace.readers.recognise import read
from provtrace.schema.access import OWNER
from provtrace.schema.edges import Label
from provtrace.schema.envelope import Envelope
from provtrace.schema.facts import facts_of
from provtrace.schema.identity import Kind
from provtrace.schema.items import weight
from provtrace.schema.merge import merge_all
from provtrace.schema.nodes import Described, decode, encode
from provtrace.schema.terms import Span
from provtrace.settings import Settings
from provtrace.store.protocol import pages
from provtrace.transport.batch import batched

_HOME = TemporaryDirectory()  # a redaction keeps files there
SETTINGS = Settings(home=_HOME.name)


def message(key="service.process", scenario="lab", **body):
    return Envelope(scenario, f"{key}.provenance", json.dumps(body).encode())


def workload(steps, scenario="lab"):
    """Steps with two inputs and one output, by 20 agents, in chains of 100. One ends each second."""
    for n in range(steps):
        chain, link = divmod(n, 100)
        yield message(
            f"service-{n % 20}.job-{n}",
            scenario,
            timestamp=time.strftime("%Y.%m.%d %H:%M:%S.000", time.gmtime(1767225600 + n)),
            input=[f"data-{n - 1}" if link else f"raw-{chain}", f"settings-{chain}"],
            output=f"data-{n}",
        )


def overlapping(scenario, seed):
    """Endless, and with so few ids that batches keep meeting at the same nodes. One in fifty is bad."""
    pick = random.Random(seed).randrange
    for n in count():
        yield message(
            f"s{pick(3)}.p{pick(40)}",
            scenario,
            timestamp=f"no time {n}" if n % 50 == 49 else pick(10**6),
            input=[pick(200), pick(200)],
            output={"id": pick(200), "name": f"name {n}"},
            agent={"actedOnBehalfOf": f"person-{pick(5)}"},
        )


def record(store, *messages):
    for batch in batched(messages, 1000, weight):
        assert ingest(store, batch, SETTINGS) == ([], 0)


def executor(store, settings=SETTINGS):
    return Executor(Host(store, settings))


def library(store):
    """The questions, on a store that is already open."""
    return Host(store, SETTINGS).visit(OWNER).library


def layers():
    """The demo's workflow and template."""
    return [item for path in PLANS for item in read(io.BytesIO(path.read_bytes()), path.name, SETTINGS)]


def ask(store, query, **variables):
    response = executor(store)(query, variables)
    assert "errors" not in response, response
    return response["data"]


def ids(found):
    """From a list of nodes, or from a connection."""
    return sorted(node["id"] for node in (found["nodes"] if isinstance(found, dict) else found))


def upstream(store, id, part="entities", depth=None):
    return _walk(store, id, Walk(False, depth), part)


def downstream(store, id, part="entities", depth=None):
    return _walk(store, id, Walk(True, depth), part)


def _walk(store, id, walk, part):
    graph = VersionedGraph(store)
    lineage = walk(graph, [lookup(graph, id, (Kind.ENTITY, Kind.ACTIVITY)).uid])
    return {node.id for node in graph.load(getattr(lineage, part), Described).values()}


def graph_of(messages):
    """What `contents` should give for a store of these messages, worked out without one."""
    nodes = merge_all(node for envelope in messages for node in facts_of(envelope, SETTINGS)).values()
    edges = {edge for node in nodes for edge in node.edges() if edge[1] != Label.DERIVED_FROM}
    return {node.uid: encode(node) for node in nodes}, edges


def contents(store):
    """Every document and edge of the graph."""
    kinds = set(Kind) - {Kind.REJECTED, Kind.SUBSCRIPTION, Kind.IMPORT, Kind.REMOVAL, Kind.TOMBSTONE}
    uids = {hit.uid for kind in kinds for hit in store.find(Span.of(kind), 10**9)}
    edges = {
        (source, label, target)
        for label in set(Label) - {Label.DERIVED_FROM}  # which SQLite leaves out
        for source, targets in store.edges(uids, (label,)).items()
        for target in targets
    }
    return store.load(uids), edges


def everything(store):
    nodes = [decode(text) for kind in Kind for page in pages(store, Span.of(kind)) for text in page.values()]
    return repr([(node, bytes(getattr(node, "body", b""))) for node in nodes])
