"""Gathers what a step read, relied on and wrote, and lays that out as messages."""

from collections.abc import Iterable, Iterator
from itertools import islice

from provtrace.recording.watch.findings import Findings
from provtrace.recording.watch.ledger import Found, Read
from provtrace.recording.watch.shelf import Shelf
from provtrace.schema.files import CODE_ROLE, Stamp, file_entity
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
        self.add("inputs", findings.survey.links)
        self.add("setups", (file_entity(*read.file) | CODE for read in findings.reads if read.is_code))
        for file, earlier in findings.made:
            self.add("outputs", [output := self._output(file)])
            sources = (file_entity(*each) for each in earlier)
            if unread := [each for each in sources if not self._lists["inputs"].get(each["id"])]:
                derived = output | {"wasDerivedFrom": [each["id"] for each in unread]}
                self._asides.put(output["id"], {"inputs": unread, "outputs": [derived]})
        for key, pipes in findings.pipes.items():
            self.add(key, pipes)
        self._handed = (self._for_a_callee(handed, findings.reads) for handed in findings.handed)

    def bodies(self, common: Json, declared: set[str], is_shared: bool = False) -> Iterator[Json]:
        """The graph joins the messages that have only inputs with those that have only outputs.

        That serves a step too large for one, and ranks that share their data. `declared` are the ids of the inputs
        that outputs were paired among. The others count for every output.
        """
        first = {key: list(islice(shelf, ENTITIES_PER_PART + 1)) for key, shelf in self._lists.items()}
        if self._is_paired:
            whole = {key: list(shelf) for key, shelf in self._lists.items()}
            others = [entity["id"] for entity in whole["inputs"] if entity["id"] not in declared]
            yield common | whole | {"outputs": [_also_from(output, others) for output in whole["outputs"]]}
        elif (count := sum(map(len, first.values()))) <= ENTITIES_PER_PART and not (is_shared and count):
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

    def _for_a_callee(self, handed: Read, reads: Iterable[Read]) -> Json:
        """What the step wrote for a call inside it derives only from what it had read by then."""
        before = [read for read in reads if read.time_ns < handed.time_ns]
        return {
            "inputs": [file_entity(*read.file) for read in before if not read.is_code],
            "setups": [file_entity(*read.file) | CODE for read in before if read.is_code],
            "outputs": [self._output(handed.file)],
        }

    def _output(self, made: Found) -> Json:
        return file_entity(*made) | self.dated(made.stamp)


def _also_from(output: Json, sources: list[str]) -> Json:
    return (
        output | {"wasDerivedFrom": output["wasDerivedFrom"] + sources}
        if "wasDerivedFrom" in output
        else output
    )
