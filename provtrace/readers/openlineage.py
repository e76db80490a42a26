"""Reads OpenLineage events. A run becomes an activity, its job the service, and a data set an entity."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec

from provtrace.errors import BadMessage
from provtrace.readers.envelopes import read_each
from provtrace.readers.reader import Lines, line_reader
from provtrace.schema.facts import described_in
from provtrace.schema.items import Facts, Item
from provtrace.schema.masking import mask_id
from provtrace.schema.nodes import Description
from provtrace.schema.splitting import messages_for
from provtrace.schema.times import parse_time
from provtrace.settings import Settings

_STATUS = {
    "START": "running",
    "RUNNING": "running",
    "COMPLETE": "succeeded",
    "FAIL": "failed",
    "ABORT": "failed",
}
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


def recognises(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return "eventTime" in msgspec.json.decode(line, type=dict[str, msgspec.Raw])
    return False


def read(lines: Lines, settings: Settings) -> Iterator[Item]:
    def read_event(line: bytes) -> Iterator[Item]:
        return _items(msgspec.json.decode(line, type=_Event), settings)

    return read_each(lines, read_event, "not an OpenLineage event: ")


def _items(event: _Event, settings: Settings) -> Iterator[Item]:
    parse_time(event.event_time)
    if event.job is None:
        if event.dataset is None:
            raise BadMessage("it has neither `job` nor `dataset`")
        told = {"timestamp": event.event_time, "describes": _entity(event.dataset, settings)}
        yield Facts([Description.of(*described_in(told, settings), settings.scenario)])
        return
    job, run = event.job, event.run or _Run("definition")
    activity = {
        "name": job.name,
        "status": _STATUS.get((event.event_type or "").upper()) if event.run else None,
        "attributes": {"namespace": job.namespace, **_facets(job.facets, run.facets)},
    }
    match run.facets:
        case {"parent": {"run": {"runId": str(id)}, "job": {"namespace": str(namespace), "name": str(name)}}}:
            activity["parent"] = {"service": _qualified(namespace, name, settings), "id": id}
    # An event without a state may come long after the run ended, so its time must not become the end.
    time = {"timestamp" if activity["status"] else "startDate": event.event_time}
    # Inputs and outputs go in separate messages, so that all outputs derive from the inputs of all events.
    inputs, outputs = (
        [_entity(dataset, settings) for dataset in group or ()] for group in (event.inputs, event.outputs)
    )
    parts = [{key: found} for key, found in {"inputs": inputs, "outputs": outputs}.items() if found]
    service = _qualified(job.namespace, job.name, settings)
    for part in parts or [{}]:
        body = {**time, "activity": activity, **part}
        yield from messages_for(settings.scenario, service, run.run_id, body, settings)


def _entity(dataset: _Named, settings: Settings) -> dict[str, Any]:
    is_file = dataset.namespace.rstrip(":/") == "file" and dataset.name.startswith("/")
    id = Path(dataset.name).as_uri() if is_file else _qualified(dataset.namespace, dataset.name, settings)
    attributes = _facets(dataset.facets, dataset.input_facets, dataset.output_facets)
    return {
        "id": id,
        "name": dataset.name,
        "uri": id if "://" in id else None,
        "attributes": attributes,
    }


def _qualified(namespace: str, name: str, settings: Settings) -> str:
    """Join a namespace and a name. Mask first, or a password at the namespace's end would run into the name."""
    return f"{mask_id(namespace, settings.not_secret).rstrip('/')}/{name.lstrip('/')}"


def _facets(*groups: _Facets) -> dict[str, Any]:
    facets = {
        name: facet for group in groups for name, facet in (group or {}).items() if isinstance(facet, dict)
    }
    return {name: {k: v for k, v in facet.items() if not k.startswith("_")} for name, facet in facets.items()}


READER = line_reader("OpenLineage events", recognises, read, also_as_json=True)
