"""Gathers what a step read, relied on and wrote, and lays that out as messages."""

from collections.abc import Iterable, Iterator
from itertools import islice

from provtrace.recording.calls import Frame
from provtrace.recording.watch.context import LEFT_OUT
from provtrace.recording.watch.findings import Findings, how_sure
from provtrace.recording.watch.ledger import Found, Read
from provtrace.recording.watch.shelf import Shelf
from provtrace.schema.files import CODE_ROLE, RENAMED, Stamp, as_text, file_entity
from provtrace.schema.splitting import ENTITIES_PER_PART, Json
from provtrace.schema.times import Time, iso

CODE = {"role": CODE_ROLE}


class Ports:
    def __init__(self, start: Time, end: Time) -> None:
        self._start, self._end = start, end
        self._lists: dict[str, Shelf[Json]] = {"setups": Shelf(), "inputs": Shelf(), "outputs": Shelf()}
        self._asides: Shelf[Json] = Shelf()
        self._handed: Iterable[Json] = ()
        self._is_paired = False

    def add(self, key: str, entities: Iterable[Json]) -> None:
        """The first mention of an entity stands. So what the step read, it did not make."""
        setups, inputs, outputs = self._lists.values()
        for entity in entities:
            if not (setups.get(id := entity["id"]) or inputs.get(id) or outputs.get(id)):
                self._lists[key].put(id, entity)
                self._is_paired |= "wasDerivedFrom" in entity

    def dated(self, stamp: Stamp | None) -> Json:
        written = stamp.mtime_ns // 1000 if stamp else self._end
        return {"creationDate": iso(min(max(written, self._start), self._end))}

    def add_findings(self, findings: Findings) -> None:
        self.add("inputs", (file_entity(*read.file) for read in findings.reads if not read.is_code))
        self.add("inputs", findings.survey.paths.links)
        self.add("setups", (file_entity(*read.file) | CODE for read in findings.reads if read.is_code))
        for made in findings.made:
            output = self._output(made.file)
            output.update({"appends": True} if made.is_joint else {})
            if made.earlier and made.earlier[0].path != made.file.path:
                output[RENAMED] = file_entity(*made.earlier[0])["id"]
            self.add("outputs", [output])
            sources = (file_entity(*each) for each in made.earlier)
            if unread := [each for each in sources if not self._lists["inputs"].get(each["id"])]:
                derived = output | {"wasDerivedFrom": [each["id"] for each in unread]}
                self._asides.put(output["id"], {"inputs": unread, "outputs": [derived]})
        for key, pipes in findings.pipes.items():
            self.add(key, pipes)
        self._handed = (self._in_passing(handed, findings) for handed in findings.handed)

    def bodies(self, common: Json, declared: set[str], is_split: bool = False) -> Iterator[Json]:
        """The graph joins the messages that have only inputs with those that have only outputs.

        That serves a step too large for one, and a step to whose inputs other ranks or its caller add. `declared` are
        the ids of the inputs that outputs were paired among. The others count for every output.
        """
        first = {key: list(islice(shelf, ENTITIES_PER_PART + 1)) for key, shelf in self._lists.items()}
        if self._is_paired:
            whole = {key: list(shelf) for key, shelf in self._lists.items()}
            others = [entity["id"] for entity in whole["inputs"] if entity["id"] not in declared]
            yield common | whole | {"outputs": [_also_from(output, others) for output in whole["outputs"]]}
        elif (count := sum(map(len, first.values()))) <= ENTITIES_PER_PART and not (is_split and count):
            yield common | first
        else:
            for key, shelf in self._lists.items():
                entities = iter(shelf)
                while part := list(islice(entities, ENTITIES_PER_PART)):
                    yield common | {key: part}
        activity = {key: value for key, value in common["activity"].items() if not isinstance(value, dict)}
        asides = iter(self._asides)
        while some := list(islice(asides, ENTITIES_PER_PART // 3)):
            lists = {key: [each for aside in some for each in aside[key]] for key in ("inputs", "outputs")}
            yield common | {"activity": activity} | lists
        yield from (common | body for body in self._handed)

    def _in_passing(self, handed: Read, findings: Findings) -> Json:
        """What another step read while this one ran derives only from what this one had read by then."""
        reads = [read for read in findings.reads if read.time_ns < handed.time_ns]
        if made := findings.made.get(handed.file.path):
            reads += [Read(file, 0) for file in made.earlier if file.stamp.size < handed.file.stamp.size]
        return _used(reads) | {"outputs": [self._output(handed.file)]}

    def _output(self, made: Found) -> Json:
        return file_entity(*made) | self.dated(made.stamp)


def for_callees(findings: Findings, agent: Json) -> Iterator[tuple[Frame, Json]]:
    """A message for each call inside the step, with what the step had read that may have shaped the call."""
    for frame, time_ns, keys in findings.survey.context.calls.values():
        if (reads := [*filter(None, map(findings.reads.get, sorted(keys)))]) or LEFT_OUT in keys:
            attributes = {"fromCaller": [as_text(read.file.path) for read in reads]}
            attributes |= how_sure(["its caller had read too many files to list"]) if LEFT_OUT in keys else {}
            activity = {"startDate": iso(time_ns // 1000), "attributes": attributes}
            yield frame, {"activity": activity, "agent": agent} | _used(reads)


def _used(reads: list[Read]) -> Json:
    return {
        "inputs": [file_entity(*read.file) for read in reads if not read.is_code],
        "setups": [file_entity(*read.file) | CODE for read in reads if read.is_code],
    }


def _also_from(output: Json, sources: list[str]) -> Json:
    return (
        output | {"wasDerivedFrom": output["wasDerivedFrom"] + sources}
        if "wasDerivedFrom" in output
        else output
    )
