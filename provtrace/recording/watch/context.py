"""Follows what a job had read by the time that it called each wrapped step, since that may have shaped the call.

That is what the step's own process and its ancestors had read, and any program that printed to a pipe, as in
`n=$(cat settings)`. A data file that a call then reads itself is taken to have been meant for that call alone.
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

import msgspec

from provtrace.recording.calls import Frame
from provtrace.recording.watch.events import Event
from provtrace.recording.watch.ledger import key_of
from provtrace.recording.watch.processes import Process, Processes

LEFT_OUT = ""
"""Stands for the reads that were too many to keep."""

_MOST_KEPT = 10_000
_MOST_PASSED = 100
_PRINTERS: Process = "", 0


class Call(NamedTuple):
    frame: Frame
    time_ns: int
    reads: set[str]
    """Their keys in the ledger."""


class Context:
    def __init__(self, processes: Processes, own_pipes: Collection[str]) -> None:
        """`own_pipes` lead out of the job."""
        self.calls: dict[str, Call] = {}
        self._processes, self._own_pipes = processes, own_pipes
        self._reads: dict[Process, set[str]] = defaultdict(set)
        self._code: set[str] = set()
        self._printers: set[Process] = set()
        self._latest: dict[Process, Call] = {}

    def started(self, event: Event) -> None:
        self._printers.discard((event.host, event.image))

    def opened_pipe(self, event: Event) -> None:
        if not event.name and event.path not in self._own_pipes:
            self._printers.add((event.host, event.image))

    def read(self, event: Event, key: str, is_code: bool) -> None:
        """The forks of a shell work for it, and those of other interpreters for themselves."""
        self._code.update([key] * is_code)
        if (image := (event.host, event.image)) in self._printers:
            self._add(_PRINTERS, key)
        elif name := self._processes.interpreters.get(image):
            self._add(image if name.endswith("sh") else (event.host, event.process), key)

    def called(self, event: Event) -> None:
        """The path names the call that this one is inside, if that is not the job itself."""
        frame, process = msgspec.json.decode(event.name, type=Frame), (event.host, event.process)
        if outer := self.calls.get(event.path):
            self.calls[frame.id] = Call(frame, event.time_ns, outer.reads)
            return
        readers = *self._processes.ancestry(process), _PRINTERS
        keys = (key for reader in readers for key in self._reads.get(reader, ()))
        reads = {*islice(keys, _MOST_PASSED), *(LEFT_OUT for _ in islice(keys, 1))}
        self.calls[frame.id] = self._latest[process] = Call(frame, event.time_ns, reads)

    def callee_read(self, event: Event) -> None:
        """Its detail says whether what the callee read has come back to the job."""
        key, process = key_of(event.path, event.stamp), (event.host, event.process)
        if call := self._latest.get(process):
            call.reads.discard(key)
        if event.detail:
            self._add(_PRINTERS if process in self._printers else process, key)
        elif key not in self._code:
            for reader in (*self._processes.ancestry(process), _PRINTERS):
                self._reads.get(reader, set()).discard(key)

    def _add(self, reader: Process, key: str) -> None:
        keys = self._reads[reader]
        keys.add(key if len(keys) < _MOST_KEPT else LEFT_OUT)
