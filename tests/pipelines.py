"""Short ways to tell of steps and OpenLineage runs at given times, and to read the answers."""

import io
import json

from provtrace.readers.recognise import read
from provtrace.schema.times import iso
from tests.graphs import SETTINGS, library, message, record

START = 1_800_000_000


def at(minute):
    return START + 60 * minute


def step(name, when, input=(), output=(), status=None, **more):
    """`when` is a minute, a pair of them, or None. The name's part before any `-` is the service."""
    if isinstance(when, tuple):
        more |= {"startDate": at(when[0]), "endDate": at(when[1])}
    elif when is not None:
        more["timestamp"] = at(when)
    more["activity"] = {"status": status, **more.get("activity", {})}
    return message(f"{name.partition('-')[0]}.{name}", input=input, output=output, **more)


def table(name, **facets):
    return {"namespace": "db", "name": name, "facets": facets}


def run(name, when, inputs=(), outputs=(), ending="COMPLETE", job=None):
    """The messages of a run that takes a minute. Its first event names the inputs, and its last the outputs."""

    def event(kind, minute, key, tables):
        named = [table(each) if isinstance(each, str) else each for each in tables]
        told = {"run": {"runId": name}, "job": {"namespace": "etl", "name": job or name.partition("-")[0]}}
        return json.dumps({"eventType": kind, "eventTime": str(at(minute)), **told, key: named})

    events = [event("START", when, "inputs", inputs), event(ending, when + 1, "outputs", outputs)]
    return list(read(io.BytesIO("\n".join(events).encode()), "events", SETTINGS))


class Lab:
    """Asks each question of the store as it is then."""

    def __init__(self, store):
        self.store = store

    def tell(self, *told):
        record(self.store, *(each for one in told for each in (one if isinstance(one, list) else [one])))

    def __getattr__(self, name):
        return getattr(library(self.store), name)


def names(nodes):
    """Sorted ids. An earlier version has a `~`, and what is uncertain a `?`."""

    def name(node):
        version = getattr(node, "version", None)
        return node.id + "~" * bool(version and not version.is_current) + "?" * bool(node.uncertain)

    return " ".join(sorted(map(name, nodes)))


def when(minute):
    return iso(at(minute) * 10**6)


def nights(count, bad=None):
    for night in range(1, count + 1):
        yield step(f"load-{night}", 10 * night, "bad" if night == bad else "raw", "stock")
        yield step(f"sum-{night}", 10 * night + 5, "stock", f"total-{night}")


def summed(id, checksum, **more):
    return {"id": id, "checksum": f"md5:{checksum}", **more}
