"""Reports Snakemake's jobs while it runs them, from the events that it logs."""

import os
import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from logging import ERROR, LogRecord
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.files import Files
from provtrace.readers.workflows.joining import body_of
from provtrace.readers.workflows.snakemake.invocations import Invocations, is_touching, unannotated
from provtrace.readers.workflows.snakemake.jobs import TOOL, Job, Project
from provtrace.readers.workflows.snakemake.metadata import FOLDER, Record, record_of
from provtrace.readers.workflows.steps import Json, Mention, Step, modified, step_id
from provtrace.recording.calls import Callers, Frame
from provtrace.recording.outbox import outbox_for
from provtrace.recording.reporter import messages_of, recordable
from provtrace.recording.surroundings import person
from provtrace.recording.warn import tolerated
from provtrace.schema.nodes import Status
from provtrace.schema.times import Time, now
from provtrace.settings import Settings

_WRAPPED = re.compile(r"\s*(\S*/)?provtrace run [^;&|\n]*\s*")
_CLOCK_LAG_SECONDS = 0.02
_POLL, _CAUGHT_UP = 5 * 10**6, 10**4


class _Running(NamedTuple):
    step: Step
    record: Record
    outputs: list[str]


class _ThisInvocation(Invocations):
    """It is still running, and so its log has no end yet."""

    def ran_throughout(self, since: Time, until: Time) -> bool:
        return True


class Live:
    """With --quiet, Snakemake does not log that a job has finished. Then its metadata tells."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._digests = settings, Digests(settings)
        self._files = Files(self._digests)
        self._command = ""
        self._project: Project | None = None
        self._running: dict[int, _Running] = {}
        self._failed: dict[int, _Running] = {}
        self._makers: dict[str, int] = {}
        self._polled, self._has_failed = now(), False

    @tolerated("one of Snakemake's jobs is not recorded")
    def hear(self, logged: LogRecord) -> None:
        fields, time = vars(logged), round(logged.created * 10**6)
        self._has_failed |= logged.levelno >= ERROR
        match fields.get("event"):
            case "workflow_started":
                self._command = str(fields.get("cmd"))
            case "job_info":
                self._start(fields, time)
            case "job_finished":
                self._finish(fields["job_id"], "succeeded", time)
            case "job_error":
                self._finish(fields["jobid"], "failed", time)
        # A job that fails gets metadata too, so look only when no news of that can be waiting.
        if time > self._polled + _POLL and now() < time + _CAUGHT_UP:
            self._polled = time
            self._finish_if_recorded([*self._running])

    @tolerated("the end of Snakemake's jobs is not recorded")
    def close(self) -> None:
        with closing(self._digests):
            if "--immediate-submit" not in self._command:  # then they have only been handed to a scheduler
                self._finish_if_recorded([*self._running])
                for id in [*self._running]:
                    self._finish(id, "failed" if self._has_failed else "succeeded", now())
            for failed in self._failed.values():  # their metadata is written after their failure is logged
                if job := _as_recorded(failed):
                    self._report(_known_as(failed.step, job))

    def _start(self, fields: Json, time: Time) -> None:
        inputs, outputs = ([unannotated(str(name)) for name in fields[key]] for key in ("input", "output"))
        self._finish_if_recorded({self._makers[name] for name in inputs if name in self._makers})
        self._finish(fields["jobid"], "failed", time)  # if this is another attempt
        self._failed.pop(fields["jobid"], None)
        command = fields.get("shellcmd")
        is_idle = not (outputs or command) or is_touching(self._command)
        if is_idle or _WRAPPED.fullmatch(command or ""):  # the wrapper reports that job itself
            return
        logs, seconds = [*map(str, fields.get("log", ()))], time / 10**6
        record = Record(fields["rule_name"], inputs, logs, command, starttime=seconds, endtime=seconds)
        step = self._in_project().step(Job({"": record}))
        step.id, step.start, step.end, step.status = step_id(step.name, outputs, time), time, None, "running"
        step.parameters = dict(fields.get("wildcards") or {})
        if self._in_project().may_have_secret(record):  # only its metadata will tell where that is
            del step.attributes["command"]
        step.attributes |= {"threads": fields.get("threads"), "reason": fields.get("reason")}
        step.person = {"id": person(self._settings), "type": "Person"}
        id: int = fields["jobid"]
        self._running[id] = _Running(step, record, outputs)
        self._makers |= dict.fromkeys(outputs, id)
        ready = [name for name in inputs if os.path.isfile(name) or os.path.isdir(name)]  # and no pipe
        step.inputs = self._read(record, ready, time)
        self._report(step)

    def _read(self, record: Record, names: list[str], until: Time) -> list[Mention]:
        job = Job({"": structs.replace(record, endtime=until / 10**6)})
        return [mention for name in names for mention in self._in_project().read(job, name)]

    def _finish_if_recorded(self, ids: Iterable[int]) -> None:
        for id in ids:
            if id in self._running and (job := _as_recorded(self._running[id])):
                self._finish(id, "succeeded", job.end)

    def _finish(self, id: int, status: Status, time: Time) -> None:
        if not (running := self._running.pop(id, None)):
            return
        step, record, outputs = running
        step = replace(step, end=time, status=status)
        inputs = record.input or []
        self._finish_if_recorded({self._makers[name] for name in inputs if name in self._makers})
        step.inputs = self._read(record, inputs, time)
        if status == "succeeded" and outputs:
            job = _as_recorded(running) or Job({name: _ended(record, name, time) for name in outputs})
            told = self._in_project().step(job)
            step.parameters = told.parameters | step.parameters
            step.attributes = step.attributes | {
                key: value for key, value in told.attributes.items() if value
            }
            step = _known_as(step, job)
            made = self._in_project().outputs(job) | self._in_project().logs(job)
            step.outputs = [mention for mentions in made.values() for mention in mentions]
        self._report(step)
        if status == "failed":
            self._failed[id] = _Running(step, record, outputs)

    def _report(self, step: Step) -> None:
        body = body_of(TOOL, step, self._files)
        body["activity"] = recordable(body["activity"], self._settings.not_secret)
        for caller in Callers.from_environment().frames[-1:]:
            body["activity"]["parent"] = {
                "scenario": caller.scenario,
                "service": caller.service,
                "id": caller.id,
            }
        for message in messages_of(
            Frame(self._settings.scenario, TOOL, step.id, step.name), body, self._settings
        ):
            outbox_for(self._settings).put(message)

    def _in_project(self) -> Project:
        """Snakemake has changed to its working folder by the time that it starts a job."""
        self._project = self._project or Project(
            Path.cwd(), _ThisInvocation(Path(FOLDER, "log").absolute()), self._settings
        )
        return self._project


def _known_as(step: Step, job: Job) -> Step:
    """With the id by which an import knows it."""
    return replace(step, attributes=step.attributes | {TOOL: {"id": job.id}})


def _as_recorded(running: _Running) -> Job | None:
    """None unless Snakemake has noted the end of this run of the job."""
    records = {}
    for name in running.outputs:
        record = record_of(Path(), name)
        if not record or (record.endtime or 0) < (running.record.starttime or 0) - _CLOCK_LAG_SECONDS:
            return None
        records[name] = record
    return Job(records) if records else None


def _ended(record: Record, output: str, time: Time) -> Record:
    """What Snakemake would have noted, if it kept its metadata here."""
    written = modified(os.lstat(output)) if os.path.lexists(output) else time
    return structs.replace(record, endtime=written / 10**6)
