"""Exports a Workflow Run RO-Crate in the Process Run profile. It refers to the files, and does not contain them."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Any

import msgspec

from provtrace.graph.extract import Extract
from provtrace.graph.steps import RecordedStep
from provtrace.graph.versions.nodes import Version
from provtrace.graph.versions.rule import kept_by, writes_of
from provtrace.schema.controls import escape_controls, json_escape
from provtrace.schema.files import names_content
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Agent, Entity, Status
from provtrace.schema.terms import as_search_text, flattened
from provtrace.schema.times import iso, now
from provtrace.writers.writer import Subject, Writer

Json = dict[str, Any]

METADATA = "ro-crate-metadata.json"
_PROFILE = "https://w3id.org/ro/wfrun/process/0.5"
STATUSES: dict[Status, str] = {"succeeded": "Completed", "failed": "Failed", "running": "Active"}


def _write(subject: Subject, file: IO[bytes]) -> None:
    text = msgspec.json.format(
        msgspec.json.encode(metadata(subject.extract, subject.title, _bases(subject)))
    ).decode()
    file.write(f"{escape_controls(text, json_escape)}\n".encode())


def metadata(part: Extract, title: str, bases: dict[Uid, list[Json]]) -> Json:
    """The content of `ro-crate-metadata.json`."""
    by_activity: dict[Uid, list[RecordedStep]] = defaultdict(list)
    for step in part.steps:
        by_activity[step.activity.uid].append(step)
    root = {
        "@id": "./",
        "@type": "Dataset",
        "name": title,
        "description": f"{title}, as provtrace recorded it.",
        "datePublished": iso(now()),
        "license": "Not stated",
        "conformsTo": {"@id": _PROFILE},
        "hasPart": [
            {"@id": id} for id in dict.fromkeys(map(_id, part.entities.values())) if not id.startswith("#")
        ],
        "mentions": [{"@id": f"#{uid}"} for uid in by_activity],
    }
    things: list[Json] = [
        {
            "@id": METADATA,
            "@type": "CreativeWork",
            "about": {"@id": "./"},
            "conformsTo": {"@id": "https://w3id.org/ro/crate/1.1"},
        },
        root,
        {"@id": _PROFILE, "@type": "CreativeWork", "name": "Process Run Crate", "version": "0.5"},
        *(_data(entity) | {"isBasedOn": bases.get(uid)} for uid, entity in part.entities.items()),
        *(_agent(agent) for agent in part.agents.values() if _is_answerable(agent)),
        *(thing for steps in by_activity.values() for thing in _action(steps, part)),
    ]
    unique = {
        thing["@id"]: {key: value for key, value in thing.items() if value not in (None, [])}
        for thing in things
    }
    context = ["https://w3id.org/ro/crate/1.1/context", "https://w3id.org/ro/terms/workflow-run/context"]
    return {"@context": context, "@graph": list(unique.values())}


def _bases(subject: Subject) -> dict[Uid, list[Json]]:
    """What each output derives from, where that is not simply all that its action read."""
    part, bases = subject.extract, defaultdict[Uid, set[Uid]](set)
    read = defaultdict[Uid, set[Uid]](set)
    for each in part.steps:
        read[each.activity.uid].update(port.entity for port in each.step.inputs)
    for step, activity, _ in part.steps:
        inputs = {port.entity for port in step.inputs}
        for port in step.outputs:
            if (own := set(port.derived_from) or inputs) and own != read[activity.uid]:
                bases[port.entity] |= own | {setup.entity for setup in step.setups}
    for uid, found in writes_of(subject.graph, part.entities).items():
        bases[uid].update(kept_by(*found))
    return {
        uid: [{"@id": _id(part.entities[base])} for base in sorted(own & part.entities.keys())]
        for uid, own in bases.items()
    }


def _action(steps: list[RecordedStep], part: Extract) -> Iterator[Json]:
    """Yield an activity's CreateAction, with its tool and parameters."""
    last = max(steps, key=lambda each: each.step.time or 0)
    activity, code = last.activity, last.code or last.activity.service
    tool = {"@id": f"#{Kind.AGENT.uid('code', code)}", "@type": "SoftwareApplication", "name": code}
    parameters = [
        {
            "@id": f"#{activity.uid}-{n}",
            "@type": "PropertyValue",
            "name": name,
            "value": as_search_text(value),
        }
        for n, (name, value) in enumerate(flattened(last.values("parameters"), whole_lists=True))
    ]

    def data(*groups: str) -> list[Json]:
        uids = {port.entity for each in steps for group in groups for port in getattr(each.step, group)}
        return [{"@id": _id(part.entities[uid])} for uid in sorted(uids & part.entities.keys())]

    command = last.values("attributes").get("command")
    people = [uid for uid in last.agents if _is_answerable(part.agents[uid])]
    yield from (tool, *parameters)
    yield {
        "@id": f"#{activity.uid}",
        "@type": "CreateAction",
        "name": activity.id,
        "alternateName": activity.step_name,
        "description": shlex.join(map(str, command)) if isinstance(command, list) else command,
        "instrument": {"@id": tool["@id"]},
        "object": data("inputs", "setups") + [{"@id": parameter["@id"]} for parameter in parameters],
        "result": data("outputs"),
        "agent": {"@id": f"#{people[0]}"} if people else None,
        "startTime": iso(activity.start),
        "endTime": iso(activity.end),
        "actionStatus": activity.status and f"http://schema.org/{STATUSES[activity.status]}ActionStatus",
    }


def _id(entity: Entity) -> str:
    """The entity's id in the crate: its own id if that is a URI, which tells a file's versions apart, or else its
    uid.
    """
    is_earlier = isinstance(entity, Version) and not (entity.is_current or names_content(entity.id, None))
    is_uri = entity.id.startswith(("file:///", "http://", "https://"))
    return entity.id if is_uri and not is_earlier else f"#{entity.uid}"


def _data(entity: Entity) -> Json:
    uri, checksum = entity.value("uri") or "", entity.value("checksum") or ""
    return {
        "@id": _id(entity),
        "@type": "CreativeWork"
        if _id(entity).startswith("#")
        else "Dataset"
        if uri.endswith("/")
        else "File",
        "name": entity.value("name") or entity.id,
        "identifier": entity.id,
        "version": entity.label if isinstance(entity, Version) else None,
        "contentSize": None if (size := entity.value("size")) is None else str(size),
        "sha256": checksum.removeprefix("sha256:") if checksum.startswith("sha256:") else None,
    }


def _is_answerable(agent: Agent) -> bool:
    return agent.value("type") in ("Person", "Organization")


def _agent(agent: Agent) -> Json:
    return {"@id": f"#{agent.uid}", "@type": agent.value("type"), "name": agent.value("name") or agent.id}


WRITER = Writer(_write, file_in_folder=METADATA)
