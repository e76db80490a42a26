"""Runs a random pipeline on a clock, and tells of it in messages. It knows nothing of how provtrace answers.

A value is the set of all that fed it: the steps, and the names of the tables that they read. The world's laws are:

- A step reads what is committed when it begins. It may read again later, and then sees uncommitted rows too.
- A pinned read gets the version as it was committed.
- A write commits when it ends. It replaces what stands, unless the step appends or read that table too.
- A step that fails or never ends commits nothing. Its rows may stay mixed into what stands, until that is replaced.
- A table that only one plain step writes is not read before that write.
"""

import io
import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import count

from provtrace.readers.recognise import read
from tests.graphs import SETTINGS, message

TROUBLES = ("overlap", "failure", "missing time")
TABLES = ("lake/a", "lake/b", "lake/c", "lake/d")
SOURCE = "lake/source"
"""No step writes it."""


@dataclass(frozen=True)
class Read:
    table: str
    pin: str | None = None
    """`version` or `checksum`. With no version that has one, the read is a plain one."""
    age: int = 0
    """Decides which version is pinned."""


@dataclass(frozen=True)
class Write:
    table: str
    appends: bool = False
    sources: tuple[str, ...] | None = None
    """The inputs that it derives from, if not all."""
    is_labelled: bool = False
    """Whether its message gives a version and a checksum."""
    repeats: bool = False
    """Whether its content comes out as that of the labelled version before."""


@dataclass(frozen=True)
class Step:
    number: int
    run: str
    form: str
    """How it is told: `whole`, `timestamp`, `two messages`, `long-lived` or `openlineage`."""
    begin: int
    end: int
    reads: tuple[Read, ...]
    writes: tuple[Write, ...]
    outcome: str = "succeeded"
    """`succeeded`, `failed`, or `running` for one that died without a word."""
    leaves_rows: bool = False
    reads_again: int | None = None
    missing: tuple[str, ...] = ()
    """The times that its messages leave out."""
    told_early: tuple[str, ...] = ()
    told_late: tuple[str, ...] = ("inputs", "outputs")
    """With two messages or events, what the first and the second name."""

    @property
    def agent(self):
        return f"etl/job-{self.number}"

    def __repr__(self):
        return f"step {self.number}"


def random_pipeline(rng, length, troubles):
    """Steps in the order in which they begin. No two begin or end at the same moment."""
    tables, steps = TABLES[: rng.randint(2, len(TABLES))], []

    def happens(trouble):
        return trouble in troubles and rng.random() < 0.3

    for number in range(length):
        form = rng.choice(["whole", "timestamp", "two messages", "long-lived", "openlineage", "openlineage"])
        begin = 1000 * number + number
        end = begin if form == "timestamp" else begin + 500 + 1000 * rng.randint(1, 3) * happens("overlap")
        reads = _random_reads(rng, tables, form)
        step = Step(
            number, f"run-{number}", form, begin, end, reads, _random_writes(rng, tables, form, reads)
        )
        if form == "long-lived":
            step = replace(step, run=f"daemon-{rng.randrange(2)}")
        elif happens("failure"):
            outcome = "failed" if form in ("whole", "timestamp") else rng.choice(["failed", "running"])
            step = replace(step, outcome=outcome, leaves_rows=rng.random() < 0.6)
        if step.outcome == "running":
            step = replace(step, end=begin, told_early=("inputs", "outputs"))
        elif form in ("two messages", "openlineage"):
            step = _spread_over_two(rng, step)
        if step.end > begin and rng.random() < 0.6:
            step = replace(step, reads_again=rng.randrange(begin + 1, end))
        if form != "openlineage" and happens("missing time"):
            step = replace(step, missing=("start", "end"))
        steps.append(step)
    return steps


def _random_reads(rng, tables, form):
    pins = [None] if form == "openlineage" else [None, None, "version", "checksum"]
    chosen = rng.sample([*tables, SOURCE], rng.choice([0, 1, 1, 2, 2]))
    return tuple(Read(table, rng.choice(pins), rng.randrange(3)) for table in chosen)


def _random_writes(rng, tables, form, reads):
    def write(table):
        if form == "openlineage":
            return Write(table)
        sources = None
        if len(reads) > 1 and rng.random() < 0.4:
            sources = tuple(sorted({rng.choice(reads).table} | {table} & {each.table for each in reads}))
        return Write(table, rng.random() < 0.25, sources, rng.random() < 0.7, rng.random() < 0.15)

    return tuple(map(write, rng.sample(tables, rng.choice([1, 1, 1, 2]))))


def _spread_over_two(rng, step):
    both = ("inputs", "outputs")
    ways = [(("inputs",), both), (both, both), ((), both)]
    if not any(write.sources for write in step.writes):
        ways.append((("inputs",), ("outputs",)))
    if step.form == "openlineage":
        ways += [(both, ()), (("outputs",), ("inputs",))]
    early, late = rng.choice(ways)
    return replace(step, told_early=early, told_late=late)


def _lawful(steps):
    """Drop the reads that come before a table's only write, if that is a plain step's."""
    readable_from = {}
    for table in TABLES:
        writers = [step for step in steps if any(write.table == table for write in step.writes)]
        writers = [step for step in writers if step.outcome == "succeeded"] or writers
        if len(writers) == 1 and writers[0].form != "openlineage":
            readable_from[table] = writers[0].end
    for step in steps:
        reads = tuple(each for each in step.reads if step.begin > readable_from.get(each.table, -1))
        if step.form == "long-lived":  # without inputs, its outputs could be paired with another step's
            reads = reads or (Read(SOURCE),)
        tables = {each.table for each in reads}
        writes = tuple(
            write if tables.issuperset(write.sources or ()) else replace(write, sources=None)
            for write in step.writes
        )
        yield replace(step, reads=reads, writes=writes)


@dataclass(frozen=True)
class Version:
    table: str
    step: Step
    value: frozenset
    labels: dict = field(compare=False)
    """Its `version` and `checksum`, if it has them."""


class World:
    """What really happened when these steps ran."""

    def __init__(self, steps):
        self.steps = list(_lawful(steps))
        self.standing = defaultdict(frozenset)
        """Each table's value now."""
        self.versions = defaultdict(list)
        """Each table's committed versions, oldest first."""
        self.seen = {step: {} for step in self.steps}
        """The value that each step read from each table."""
        self.readers = defaultdict(set)
        """The steps that began by reading each version."""
        self.past = {}
        """The tables' values just after each step ended."""
        self._pins = defaultdict(dict)
        self._running = []
        self._labels = count(1)

        moments = [(step.begin, 0, self._begin, step) for step in self.steps]
        moments += [(step.reads_again, 1, self._read_again, step) for step in self.steps if step.reads_again]
        moments += [(step.end, 2, self._end, step) for step in self.steps]
        for *_, act, step in sorted(moments, key=lambda moment: moment[:2]):
            act(step)

    def _begin(self, step):
        self._running.append(step)
        for each in step.reads:
            versions, value = self.versions[each.table], self.standing[each.table]
            if pinnable := [version for version in versions if each.pin in version.labels]:
                label = pinnable[-1 - each.age % len(pinnable)].labels[each.pin]
                versions = [version for version in pinnable if version.labels[each.pin] == label]
                value, self._pins[step][each.table] = versions[-1].value, {each.pin: label}
            if versions:
                self.readers[versions[-1]].add(step)
            self.seen[step][each.table] = value | {each.table}

    def _read_again(self, step):
        for table in sorted(self.seen[step].keys() - self._pins[step].keys()):
            uncommitted = [
                self._rows(other, write)
                for other in self._running
                for write in other.writes
                if write.table == table and other != step
            ]
            self.seen[step][table] |= self.standing[table].union(*uncommitted)

    def _end(self, step):
        self._running.remove(step)
        for write in step.writes:
            table, rows = write.table, self._rows(step, write)
            if step.outcome == "succeeded":
                if write.appends or table in self.seen[step]:
                    rows |= self.standing[table] | {table}
                self.standing[table] = rows
                self.versions[table].append(Version(table, step, rows, self._label(write)))
            elif step.leaves_rows:
                self.standing[table] |= rows
        self.past[step.end] = self.standing.copy()

    def _rows(self, step, write):
        seen = self.seen[step]
        return frozenset({step}).union(*(seen[table] for table in write.sources or seen))

    def _label(self, write):
        if not write.is_labelled:
            return {}
        number = next(self._labels)
        earlier = [version.labels["checksum"] for version in self.versions[write.table] if version.labels]
        checksum = earlier[-1] if write.repeats and earlier else f"sha256:{number:064x}"
        return {"version": f"v{number}", "checksum": checksum}

    def told(self):
        """The bodies of the messages and the OpenLineage events, in the order in which their steps began."""
        tell = {"openlineage": self._events}
        return [each for step in self.steps for each in tell.get(step.form, self._bodies)(step)]

    def messages(self):
        sent = []
        for each in self.told():
            if "eventType" in each:
                sent += read(io.BytesIO(json.dumps(each).encode()), "events", SETTINGS)
            else:
                sent.append(message(f"tool.{each['activity']['id']}", SETTINGS.scenario, **each))
        return sent

    def _bodies(self, step):
        labels = {
            v.table: v.labels for versions in self.versions.values() for v in versions if v.step == step
        }

        def output(write, is_done):
            stated = {"appends": write.appends, "wasDerivedFrom": write.sources}
            stated |= labels.get(write.table, {}) if is_done else {}
            return {"id": write.table} | {key: value for key, value in stated.items() if value}

        def body(status, parts, **times):
            known = {f"{name}Date": iso(at) for name, at in times.items() if name not in step.missing}
            named = {
                "inputs": [{"id": each.table, **self._pins[step].get(each.table, {})} for each in step.reads],
                "outputs": [output(write, status != "running") for write in step.writes],
            }
            activity = {"id": step.run, "status": status, **known}
            return {"activity": activity, "agent": step.agent, **{part: named[part] for part in parts}}

        if step.form == "timestamp":
            yield body(step.outcome, step.told_late) | ({} if step.missing else {"timestamp": iso(step.end)})
            return
        if step.form == "two messages":
            yield body("running", step.told_early, start=step.begin)
        if step.outcome != "running":
            yield body(step.outcome, step.told_late, start=step.begin, end=step.end)

    def _events(self, step):
        def event(kind, at, parts):
            named = {"inputs": step.reads, "outputs": step.writes}
            return {
                "eventType": kind,
                "eventTime": iso(at),
                "run": {"runId": step.run},
                "job": _named(step.agent),
                **{part: [_named(each.table) for each in named[part]] for part in parts},
            }

        yield event("START", step.begin, step.told_early)
        if step.outcome != "running":
            yield event("COMPLETE" if step.outcome == "succeeded" else "FAIL", step.end, step.told_late)


def _named(id):
    namespace, name = id.split("/")
    return {"namespace": namespace, "name": name}


def iso(seconds):
    return (datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat()


def delivered(rng, messages):
    """Batches of the messages, shuffled and with some of them twice."""
    arriving = messages + rng.choices(messages, k=len(messages) // 3)
    rng.shuffle(arriving)
    while arriving:
        size = rng.randint(1, 12)
        yield arriving[:size]
        arriving = arriving[size:]
