"""Makes steps of Snakemake's jobs, and works out which version of each input a job read."""

import os
import re
from base64 import b64decode
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from provtrace.readers import yaml12
from provtrace.readers.reader import LeftOut
from provtrace.readers.workflows.snakemake.invocations import Invocations
from provtrace.readers.workflows.snakemake.metadata import Record
from provtrace.readers.workflows.snakemake.parameters import Parameters, parameters_of, words_of_rules
from provtrace.readers.workflows.steps import Json, Mention, Step, has_mtime, modified, step_id
from provtrace.schema.files import as_text, link_entity
from provtrace.schema.masking.names import is_secret_name
from provtrace.schema.times import Time
from provtrace.settings import Settings

TOOL = "snakemake"
_STREAMS = ("<pipe>", "<service>")
_URL = re.compile(r"[a-z][a-z0-9+.-]+://")
_TICK = 10_000
"""How far a file's time may lag behind the clock, in microseconds."""
_FIRST_WITH_SOURCE = 3
"""In earlier versions of the record, `code` is a pickle."""


class Job:
    def __init__(self, outputs: dict[str, Record]) -> None:
        self.ends = {name: _time(record.endtime) for name, record in sorted(outputs.items())}
        self.record, self.end = outputs[min(outputs)], max(self.ends.values())
        # A job that ran in a process of its own has a start from after its end.
        start = min(_time(record.starttime) or self.end + 1 for record in outputs.values())
        self.start = start if start <= self.end else None
        self.latest = max(self.end, *(_time(record.starttime) for record in outputs.values()))
        """A time at which Snakemake was running it. A failed job's output may be older."""
        self.id = step_id(self.record.rule or "", self.ends)

    def digest_of(self, name: str) -> str | None:
        digest = (self.record.input_checksums or {}).get(name)
        if digest and ":" not in digest:
            digest = f"sha256:{digest}"
        return digest if digest and re.fullmatch(r"(sha256|sha1|md5):[0-9a-f]+", digest) else None


class Project:
    def __init__(self, folder: Path, invocations: Invocations, settings: Settings) -> None:
        self._folder, self._invocations, self._settings = folder.resolve(), invocations, settings
        self._parameters: dict[object, Parameters] = {}
        self._rules = cache(partial(words_of_rules, self._folder))
        self._made: dict[Path | str, tuple[Job, Mention]] = {}

    def steps(self, jobs: list[Job]) -> Iterator[Step | LeftOut]:
        inputs, steps = {name for job in jobs for name in job.record.input or ()}, []
        for job in jobs:
            if self._invocations.at(job.latest).only_touched:
                yield LeftOut("jobs that --touch marked as done, and that did not run", min(job.ends))
                continue
            steps.append((job, step := self.step(job)))
            if self._has_failed(job, inputs):
                step.status = "failed"
                job.ends = {
                    name: end for name, end in job.ends.items() if job.start and self._is_there(name, end)
                }
            step.outputs = [*chain(*self.outputs(job).values(), *self.logs(job, inputs).values())]
        for job, step in steps:
            step.inputs = [mention for name in job.record.input or () for mention in self.read(job, name)]
            yield step

    def step(self, job: Job) -> Step:
        """Without its files."""
        record, facts = job.record, self._invocations.at(job.latest).facts
        has_source = record.record_format_version >= _FIRST_WITH_SOURCE and not record.shellcmd
        parameters = self._parameters_of(record)
        attributes: Json = {
            "command": record.shellcmd and parameters.masked_in(record.shellcmd),
            "source": record.code if has_source else None,
            "directory": as_text(self._folder),
            "workflow": facts.get("Snakefile"),
            "launchedOn": facts.get("Host"),
            "container": record.container_img_url,
            "conda": _environment(record.conda_env),
            "externalJob": record.external_jobid,
        }
        has_streams = not set(_STREAMS).isdisjoint(record.input or ())
        return Step(
            job.id,
            record.rule or "",
            start=job.start,
            end=job.end,
            parameters=parameters.values,
            attributes=attributes,
            gaps=["Snakemake does not say which pipe or service it read"] * has_streams,
            software=f"Snakemake {facts.get('Snakemake version', '')}".strip(),
            person={"id": user, "type": "Person"} if (user := facts.get("User")) else None,
        )

    def outputs(self, job: Job) -> dict[str, list[Mention]]:
        mentions = {}
        for name, end in job.ends.items():
            place = self._place(name)
            made = Mention(place, told={"uri": place}) if isinstance(place, str) else _written(place, end)
            self._made[place], mentions[name] = (job, made), [made]
            with suppress(OSError):  # it made a link, and perhaps what that leads to
                if made.place != place and modified(os.stat(place)) >= (job.start or end):
                    mentions[name].append(Mention(Path(place).resolve(), f"written={end}", since=end))
        return mentions

    def logs(self, job: Job, inputs: Collection[str] = ()) -> dict[str, list[Mention]]:
        """Those that are still as it left them, or that another job read."""
        mentions, proof = {}, partial(_was_written_between, job.start or job.end, job.end)
        for name in job.record.log or ():
            if isinstance(place := self._place(name), Path) and (name in inputs or proof(place)):
                mentions[name] = [Mention(place, f"written={job.end}", proof=proof)]
                self._made[place] = job, mentions[name][0]
        return mentions

    def read(self, job: Job, name: str) -> list[Mention]:
        """What one of a job's inputs stands for. The outputs of the other jobs must be known by now."""
        if isinstance(place := self._place(name), str):
            return [Mention(place, told={"uri": place})] * (name not in _STREAMS)
        began, digest = job.start or job.end, job.digest_of(name)
        unknown = Mention(place, f"read={self._invocations.start_before(began) or began}", since=began)
        own = Mention.by_digest(place, digest) if digest else unknown
        maker, made = self._made.get(place, (job, own))
        if maker is job or (maker.start or maker.end) > job.end:
            return [own]
        if made.place != place:  # a link, and so it read the target too
            return [made, own]
        if not self._invocations.ran_throughout(min(maker.end, began), began):
            return [made if not digest and made.proof and made.proof(place) else own]
        if digest and not made.digest:  # it was handed on, so its content is known even if it is gone
            made.digest, made.tag = own.digest, own.tag
        return [made if digest in (None, made.digest) else own]

    def may_have_secret(self, record: Record) -> bool:
        """Whether the source of its rule has a word that hints at one."""
        snakefile = self._invocations.at(_time(record.endtime)).facts.get("Snakefile")
        words = self._rules(snakefile).get(record.rule or "", ())
        return any(is_secret_name(word, self._settings.not_secret) for word in words)

    def _parameters_of(self, record: Record) -> Parameters:
        """Most jobs of a rule have the same."""
        if (alike := (record.rule, record.code, repr(record.params))) not in self._parameters:
            has_secret = bool(record.params) and self.may_have_secret(record)
            self._parameters[alike] = parameters_of(record, self._settings.not_secret, has_secret)
        return self._parameters[alike]

    def _has_failed(self, job: Job, inputs: Collection[str]) -> bool:
        invocation = self._invocations.at(job.latest)
        if not invocation.has_unnamed_failures:
            return not invocation.failed_outputs.isdisjoint(job.ends)
        if f" {(job.record.shellcmd or '').strip()}' returned" in invocation.failed_commands:
            return True
        return not any(name in inputs or os.path.lexists(self._place(name)) for name in job.ends)

    def _is_there(self, name: str, written: Time) -> bool:
        return _is_as_written(self._folder / name, written)

    def _place(self, name: str) -> Path | str:
        return name if _URL.match(name) or name in _STREAMS else self._folder / name


def _written(path: Path, time: Time) -> Mention:
    with suppress(OSError):
        if path.is_symlink() and has_mtime(path.lstat(), time):
            return Mention.of(link_entity(path))
    return Mention(path, f"written={time}", since=time + 1, proof=partial(_is_as_written, time=time))


def _is_as_written(path: Path, time: Time) -> bool:
    """Snakemake notes the time at which it touched an output, or a marker in a folder."""
    with suppress(OSError):
        return has_mtime((path / ".snakemake_timestamp" if path.is_dir() else path).stat(), time)
    return False


def _was_written_between(start: Time, end: Time, path: Path) -> bool:
    with suppress(OSError):
        return start - _TICK <= modified(path.stat()) <= end + 1
    return False


@lru_cache(256)
def _environment(encoded: str | None) -> Json | str | None:
    """The content of a conda environment's file."""
    if not encoded:
        return None
    with suppress(ValueError, yaml.YAMLError):
        environment: Any = yaml12.load(b64decode(encoded))
        return environment if isinstance(environment, dict) else str(environment)
    return encoded


def _time(seconds: float | None) -> Time:
    return round((seconds or 0) * 10**6)
