"""Reads Nextflow's lineage store: a `.data.json` for each run, task and file, under its lineage id."""

import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from textwrap import dedent
from typing import Any

import mmh3

from provtrace.errors import BadFile
from provtrace.readers.reader import LeftOut, Reader
from provtrace.readers.source import Source
from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.joining import Found, joined
from provtrace.readers.workflows.steps import Json, Mention, Step, has_mtime, json_object, modified
from provtrace.schema.envelope import Unreadable
from provtrace.schema.files import CODE_ROLE, as_text, link_entity
from provtrace.schema.nodes import Status, encode
from provtrace.schema.times import Time, parse_time, to_time

_STORE, _RECORD, _LID = ".lineage", ".data.json", "lid://"
_TASKS = ("TaskRun", "AgentRun")
_KINDS = (*_TASKS, "WorkflowRun", "WorkflowOutput", "TaskOutput", "FileOutput")
_NO_ATTRIBUTES = ("name", "script", "input", "binEntries", "workflowRun", "version", "kind")
_FAULTS = (KeyError, TypeError, ValueError, AttributeError)


def _finds(folder: Path) -> Path | None:
    if (folder / _STORE).is_dir():
        return folder / _STORE
    is_store = folder.name == _STORE or ((folder / ".history").is_dir() and any(folder.glob(f"*/{_RECORD}")))
    return folder if is_store else None


def _steps(source: Source, _: Digests) -> Iterator[Found]:
    store = _Store((source.path or Path()).absolute())
    for parent, _folders, names in os.walk(store.folder):
        if _RECORD in names:
            source.progress(f"Nextflow: {len(store.records):,} records", 0, None)
            yield from store.add(Path(parent))
    if not store.records:
        raise BadFile(f"{source.name} holds no records. Run the pipeline with `lineage.enabled = true`.")
    for key, record in store.records.items():
        try:
            yield from store.steps(key, record)
        except _FAULTS as error:
            yield _unreadable(encode(record).encode(), store.folder / key, error)


class _Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records: dict[str, Json] = {}
        self._files: dict[str, Mention] = {}
        self._outputs: dict[str, list[Mention]] = defaultdict(list)

    def add(self, folder: Path) -> Iterator[Unreadable | LeftOut]:
        key, text = folder.relative_to(self.folder).as_posix(), b""
        try:
            record = json_object(text := (folder / _RECORD).read_bytes())
            record |= record.pop("spec", {})  # Nextflow 25.04 has the fields at the top
            if not str(record.get("version")).startswith("lineage/v1"):
                raise ValueError(f"its version is {record.get('version')}, and not lineage/v1beta1")
            if record["kind"] not in _KINDS:
                yield LeftOut(f"records of the kind {record['kind']}", as_text(folder))
                return
            if record["kind"] == "FileOutput":
                self._files[key] = _output(record)
                if task := record.get("taskRun"):
                    self._outputs[_key(task)].append(self._files[key])
            self.records[key] = record
        except (OSError, RecursionError, *_FAULTS) as error:
            yield _unreadable(text, folder, error)

    def steps(self, key: str, record: Json) -> Iterator[Step | LeftOut]:
        if record["kind"] == "WorkflowRun":
            yield self._run(key, record)
        elif record["kind"] in _TASKS:
            yield self._task(key, record)
        elif record["kind"] == "FileOutput" and not record.get("taskRun"):
            yield self._publishing(key, record)
        elif (task := record.get("taskRun")) and _key(task) not in self.records:
            yield LeftOut("outputs of tasks that the store does not hold", as_text(self.folder / key))

    def _run(self, key: str, record: Json) -> Step:
        facts, workflow, start = record.get("metadata") or {}, record.get("workflow") or {}, self._start(key)
        closing = self.records.get(f"{key}#output", {})
        attributes = {
            "command": facts.get("commandLine"),
            "directory": facts.get("launchDir"),
            "runName": record.get("name"),
            "sessionId": record.get("sessionId"),
            "repository": workflow.get("repository"),
            "commit": workflow.get("commitId"),
            "config": record.get("config"),
            "metadata": facts,
        }
        return self._step(
            key,
            Step(
                key,
                "nextflow",
                setups=[
                    self._input(script, start, CODE_ROLE) for script in workflow.get("scriptFiles") or ()
                ],
                start=start,
                end=_time(closing.get("createdAt")),
                status=None,  # it is not stored
                parameters=_values(record.get("params")),
                results=_values(closing.get("output")),
                attributes=attributes,
            ),
        )

    def _task(self, key: str, record: Json) -> Step:
        run, closing = _key(record.get("workflowRun") or ""), self.records.get(f"{key}#output", {})
        folder, since = self._work(run) / key[:2] / key[2:], self._start(run)
        start = modified(began.stat()) if (began := folder / ".command.begin").is_file() else None
        end = _time(closing.get("createdAt"))
        start = start if start and end and (since or 0) <= start <= end else None  # the folder may be a copy
        attributes = {name: value for name, value in record.items() if name not in _NO_ATTRIBUTES} | {
            "command": dedent(record.get("script") or "").strip(),
            "task": record["name"],
            "staged": True,
            "workDir": as_text(folder),
            "exitCode": (code := _exit_code(folder)),
        }
        has_outputs = key in self._outputs or any(
            each.get("value") is not None for each in closing.get("output") or ()
        )
        status: Status | None = "failed" if code else "succeeded" if code == 0 or has_outputs else None
        inputs = [
            self._input(each, start or since) for port in record.get("input") or () for each in _files(port)
        ]
        return self._step(
            run,
            Step(
                key,
                str(record["name"]).partition(" (")[0],
                inputs,
                self._outputs.get(key, []),
                [self._input(script, start or since, CODE_ROLE) for script in record.get("binEntries") or ()],
                start,
                end,
                status,
                _values(record.get("input")),
                _values(closing.get("output")),
                attributes,
                run or None,
            ),
        )

    def _publishing(self, key: str, record: Json) -> Step:
        run, published = _key(record["workflowRun"]), self._files[key]
        origin = record.get("source") or ""
        inputs = [self._input(origin, None)] if "/" in _key(origin) else []
        path = published.place
        if (
            isinstance(path, Path)
            and path.is_symlink()
            and [path.resolve()] == [_real(each) for each in inputs]
        ):
            published = Mention.of(link_entity(path))
        times = (self.records.get(f"{run}#output", {}).get("createdAt"), record.get("modifiedAt"))
        end = max(filter(None, (*map(_time, times), self._start(run))), default=None)
        attributes = {"labels": record.get("labels")}
        return self._step(
            run, Step(key, "publish", inputs, [published], end=end, attributes=attributes, parent=run)
        )

    def _step(self, run: str, step: Step) -> Step:
        """With who ran it."""
        facts = self.records.get(run, {}).get("metadata") or {}
        step.software = f"Nextflow {(facts.get('nextflow') or {}).get('version', '')}".strip()
        step.person = {"id": user, "type": "Person"} if (user := facts.get("userName")) else None
        return step

    def _input(self, named: Json | str, since: Time | None, role: str | None = None) -> Mention:
        if isinstance(named, str):
            return self._files.get(_key(named)) or Mention(named)
        path, digest = named["path"], (named.get("checksum") or {}).get("value")
        told = {"role": role} if role else {}
        if path.startswith("work/"):
            path = str(self.folder.parent / path)
        if isinstance(place := _place(path), str):
            return Mention(place, told=told | {"uri": place} | ({"version": digest} if digest else {}))
        return Mention(
            place, f"nextflow={digest or since}", since=since, proof=partial(_has_hash, digest), told=told
        )

    def _start(self, run: str) -> Time | None:
        with suppress(OSError, ValueError):
            stated = (self.records.get(run, {}).get("metadata") or {}).get("start")
            return _time(stated) or _first_time_in(self.folder / ".history" / run)
        return None

    def _work(self, run: str) -> Path:
        record = self.records.get(run, {})
        named = (record.get(part) or {} for part in ("metadata", "config"))
        return self.folder.parent / next(
            (str(each["workDir"]) for each in named if each.get("workDir")), "work"
        )


def _output(record: Json) -> Mention:
    if isinstance(place := _place(record["path"]), str):
        return Mention(place, told={"uri": place, "size": record.get("size")})
    time, digest = _time(record.get("modifiedAt")), (record.get("checksum") or {}).get("value")

    def is_as_written(path: Path) -> bool:
        return bool(time and has_mtime(path.stat(), time)) or _has_hash(digest, path)

    size = None if place.is_dir() else record.get("size")
    return Mention(place, f"nextflow={digest or time}", size=size, proof=is_as_written)


def _has_hash(digest: str | None, path: Path) -> bool:
    """Nextflow's usual checksum is a hash of the path, the size and the modification time."""
    status = path.stat()
    state = str(path).encode("utf-16-le", "surrogatepass") + struct.pack(
        "<qq", status.st_size, status.st_mtime_ns // 10**6
    )
    return mmh3.hash_bytes(state).hex() == digest


def _files(port: Json) -> Iterator[Json | str]:
    """Those that an input or an output names, at any depth."""
    pending: list[Any] = [port.get("value")]
    while pending:
        if _is_file(value := pending.pop()):
            yield value
        elif isinstance(value, list | dict):
            pending += value.values() if isinstance(value, dict) else value


def _is_file(value: Any) -> bool:
    return (
        value.startswith(_LID)
        if isinstance(value, str)
        else isinstance(value, dict) and value.keys() == {"path", "checksum"}
    )


def _values(ports: list[Json] | None) -> Json:
    """Those that are no files. An output has no name, as a rule."""
    return {
        port.get("name") or f"{port.get('type')} {place}": port.get("value")
        for place, port in enumerate(ports or (), 1)
        if port.get("type") != "path" and not _is_file(port.get("value"))
    }


def _exit_code(folder: Path) -> int | None:
    with suppress(OSError, ValueError):
        return int((folder / ".exitcode").read_text())
    return None


def _first_time_in(history: Path) -> Time | None:
    """A zone's abbreviation can be read only if it is UTC or this machine's."""
    stated = history.read_text().partition("\t")[0]
    moment = datetime.strptime(stated, "%Y-%m-%d %H:%M:%S %Z")  # noqa: DTZ007
    return to_time(moment if stated.endswith(("UTC", "GMT")) else moment.astimezone())


def _place(path: str) -> Path | str:
    """Nextflow puts `file://` before a path as it is, with nothing escaped."""
    path = path.removeprefix("file://")
    return Path(path) if path.startswith("/") else path


def _real(mention: Mention) -> Path | None:
    return mention.place.resolve() if isinstance(mention.place, Path) else None


def _key(lid: str) -> str:
    return lid.removeprefix(_LID)


def _time(text: str | None) -> Time | None:
    return to_time(parse_time(text)) if text else None


def _unreadable(text: bytes, folder: Path, error: Exception) -> Unreadable:
    cause = f"it has no {error}" if isinstance(error, KeyError) else error
    return Unreadable(text, f"{as_text(folder / _RECORD)}: not a lineage record of Nextflow's ({cause})")


READER = Reader("a Nextflow lineage store", partial(joined, "nextflow", _steps), finds=_finds)
