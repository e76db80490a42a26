"""Reads a Workflow Run RO-Crate, in any of its profiles. Each action that made something is a step."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from propcache.api import cached_property

from provtrace.errors import BadFile
from provtrace.readers.reader import LeftOut, Reader
from provtrace.readers.source import Source
from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.joining import Found, joined
from provtrace.readers.workflows.steps import Json, Mention, Step, json_object, modified, step_id
from provtrace.schema.envelope import Unreadable
from provtrace.schema.files import CODE_ROLE, path_of
from provtrace.schema.identity import Kind, is_uid
from provtrace.schema.masking import mask
from provtrace.schema.nodes import Status, encode
from provtrace.schema.times import Time, parse_time, to_time
from provtrace.schema.values import listed
from provtrace.writers.rocrate import METADATA, STATUSES

_RUNS = {"CreateAction", "UpdateAction", "ActivateAction"}
_STRUCTURE = {"ControlAction", "OrganizeAction"}
_STATUSES: dict[str, Status] = {f"{word}ActionStatus": status for status, word in STATUSES.items()}
_READ = {
    "name",
    "description",
    "instrument",
    "object",
    "result",
    "agent",
    "startTime",
    "endTime",
    "actionStatus",
}
_DEEPEST = 3


def _finds(folder: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / METADATA, folder / f"{METADATA}ld")), None)


def _recognises(source: Source) -> bool:
    return METADATA in source.name or bool(re.search(rb"w3id\.org\\?/ro\\?/crate", b"".join(source.head)))


def _steps(source: Source, _: Digests) -> Iterator[Found]:
    try:
        graph = json_object(source.document).get("@graph")
        things = msgspec.convert(graph, list[Any])
    except (ValueError, RecursionError) as error:
        raise BadFile(
            f"{source.name} is not an RO-Crate, which is JSON with a list `@graph`: {error}."
        ) from error
    crate = _Crate(source, things)
    if not crate.actions:
        raise BadFile(f"{source.name} is an RO-Crate that tells of no run: it has no CreateAction.")
    steps = {}
    for id, action in crate.actions.items():
        try:
            steps[id] = crate.step(action)
        except (TypeError, ValueError, AttributeError, RecursionError) as error:
            yield Unreadable(encode(action).encode(), f"{source.name}: the action {id}: {error}")
    crate.nest(steps)
    yield from steps.values()
    if unread := crate.unread():
        yield LeftOut(
            "items that no run refers to, such as those of the workflow's plan",
            f"{source.name}, {unread[0]}",
            len(unread),
        )
    if nameless := [place for place, thing in enumerate(things, 1) if not _id(thing)]:
        yield LeftOut("items with no @id", f"{source.name}, item {nameless[0]}", len(nameless))


class _Crate:
    def __init__(self, source: Source, things: list[Any]) -> None:
        self._settings = source.settings
        self._folder = (source.path.parent if source.path else Path()).resolve()
        self._things: dict[str, Json] = defaultdict(dict)
        for thing in filter(_id, things):
            self._things[thing["@id"]] |= thing
        self.actions = {id: thing for id, thing in self._things.items() if _types(thing) & _RUNS}
        self._digest = step_id(
            "crate", sorted((id, str(each.get("endTime"))) for id, each in self.actions.items())
        )
        self._written = modified(source.path.stat()) if source.path else None
        self._read = {
            *self.actions,
            METADATA,
            "./",
            *map(_id, listed(self._things.get("./", {}).get("conformsTo"))),
        }

    def step(self, action: Json) -> Step:
        tool = next(self._linked(action, "instrument"), {})
        tool_name = str(tool.get("name") or tool.get("@id") or "action")
        short = tool_name if " " in tool_name else re.split(r"[#/]", tool_name.rstrip("/"))[-1]
        name = str(action.get("alternateName") or short)
        start, end = self._time(action.get("startTime")), self._time(action.get("endTime"))
        read, made = ([*self._data(action, key)] for key in ("object", "result"))
        agents = [self._agent(each) for each in self._linked(action, "agent")]
        status = str(_id(stated := action.get("actionStatus")) or stated or "CompletedActionStatus")
        rest = {
            key: self._written_out(value)
            for key, value in action.items()
            if key not in _READ and key[0] != "@"
        }
        uid = action["@id"].removeprefix("#")
        is_ours = is_uid(uid) and uid.startswith(Kind.ACTIVITY)
        attributes = rest | {
            "title": action.get("name"),
            "command" if is_ours else "description": action.get("description"),
            "container": next((_image(each) for each in self._linked(action, "containerImage")), None),
            "otherAgents": agents[1:],
        }
        told = mask([action, read, made], self._settings.not_secret)
        step = Step(
            str(action.get("name")) if is_ours else step_id(name, told),
            name,
            [self._mention(thing, start) for thing in read],
            [self._mention(thing, end) for thing in made],
            [self._mention(tool, start, CODE_ROLE)] if "File" in _types(tool) else [],
            start,
            end,
            status=_STATUSES.get(re.split(r"[:/]", status)[-1]),
            parameters=self._values(action, "object"),
            results=self._values(action, "result"),
            attributes=attributes,
            software=" ".join(
                str(part) for part in (tool_name, tool.get("softwareVersion") or tool.get("version")) if part
            ),
            person=agents[0] if agents else None,
            uid=uid if is_ours else None,
        )
        for thing, output in zip(made, step.outputs, strict=True):
            bases = [self._mention(base, start) for base in self._linked(thing, "isBasedOn")]
            output.told |= {"appends": True} if output in bases else {}
            if bases := [base for base in bases if base != output]:
                step.sources |= {output: bases} if is_ours else {}
                step.inputs += bases
        return step

    def nest(self, steps: dict[str, Step]) -> None:
        """A workflow's run claims its steps' files too. It keeps only the outputs that none of them has."""
        by_tool = defaultdict(list)
        for id in steps:
            for tool in self._linked(self.actions[id], "instrument"):
                by_tool[tool["@id"]].append(id)
        for id, workflow in steps.items():
            parts = {each for each in self._parts(id, by_tool) if each != id and each in steps}
            for part in parts:
                steps[part].parent = workflow.id
            made = {output for part in parts for output in steps[part].outputs}
            if parts:
                workflow.outputs = [output for output in workflow.outputs if output not in made]
                read = {input for part in parts for input in steps[part].inputs if not workflow.outputs}
                workflow.inputs = [input for input in workflow.inputs if input not in read]

    def unread(self) -> list[str]:
        """Our own crates also have an item for all versions of an entity, with the same identifier as those."""
        named = {str(thing.get("identifier", id)) for id, thing in self._things.items() if id in self._read}
        others = ((id, thing) for id, thing in self._things.items() if not _types(thing) & _STRUCTURE)
        return [id for id, thing in others if str(thing.get("identifier", id)) not in named]

    def _parts(self, id: str, by_tool: dict[str, list[str]]) -> Iterator[str]:
        for workflow in self._linked(self.actions[id], "instrument"):
            if len(by_tool[workflow["@id"]]) == 1:
                yield from (
                    each for tool in listed(workflow.get("hasPart")) for each in by_tool.get(_id(tool), ())
                )
        yield from self._organised.get(id, ())

    @cached_property
    def _organised(self) -> dict[str, list[str]]:
        """For the run of a workflow, the actions that its engine controlled."""
        return {
            run["@id"]: [
                _id(part)
                for control in self._linked(thing, "object")
                for part in listed(control.get("object"))
            ]
            for thing in [*self._things.values()]
            if "OrganizeAction" in _types(thing)
            for run in self._linked(thing, "result")
        }

    def _linked(self, thing: Json, key: str) -> Iterator[Json]:
        for link in listed(thing.get(key)):
            id = _id(link) or (link if isinstance(link, str) else "")
            self._read.add(id)
            if id or isinstance(link, dict):
                yield self._things.get(id) or (link if isinstance(link, dict) else {"@id": id})

    def _data(self, thing: Json, key: str, within: tuple[str, ...] = ()) -> Iterator[Json]:
        """The files and other data that it links to, with those that collections and values hold."""
        for each in self._linked(thing, key):
            if (id := _id(each)) in within or id == "./":
                continue
            if "PropertyValue" in _types(each):
                links = [value for value in listed(each.get("value")) if _id(value)]
                yield from self._data({"value": links}, "value", (*within, id))
                continue
            parts = [
                part for name in ("hasPart", "mainEntity") for part in self._data(each, name, (*within, id))
            ]
            yield from parts or [each] * bool(id)

    def _values(self, action: Json, key: str) -> Json:
        values: dict[str, list[Any]] = defaultdict(list)
        for each in self._linked(action, key):
            if "PropertyValue" in _types(each) and "value" in each:
                values[str(each.get("name") or _id(each))].append(self._value(each["value"]))
        return {name: same if same[1:] else same[0] for name, same in values.items()}

    def _value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return self._things.get(_id(value), {}).get("value", _id(value)) if _id(value) else value
        fields = [self._things.get(_id(each), {}) for each in value]
        if value and all("PropertyValue" in _types(field) for field in fields):
            return {str(field.get("name")): self._value(field.get("value")) for field in fields}
        return [*map(self._value, value)]

    def _mention(self, thing: Json, since: Time | None, role: str | None = None) -> Mention:
        id, stated = thing["@id"], thing.get("identifier")
        digests = (
            f"{name}:{str(thing[name]).lower()}" for name in ("sha256", "sha1", "md5") if thing.get(name)
        )
        digest, size = next(digests, None), str(thing.get("contentSize"))
        told = {"name": str(name)} if (name := thing.get("alternateName") or thing.get("name")) else {}
        told |= {"role": role} if role else {}
        path = path_of(id) if urlsplit(id).scheme or id.startswith("#") else self._folder / unquote(id)
        is_inside = path and Path(os.path.normpath(path)).is_relative_to(self._folder)
        # A stranger's crate must not have us read through folders outside it.
        if path is None or "?" in id or (os.path.isdir(path) and not is_inside):
            own = isinstance(stated, str) and (stated == id or is_uid(id.removeprefix("#").partition("@")[0]))
            id = str(stated) if own else f"urn:{self._digest}{id}" if id.startswith("#") else id
            uri = id.partition("?")[0] if id.startswith("file:") else None
            known = {"uri": uri, "checksum": digest, "size": int(size) if size.isdecimal() else None}
            return Mention(id, told=told | {key: value for key, value in known.items() if value is not None})
        return Mention(
            path,
            digest.replace(":", "=") if digest else self._digest,
            digest,
            int(size) if size.isdecimal() else None,
            since=None if "Dataset" in _types(thing) else since,
            proof=self._was_packed if is_inside else None,
            told=told if "Dataset" not in _types(thing) else {},
        )

    def _was_packed(self, path: Path) -> bool:
        """A crate holds the very files that it describes, unless they were written after it."""
        return self._written is not None and modified(path.stat()) <= self._written

    def _agent(self, thing: Json) -> Json:
        id, kind = _id(thing), min(_types(thing) & {"Person", "Organization"}, default=None)
        name = thing.get("name")
        id = str(thing.get("identifier") or name or id) if id.startswith("#") or not id else id
        return {"id": id, "type": kind, "name": None if name is None else str(name)}

    def _written_out(self, value: Any, depth: int = 0) -> Any:
        """With what it links to in the place of each link."""
        if isinstance(value, list):
            return [self._written_out(each, depth) for each in value]
        if not isinstance(value, dict) or depth == _DEEPEST:
            return value
        fields = next(self._linked({"link": value}, "link"))
        return {key: self._written_out(each, depth + 1) for key, each in fields.items()}

    def _time(self, text: object) -> Time | None:
        return to_time(parse_time(text), self._settings.zone) if text else None


def _image(image: Json) -> str:
    name = "/".join(str(image[key]) for key in ("registry", "name") if image.get(key)) or _id(image)
    return f"{name}:{image['tag']}" if image.get("tag") else name


def _id(thing: object) -> str:
    stated = thing.get("@id") if isinstance(thing, dict) else None
    return stated if isinstance(stated, str) else ""


def _types(thing: Json) -> set[str]:
    return {re.split(r"[:/]", str(each))[-1] for each in listed(thing.get("@type"))}


READER = Reader("a Workflow Run RO-Crate", partial(joined, "ro-crate", _steps), _recognises, finds=_finds)
