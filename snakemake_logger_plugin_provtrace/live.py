"""Reports Snakemake's jobs while it runs them, from the events that it logs."""

import os
import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.files import Files
from provtrace.readers.workflows.joining import body_of
from provtrace.readers.workflows.snakemake.invocations import Invocations
from provtrace.readers.workflows.snakemake.jobs import TOOL, Job, Project
from provtrace.readers.workflows.snakemake.metadata import FOLDER, Record, record_of
from provtrace.readers.workflows.steps import Json, Mention, Step, modified, step_id
from provtrace.recording.calls import Callers, Frame
from provtrace.recording.outbox import outbox_for
from provtrace.recording.reporter import messages_of, recordable
from provtrace.recording.surroundings import person
from provtrace.recording.warn import tolerated
from provtrace.schema.times import Time, now
from provtrace.settings import Settings

_NOTE = re.compile(
    r" \((pipe|service|nodelocal|update|before update|cached|access: [^()]*|[a-z, ]*storage[a-z ]*)\)$"
)
_WRAPPED = re.compile(r"\s*(\S*/)?provtrace run [^;&|\n]*\s*")


class Live:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._digests = settings, Digests(settings)
        self._files = Files(self._digests)
        self._facts: Json = {}
        self._project: Project | None = None
        self._running: dict[int, tuple[Step, Record, list[str]]] = {}
        self._made: dict[str, list[Mention]] = {}

    @tolerated("one of Snakemake's jobs is not recorded")
    def hear(self, event: str | None, fields: Json, time: Time) -> None:
        if event == "workflow_started":
            self._facts = fields
        elif event == "job_info":
            self._start(fields, time)
        elif event == "job_finished" and fields["job_id"] in self._running:
            self._finish(*self._running.pop(fields["job_id"]), time, has_failed=False)
        elif event == "job_error" and fields["jobid"] in self._running:
            self._finish(*self._running.pop(fields["jobid"]), time, has_failed=True)

    @tolerated("the end of Snakemake's jobs is not recorded")
    def close(self) -> None:
        """Jobs that have not ended by now were cancelled, unless they were only handed to a scheduler."""
        with closing(self._digests):
            for running in () if "--immediate-submit" in self._words() else self._running.values():
                self._finish(*running, now(), has_failed=True)
        self._running.clear()

    def _start(self, fields: Json, time: Time) -> None:
        inputs, outputs = ([_NOTE.sub("", str(name)) for name in fields[key]] for key in ("input", "output"))
        command = fields.get("shellcmd")
        is_idle = not (outputs or command) or not {"--touch", "-t"}.isdisjoint(self._words())
        if is_idle or _WRAPPED.fullmatch(command or ""):  # the wrapper reports that job itself
            return
        record = Record(fields["rule_name"], inputs, [*map(str, fields.get("log", ()))], command)
        record.starttime = record.endtime = time / 10**6
        job = Job({"": record})
        step = self._in_project().step(job)
        step.id, step.start, step.end, step.status = step_id(step.name, outputs, time), time, None, "running"
        step.parameters = dict(fields.get("wildcards") or {})
        step.attributes |= {"threads": fields.get("threads"), "reason": fields.get("reason")}
        step.person = {"id": person(self._settings), "type": "Person"}
        for name in inputs:
            step.inputs += self._made.get(name) or self._in_project().read(job, name)
        self._running[fields["jobid"]] = step, record, outputs
        self._report(step)

    def _finish(self, step: Step, record: Record, outputs: list[str], time: Time, has_failed: bool) -> None:
        step = replace(step, end=time, status="failed" if has_failed else "succeeded")
        if outputs and not has_failed:
            stored = {name: record_of(Path(), name) for name in outputs}
            fresh = {
                name: each
                for name, each in stored.items()
                if each and (each.endtime or 0) >= (record.starttime or 0) - 1
            }
            job = Job(
                fresh
                if len(fresh) == len(outputs)
                else {name: _ended(record, name, time) for name in outputs}
            )
            told = self._in_project().step(job)
            step.parameters = told.parameters | step.parameters
            step.attributes = step.attributes | {
                key: value for key, value in told.attributes.items() if value
            }
            step.attributes[TOOL] = {"id": job.id}  # by which an import knows it
            self._made |= (made := self._in_project().outputs(job) | self._in_project().logs(job))
            step.outputs = [mention for mentions in made.values() for mention in mentions]
        self._report(step)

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
            Path.cwd(), Invocations(Path(FOLDER, "log").absolute()), self._settings
        )
        return self._project

    def _words(self) -> list[str]:
        return str(self._facts.get("cmd", "")).split()


def _ended(record: Record, output: str, time: Time) -> Record:
    """What Snakemake would have noted, if it kept its metadata here."""
    written = modified(os.lstat(output)) if os.path.lexists(output) else time
    return Record(
        record.rule,
        record.input,
        record.log,
        record.shellcmd,
        starttime=record.starttime,
        endtime=written / 10**6,
    )
