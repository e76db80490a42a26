"""Reads OpenLineage events. A run becomes an activity, its job the service, and a data set an entity."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Annotated, Any

import msgspec

from provtrace.errors import BadMessage
from provtrace.readers.envelopes import read_each
from provtrace.readers.reader import LeftOut, Lines, line_reader
from provtrace.schema import lenient_json
from provtrace.schema.datasets import DELETED, NO_RUN
from provtrace.schema.facets import dataset_id, lifecycle_change, qualified, renamed_from
from provtrace.schema.facts import described_in
from provtrace.schema.items import Facts, Item
from provtrace.schema.masking import mask_id
from provtrace.schema.nodes import Description
from provtrace.schema.splitting import Json, messages_for
from provtrace.schema.times import parse_time, to_time
from provtrace.settings import Settings

_STATUS = {
    "START": "running",
    "RUNNING": "running",
    "COMPLETE": "succeeded",
    "FAIL": "failed",
    "ABORT": "failed",
}
_LIFECYCLE = "lifecycleStateChange"
_WRITES = ("CREATE", "OVERWRITE", "TRUNCATE", "DROP")
_CHANGING_JOB = "dataset-events"
_Name = Annotated[str, msgspec.Meta(min_length=1)]
_Facets = dict[str, Any] | None


class _Named(msgspec.Struct, rename="camel"):
    namespace: str
    name: _Name
    facets: _Facets = None
    input_facets: _Facets = None
    output_facets: _Facets = None


class _Run(msgspec.Struct, rename="camel"):
    run_id: _Name
    facets: _Facets = None


class _Event(msgspec.Struct, rename="camel"):
    event_time: str
    event_type: str | None = None
    run: _Run | None = None
    job: _Named | None = None
    dataset: _Named | None = None
    inputs: list[_Named] | None = None
    outputs: list[_Named] | None = None


_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_EVENT = msgspec.json.Decoder(_Event)


def recognises(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return "eventTime" in lenient_json.decode(line, _KEYS)
    return False


def read(lines: Lines, settings: Settings) -> Iterator[Item | LeftOut]:
    def read_event(line: bytes) -> Iterator[Item | LeftOut]:
        return _items(lenient_json.decode(line, _EVENT), settings)

    return read_each(lines, read_event, "not an OpenLineage event: ")


def _items(event: _Event, settings: Settings) -> Iterator[Item | LeftOut]:
    parse_time(event.event_time)
    if (event.event_type or "OTHER").upper() not in (*_STATUS, "OTHER"):
        yield LeftOut(f"event types other than {', '.join(_STATUS)} and OTHER", "")
    if event.job is None and event.dataset is None:
        raise BadMessage("it has neither `job` nor `dataset`")
    if event.job is not None:
        yield from _messages(event, event.job, settings)
    elif event.run or event.inputs or event.outputs:
        raise BadMessage("it has a run, inputs or outputs, but no `job`")
    if event.dataset is not None:
        yield from _dataset_items(event.event_time, event.dataset, settings)


def _dataset_items(time: str, dataset: _Named, settings: Settings) -> Iterator[Item]:
    """A description or, if the event says that the data changed, a made-up run that wrote it at that moment."""
    entity = _entity(dataset, settings)
    change = lifecycle_change(entity["attributes"]) or ""
    if change in _WRITES or _old_name(entity, settings):
        token = sha256(f"{entity['id']} {to_time(parse_time(time))}".encode()).hexdigest()[:16]
        run = _Event(time, "COMPLETE", _Run(f"{change.lower()}-{token}"), outputs=[dataset])
        yield from _messages(run, _Named(dataset.namespace, _CHANGING_JOB), settings)
    else:
        told = {"timestamp": time, "describes": entity}
        yield Facts([Description.of(*described_in(told, settings), settings.scenario)])


def _messages(event: _Event, job: _Named, settings: Settings) -> Iterator[Item]:
    run = event.run or _Run(NO_RUN)
    activity = {
        "name": job.name,
        "status": _STATUS.get((event.event_type or "").upper()) if event.run else None,
        "attributes": {"namespace": job.namespace, **_facets(job=job.facets, run=run.facets)},
    }
    match _facets(run=run.facets):
        case {"parent": {"run": {"runId": str(id)}, "job": {"namespace": str(namespace), "name": str(name)}}}:
            activity["parent"] = {"service": _qualified(namespace, name, settings), "id": id}
    # An event without a state may come long after the run ended, so its time must not become the end.
    time = {"timestamp" if activity["status"] else "startDate": event.event_time}
    service = _qualified(job.namespace, job.name, settings)
    for part in _parts(event, settings) or [{}]:
        body = {**time, "activity": activity, **part}
        yield from messages_for(settings.scenario, service, run.run_id, body, settings)


def _parts(event: _Event, settings: Settings) -> list[Json]:
    """The inputs and outputs of each of the event's messages.

    They go in separate messages, so that all outputs derive from the inputs of all events. A rename has a
    message of its own, so that nothing else derives from the old name. That drops the old name too.
    """
    inputs, outputs = (
        [_entity(dataset, settings) for dataset in group or ()] for group in (event.inputs, event.outputs)
    )
    renames = [(old, new) for new in outputs if (old := _old_name(new, settings))]
    written = {entity["id"] for entity in outputs}
    others: list[Json] = []
    if len(renames) > 1:  # as ordinary outputs, they would derive from any old name among the inputs
        old_ids, new_ids = ({entity["id"] for entity in side} for side in zip(*renames, strict=True))
        others = [entity for entity in inputs if entity["id"] not in old_ids]
        outputs = [entity for entity in outputs if entity["id"] not in new_ids]
    parts = [{key: found} for key, found in {"inputs": inputs, "outputs": outputs}.items() if found]
    listed = {entity["id"]: entity for entity in inputs}  # with their facets, which may pin a version
    for old, new in renames:
        sources = [listed.get(old["id"], old), *others]
        made = [new | {"wasDerivedFrom": [source["id"] for source in sources]}]
        if old["id"] not in written:
            made.append(
                old | {"wasDerivedFrom": [old["id"]], "attributes": {_LIFECYCLE: {_LIFECYCLE: "DROP"}}}
            )
        parts.append({"inputs": sources, "outputs": made})
    return parts


def _old_name(entity: Json, settings: Settings) -> Json | None:
    """The data set that it says it was renamed from."""
    if not (named := renamed_from(entity["attributes"])):
        return None
    old = _entity(_Named(*named), settings)
    return None if old["id"] == entity["id"] else old


def _entity(dataset: _Named, settings: Settings) -> Json:
    id = dataset_id(mask_id(dataset.namespace, settings.not_secret), dataset.name)
    attributes = _facets(dataset=dataset.facets, input=dataset.input_facets, output=dataset.output_facets)
    return {
        "id": id,
        "name": dataset.name,
        "uri": id if "://" in id else None,
        "attributes": attributes,
    }


def _qualified(namespace: str, name: str, settings: Settings) -> str:
    """Join a namespace and a name. Mask first, or a password at the namespace's end would run into the name."""
    return qualified(mask_id(namespace, settings.not_secret), name)


def _facets(**groups: _Facets) -> Json:
    """Of two facets with one name, the earlier is named after its group, as in `job.tags`."""
    facets: Json = {}
    for group, named in reversed(groups.items()):
        for name, facet in (named or {}).items():
            if (content := _content(facet)) is not None:
                facets[name if facets.get(name, content) == content else f"{group}.{name}"] = content
    return facets


def _content(facet: object) -> object:
    if not isinstance(facet, dict):
        return facet
    if facet.get("_deleted") is True:
        return DELETED
    return {key: value for key, value in facet.items() if not key.startswith("_")}


READER = line_reader("OpenLineage events", recognises, read, also_as_json=True)
