"""Finishes the steps whose wrappers were killed, from the logs that outlive them."""

import json
import os
import shutil
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
from propcache.api import cached_property

from provtrace.disk import write_atomically
from provtrace.recording import slurm
from provtrace.recording.calls import Callers, Frame
from provtrace.recording.ports import Ports, for_callees
from provtrace.recording.receipts import Receipts
from provtrace.recording.reporter import messages_of
from provtrace.recording.watch import processes
from provtrace.recording.watch.events import Log
from provtrace.recording.watch.findings import Findings
from provtrace.recording.watch.history import History
from provtrace.recording.watch.survey import Baseline, Survey
from provtrace.schema.splitting import Json
from provtrace.schema.times import Time, iso
from provtrace.settings import Settings
from provtrace.transport.spool import WATCHING, Spool
from provtrace.wording import counted, some

_FILE = "step"
_DAY_SECONDS = 86_400


class Begun(msgspec.Struct):
    """What the wrapper leaves beside its log, for whoever may have to finish the step."""

    frame: Frame
    start: Time
    body: Json
    """The message that reported it as running, with its secrets masked."""
    baseline: Baseline
    address: str
    is_split: bool
    """Whether other ranks, or its caller, add to its inputs."""
    place: str = msgspec.field(default_factory=processes.place)
    process: int = msgspec.field(default_factory=os.getpid)
    process_ticks: int | None = msgspec.field(default_factory=lambda: processes.start_ticks(os.getpid()))

    def save(self, folder: Path) -> None:
        # Unlike msgspec, json can hold a path that is not UTF-8.
        write_atomically(folder / _FILE, json.dumps(msgspec.to_builtins(self)).encode(), durable=False)

    @property
    def attributes(self) -> Json:
        attributes: Json = self.body["activity"].get("attributes", {})
        return attributes


class _Open(NamedTuple):
    log: Log
    step: Begun
    last_sign_ns: int

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None if it is another user's, or has just ended."""
        with suppress(OSError, ValueError):
            if folder.stat().st_uid == os.getuid():
                step = msgspec.convert(json.loads((folder / _FILE).read_bytes()), Begun)
                return cls(log := Log(folder), step, log.last_written_ns())
        return None


class OpenSteps:
    """This user's watched steps that have not ended, apart from those that this process runs in."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        around = Callers.from_environment().frames
        folders = sorted((settings.spool_folder / WATCHING).glob("*"), reverse=True)
        self._open = [each for each in map(_Open.read, folders) if each and each.step.frame not in around]

    def remarks(self) -> list[str]:
        if not self._open:
            return []
        hosts = some(sorted({str(each.step.attributes.get("host")) for each in self._open}))
        return [
            f"The files of {counted(len(self._open), 'step')} on {hosts} are not recorded yet. "
            "If a step was killed, `provtrace flush` finishes it."
        ]

    def finish(self, even_elsewhere: bool) -> int:
        """Finish those that were killed, and return their number. The latest go first, as they may have read on."""
        self._sweep()
        going_on: list[_Open] = []
        for each in self._open:
            # A later step may be writing the same files.
            waits = any(
                later.step.baseline.bounds.directory == each.step.baseline.bounds.directory
                and later.step.baseline.began_ns > each.last_sign_ns
                for later in going_on
            )
            if not waits and self._was_killed(each, even_elsewhere):
                self._finish(each)
            else:
                going_on.append(each)
        finished, self._open = len(self._open) - len(going_on), going_on
        return finished

    def _sweep(self) -> None:
        """Delete the logs of wrappers that were killed before their commands began."""
        for folder in (self._settings.spool_folder / WATCHING).glob("*"):
            with suppress(OSError):
                if (
                    not any(folder.glob("*.log"))
                    and not (folder / _FILE).exists()
                    and time.time() - folder.stat().st_mtime > _DAY_SECONDS
                ):
                    shutil.rmtree(folder)

    @cached_property
    def _queue(self) -> slurm.Queue:
        return slurm.Queue()

    def _was_killed(self, each: _Open, even_elsewhere: bool) -> bool:
        step = each.step
        if step.place == processes.place():
            is_over = processes.start_ticks(step.process) != step.process_ticks and not processes.running(
                each.log.folder
            )
        else:
            is_over = even_elsewhere or (
                "job" in step.attributes and self._queue.has_ended(step.attributes["job"])
            )
        return (
            is_over and (each.log.folder / _FILE).exists()
        )  # it may have ended by itself since it was listed

    def _finish(self, each: _Open) -> None:
        step, settings = each.step, self._settings
        survey = Survey(step.baseline, History(Receipts(settings.spool_folder), killed_ns=each.last_sign_ns))
        survey.read(each.log)
        survey.doubt("it was killed, and its files were read later")
        findings = Findings(survey)
        last_ns = max(chain([each.last_sign_ns], (made.file.stamp.mtime_ns for made in findings.made)))
        ports = Ports(step.start, end := max(last_ns // 1000, step.start))
        ports.add("inputs", step.body["inputs"])
        ports.add("setups", step.body["setups"])
        ports.add_findings(findings)
        attributes = step.attributes | findings.attributes() | {"killed": True}
        activity = step.body["activity"] | {"status": "failed", "endDate": iso(end), "attributes": attributes}
        spool, agent = Spool.of(settings), step.body["agent"]
        bodies = ports.bodies({"activity": activity, "agent": agent}, set(), step.is_split)
        for frame, body in chain(((step.frame, body) for body in bodies), for_callees(findings, agent)):
            for message in messages_of(frame, body, settings):
                spool.put(message, step.address)
        findings.leave_receipts()
        shutil.rmtree(each.log.folder, ignore_errors=True)
