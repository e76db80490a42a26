"""Reads WfFormat, the workflow traces of WfCommons. Each task becomes one message.

Task and file ids are unique only within a run, and a run's name is not unique at all. So the run is named with a
digest of its content. That name is its tasks' service, and the prefix of its files' ids.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import PurePosixPath
from typing import Annotated, Any, TypeVar

import msgspec

from provtrace.errors import BadFile
from provtrace.readers.reader import LeftOut, Reader
from provtrace.readers.source import Source
from provtrace.readers.wfformat_old import upgraded
from provtrace.schema import lenient_json
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.masking import mask, mask_id
from provtrace.schema.splitting import messages_for
from provtrace.schema.times import parse_time
from provtrace.settings import Settings

T = TypeVar("T")
_Id = Annotated[str, msgspec.Meta(min_length=1)] | int
_Ids = list[_Id] | None


class _Task(msgspec.Struct, rename="camel"):
    id: _Id
    name: str | None = None
    parents: _Ids = None
    children: _Ids = None
    input_files: _Ids = None
    output_files: _Ids = None
    fault: str | None = None
    """Why a task of an older version could not be rewritten."""

    def __post_init__(self) -> None:
        if self.fault:
            raise ValueError(self.fault)


class _File(msgspec.Struct, rename="camel"):
    id: _Id
    size_in_bytes: Annotated[int, msgspec.Meta(ge=0)] | None = None
    size: float | None = None
    """Before version 1.4. The format says kilobytes, but real traces have bytes too."""


class _Specification(msgspec.Struct):
    tasks: list[Any]
    files: list[Any] | None = None


class _Execution(msgspec.Struct, rename="camel"):
    executed_at: Any = None
    tasks: list[Any] | None = None
    machines: list[Any] | None = None


class _Workflow(msgspec.Struct):
    specification: _Specification
    execution: _Execution | None = None


class _Trace(msgspec.Struct, rename="camel"):
    """Its lists are checked item by item, so that an irregular one costs no other."""

    workflow: _Workflow
    name: Any = None
    runtime_system: Any = None
    author: Any = None


def _likelihood(source: Source) -> float:
    """A template may have the key `workflow` too, and its guess is surer."""
    return 0.25 if "workflow" in source.json_keys else 0


def _read(source: Source) -> Iterator[Envelope | Unreadable | LeftOut]:
    settings = source.settings
    try:
        document = upgraded(lenient_json.decode(source.document))
        trace = msgspec.convert(document, _Trace)
    except (ValueError, RecursionError) as error:
        raise BadFile(
            f"{source.name} is not a WfFormat trace of version 1.0 to 1.5: {error}. "
            "Check it with WfFormat's wfcommons-validator.py."
        ) from error
    run = _Run(trace, _digest(document, settings), source.name)
    yield from run.faults
    for id, task in run.tasks.items():
        yield from messages_for(settings.scenario, run.name, id, run.message(task), settings)
    yield from run.left_out()


def _digest(document: dict[str, Any], settings: Settings) -> str:
    """Hash the trace after masking it, since a hash would let a weak password be guessed."""
    document = mask(document, settings.not_secret)
    workflow = document["workflow"]
    execution = workflow.get("execution") or {}
    if tasks := [_with_masked_command(task, settings) for task in execution.get("tasks") or ()]:
        document = document | {"workflow": workflow | {"execution": execution | {"tasks": tasks}}}
    return blake2b(msgspec.json.encode(document, order="sorted"), digest_size=6).hexdigest()


def _with_masked_command(executed: Any, settings: Settings) -> Any:
    """Mask a task's command as a whole, since an option such as `-p` marks a password only for some programs."""
    masked = mask(command := _command(executed), settings.not_secret)
    return executed if masked == command else executed | masked


class _Run:
    def __init__(self, trace: _Trace, digest: str, file: str) -> None:
        self._trace, self._file_name = trace, file
        self._title = str(trace.name or "workflow")
        self.name = re.sub(r"[^\w-]", "_", mask_id(self._title))[:60] + f"-{digest}"
        self.faults: list[Unreadable] = []
        specification = trace.workflow.specification
        self._execution = trace.workflow.execution or _Execution()
        self.tasks = self._by_id("task", specification.tasks, _Task)
        self._files = self._by_id("file", specification.files, _File)
        self._executed = self._by_id("execution of a task", self._execution.tasks, dict[str, Any])

        # A task may depend on a parent without reading its files. A made-up entity then links the two.
        self._links = dict.fromkeys(
            [(parent, id) for id, task in self.tasks.items() for parent in _texts(task.parents)]
            + [(id, child) for id, task in self.tasks.items() for child in _texts(task.children)]
        )
        inputs = {id: set(_texts(task.input_files)) for id, task in self.tasks.items()}
        outputs = {id: set(_texts(task.output_files)) for id, task in self.tasks.items()}
        self._used = set[str]().union(*inputs.values(), *outputs.values())
        self._awaited: dict[str, list[str]] = defaultdict(list)
        for parent, child in self._links:
            if parent in outputs and child in inputs and inputs[child].isdisjoint(outputs[parent]):
                self._awaited[child].append(parent)
        self._signalling = {parent for parents in self._awaited.values() for parent in parents}

    def _by_id(self, what: str, items: list[Any] | None, model: type[T]) -> dict[str, T]:
        found: dict[str, T] = {}
        for number, item in enumerate(items or (), 1):
            try:
                checked = msgspec.convert(item, model, strict=False)
                if "id" not in item:
                    raise ValueError("it has no `id`")
                if found.setdefault(str(item["id"]), checked) != checked:
                    raise ValueError(f"an earlier one has the id {item['id']!r}")
            except ValueError as error:
                reason = f"{self._file_name}, {what} {number}: {error}"
                self.faults.append(Unreadable(msgspec.json.encode(item), reason))
        return found

    def left_out(self) -> Iterator[LeftOut]:
        unknown = [id for link in self._links for id in link if id not in self.tasks]
        kinds = {
            "links to tasks that are missing": unknown,
            "executions of tasks that are missing": [id for id in self._executed if id not in self.tasks],
            "files that no task reads or writes": [id for id in self._files if id not in self._used],
            "descriptions of machines": ["machines"] * len(self._execution.machines or ()),
        }
        return (LeftOut(what, f"{self._file_name}, {ids[0]}", len(ids)) for what, ids in kinds.items() if ids)

    def message(self, task: _Task) -> dict[str, Any]:
        executed = self._executed.get(id := str(task.id), {})
        done = [self._token(id)] if id in self._signalling else []
        activity = {
            "name": task.name,
            "type": _step_name(task, executed),
            "startDate": _if_a_time(executed.get("executedAt")),
            "attributes": {
                **{key: value for key, value in executed.items() if key != "id"},
                **_command(executed),
                "workflow": self._title,
                "workflowExecutedAt": self._execution.executed_at,
            },
        }
        return {
            "input": [*map(self._file, _texts(task.input_files)), *map(self._token, self._awaited[id])],
            "output": [*map(self._file, _texts(task.output_files)), *done],
            "activity": activity,
            "agent": self._agent(),
        }

    def _file(self, id: str) -> dict[str, Any]:
        file = self._files.get(id) or _File(id)
        described = {"id": f"{self.name}/{id}", "name": _base_name(id), "size": file.size_in_bytes}
        return described if file.size is None else described | {"attributes": {"statedSize": file.size}}

    def _token(self, task: str) -> dict[str, Any]:
        return {"id": f"{self.name}#{task}", "name": f"end of {task}", "type": "wfformat:Dependency"}

    def _agent(self) -> dict[str, Any]:
        system, author = _party(self._trace.runtime_system), _party(self._trace.author)
        label = " ".join(filter(None, (system.get("name"), system.get("version")))) or None
        person = {"id": author["name"], "type": "Person"} if author.get("name") else None
        return {
            "id": label,
            "name": label,
            "uri": system.get("url"),
            "type": "SoftwareAgent",
            "actedOnBehalfOf": person,
        }


def _texts(ids: _Ids) -> list[str]:
    return [*map(str, ids or ())]


def _party(stated: object) -> dict[str, str]:
    """A system or an author, which may be given by its name alone."""
    fields = stated if isinstance(stated, dict) else {"name": stated}
    return {key: str(value) for key, value in fields.items() if value is not None}


def _base_name(id: str) -> str:
    """The file's name. Mask first, since the last `/` of a URL may be inside its password."""
    return PurePosixPath(mask_id(id)).name


def _step_name(task: _Task, executed: dict[str, Any]) -> str | None:
    """The program's name or, if the program is a whole script as in Nextflow, the task's name."""
    match executed:
        case {"command": {"program": str(program)}} if re.fullmatch(r"\S+", program):
            return program
        case {"category": str(category)} if category:
            return category
    return task.name


def _command(executed: object) -> dict[str, str]:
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
