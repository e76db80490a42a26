"""Reads WfFormat 1.5, the workflow traces of WfCommons. Each task becomes one message.

Task and file ids are unique only within a run, and a run's name is not unique at all. So the run is named with a
digest of its content. That name is its tasks' service, and the prefix of its files' ids.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import PurePosixPath
from typing import Any

import msgspec

from provtrace.errors import BadFile
from provtrace.readers.reader import Reader
from provtrace.readers.source import Source
from provtrace.schema.envelope import Envelope
from provtrace.schema.masking import mask, mask_id
from provtrace.schema.splitting import messages_for
from provtrace.schema.times import parse_time
from provtrace.settings import Settings


class _Task(msgspec.Struct, rename="camel"):
    id: str
    name: str | None = None
    parents: list[str] = []
    input_files: list[str] = []
    output_files: list[str] = []


class _File(msgspec.Struct, rename="camel"):
    id: str
    size_in_bytes: int | None = None


class _Specification(msgspec.Struct):
    tasks: list[_Task]
    files: list[_File] = []


class _Execution(msgspec.Struct, rename="camel"):
    executed_at: str | None = None
    tasks: list[dict[str, Any]] = []


class _Workflow(msgspec.Struct):
    specification: _Specification
    execution: _Execution | None = None


class _Party(msgspec.Struct):
    name: str | None = None
    version: str | None = None
    url: str | None = None


class _Trace(msgspec.Struct, rename="camel"):
    workflow: _Workflow
    name: str = "workflow"
    runtime_system: _Party | None = None
    author: _Party | None = None


def _likelihood(source: Source) -> float:
    """A template may have the key `workflow` too, and its guess is surer."""
    return 0.25 if "workflow" in source.json_keys else 0


def _read(source: Source) -> Iterator[Envelope]:
    name, settings = source.name, source.settings
    try:
        document = msgspec.json.decode(source.document)
        trace = msgspec.convert(document, _Trace, strict=False)
    except (ValueError, RecursionError) as error:
        raise BadFile(f"{name} is not a WfFormat 1.5 trace: {error}.") from error
    digest = _digest(document, settings)
    run = _Run(trace, re.sub(r"[^\w-]", "_", mask_id(trace.name))[:60] + f"-{digest}")
    for task in trace.workflow.specification.tasks:
        yield from messages_for(settings.scenario, run.name, task.id, run.message(task), settings)


def _digest(document: dict[str, Any], settings: Settings) -> str:
    """Hash the trace after masking it, since a hash would let a weak password be guessed."""
    document = mask(document, settings.not_secret)
    workflow = document["workflow"]
    execution = workflow.get("execution") or {}
    if tasks := [_with_masked_command(task, settings) for task in execution.get("tasks", ())]:
        document = document | {"workflow": workflow | {"execution": execution | {"tasks": tasks}}}
    return blake2b(msgspec.json.encode(document, order="sorted"), digest_size=6).hexdigest()


def _with_masked_command(executed: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Mask a task's command as a whole, since an option such as `-p` marks a password only for some programs."""
    masked = mask(command := _command(executed), settings.not_secret)
    return executed if masked == command else executed | masked


class _Run:
    def __init__(self, trace: _Trace, name: str) -> None:
        self.name, self._trace = name, trace
        specification = trace.workflow.specification
        self._execution = trace.workflow.execution or _Execution()
        self._executed = {str(task.get("id")): task for task in self._execution.tasks}
        self._sizes = {file.id: file.size_in_bytes for file in specification.files}

        # A task may depend on a parent without reading its files. A made-up entity then links the two.
        outputs = {task.id: set(task.output_files) for task in specification.tasks}
        self._awaited: dict[str, list[str]] = defaultdict(list)
        for task in specification.tasks:
            inputs = set(task.input_files)
            for parent in task.parents:
                if parent in outputs and inputs.isdisjoint(outputs[parent]):
                    self._awaited[task.id].append(parent)
        self._signalling = {parent for parents in self._awaited.values() for parent in parents}

    def message(self, task: _Task) -> dict[str, Any]:
        executed = self._executed.get(task.id, {})
        done = [self._token(task.id)] if task.id in self._signalling else []
        activity = {
            "name": task.name,
            "type": _step_name(task, executed),
            "startDate": _if_a_time(executed.get("executedAt")),
            "attributes": {
                **{key: value for key, value in executed.items() if key != "id"},
                **_command(executed),
                "workflow": self._trace.name,
                "workflowExecutedAt": self._execution.executed_at,
            },
        }
        return {
            "input": [*map(self._file, task.input_files), *map(self._token, self._awaited[task.id])],
            "output": [*map(self._file, task.output_files), *done],
            "activity": activity,
            "agent": self._agent(),
        }

    def _file(self, id: str) -> dict[str, Any]:
        return {"id": f"{self.name}/{id}", "name": _base_name(id), "size": self._sizes.get(id)}

    def _token(self, task: str) -> dict[str, Any]:
        return {"id": f"{self.name}#{task}", "name": f"end of {task}", "type": "wfformat:Dependency"}

    def _agent(self) -> dict[str, Any]:
        system, author = self._trace.runtime_system or _Party(), self._trace.author or _Party()
        label = " ".join(filter(None, (system.name, system.version))) or None
        person = {"id": author.name, "type": "Person"} if author.name else None
        return {
            "id": label,
            "name": label,
            "uri": system.url,
            "type": "SoftwareAgent",
            "actedOnBehalfOf": person,
        }


def _base_name(id: str) -> str:
    """The file's name. Mask first, since the last `/` of a URL may be inside its password."""
    return PurePosixPath(mask_id(id)).name


def _step_name(task: _Task, executed: dict[str, Any]) -> str | None:
    """The program's name or, if the program is a whole script as in Nextflow, the task's name."""
    match executed:
        case {"command": {"program": str(program)}} if re.fullmatch(r"\S+", program):
            return program
    return task.name


def _command(executed: dict[str, Any]) -> dict[str, str]:
    match executed:
        case {"command": {"program": str(program), "arguments": list(arguments)}}:
            return {"command": " ".join(map(str, [program, *arguments]))}
    return {}


def _if_a_time(value: object) -> object:
    """The value, if it is an unambiguous time. Traces also have others, which stay among the attributes."""
    with suppress(ValueError):
        parse_time(value)
        return value
    return None


READER = Reader("a WfFormat trace", _read, guesses=_likelihood)
