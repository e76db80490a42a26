"""Turns a tool's steps into messages, and joins them with what the store has, so that nothing is recorded twice."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from provtrace.readers.reader import LeftOut
from provtrace.readers.source import Source
from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.files import Files, is_identified
from provtrace.readers.workflows.steps import Json, Step, step_id
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.files import MAY_KEEP
from provtrace.schema.imported import Probe, Recorded, Records
from provtrace.schema.splitting import messages_for
from provtrace.schema.times import iso
from provtrace.schema.values import plain

Found = Step | Unreadable | LeftOut


def joined(
    tool: str, read: Callable[[Source, Digests], Iterable[Found]], source: Source
) -> Iterator[Envelope | Unreadable | LeftOut]:
    """`tool` becomes the steps' service."""
    with closing(Digests(source.settings)) as digests:
        files, steps = Files(digests), list[Step]()
        for found in read(source, digests):
            if isinstance(found, Step):
                steps.append(found)
            else:
                yield found
        new = sorted(steps, key=lambda step: (step.start or step.end or 0, step.id))
        makers: list[list[Recorded]] = [[] for _ in new]
        if records := source.records:
            source.progress("Looking for steps that are recorded already", 0, None)
            new = _unrecorded(tool, new, records, files)
            makers = records.makers(tool, [_probe(step, files) for step in new])
        if len(new) < len(steps):
            yield LeftOut("steps that are recorded already", source.name, len(steps) - len(new))
        for step, others in zip(new, makers, strict=True):
            for twin in others if step.start else ():  # a wrapper saw what the tool's record does not tell
                files.adopt([each for each in step.outputs if not files.is_identified(each)], twin.outputs)
        for done, (step, others) in enumerate(zip(new, makers, strict=True)):
            source.progress(f"Identifying the files of {len(new):,} steps", done, len(new))
            for scenario, service, id, body in _messages(tool, step, others, files, source.settings.scenario):
                yield from messages_for(scenario, service, id, body, source.settings)


def body_of(tool: str, step: Step, files: Files) -> Json:
    inputs, setups = files.entities(step.inputs), files.entities(step.setups)
    outputs = {
        id: each
        for id, each in files.entities(step.outputs).items()
        if id not in inputs or each.get("appends")
    }
    for output, sources in step.sources.items():
        for id in files.entities([output]).keys() & outputs.keys():
            outputs[id]["wasDerivedFrom"] = [*files.entities(sources)]
    folders = (
        each["name"]
        for each in inputs.values()
        if each.get("uri", "").endswith("/") and not is_identified(each)
    )
    gaps = [*step.gaps, *(f"not all that the folder {name} held is known" for name in folders)]
    activity = {
        "name": step.name,
        "type": step.name,
        "status": step.status,
        "startDate": iso(step.start),
        "endDate": iso(step.end),
        "parent": step.parent,
        "parameters": plain(step.parameters),
        "results": plain(step.results),
        "attributes": plain(
            _stated(step.attributes) | ({"watched": False, "notWatched": gaps} if gaps else {})
        ),
    }
    agent = {"id": tool, "type": "SoftwareAgent", "name": step.software, "actedOnBehalfOf": step.person}
    ports = {"inputs": [*inputs.values()], "setups": [*setups.values()], "outputs": [*outputs.values()]}
    return {"activity": _stated(activity), "agent": _stated(agent), **_stated(ports)}


def _unrecorded(tool: str, steps: list[Step], records: Records, files: Files) -> list[Step]:
    """The new steps. The files that they share with the others keep the ids that those gave them."""
    known = records.known(tool, [step.id for step in steps])
    exported = records.files([step.uid for step in steps if step.uid])
    known |= {step.id: step.uid for step in steps if step.uid in exported}
    new = [step for step in steps if step.id not in known]
    wanted = {mention for step in new for mention in step.mentions()}
    old = [
        step
        for step in steps
        if step.id in known and (step.may_recur or not wanted.isdisjoint(step.mentions()))
    ]
    recorded = records.files([known[step.id] for step in old])
    for step in old:
        found = recorded[known[step.id]]
        is_later = step.may_recur and (step.end or 0) > (found.end or 0)
        if is_later and found.is_superseded and all(map(files.is_on_disk, step.outputs)):
            new.append(replace(step, id=step_id(step.name, step.id, step.end)))
        files.adopt([*step.inputs, *step.setups], found.inputs)
        files.adopt(step.outputs, found.outputs)
    return new


def _probe(step: Step, files: Files) -> Probe:
    inputs, outputs = (
        [uri for mention in mentions for uri in files.uris(mention)]
        for mentions in ([*step.inputs, *step.setups], step.outputs)
    )
    return Probe(step.start, step.end, inputs, outputs)


def _messages(
    tool: str, step: Step, makers: list[Recorded], files: Files, scenario: str
) -> Iterator[tuple[str, str, str, Json]]:
    body = body_of(tool, step, files)
    makers = sorted((each for each in makers if each.outputs), key=lambda each: each.end or 0)
    if step.start is None:
        # If it ran another tool, what that one left unidentified may be this step's output.
        unknown = {each["uri"] for maker in makers for each in maker.outputs if not is_identified(each)}
        for output in body.get("outputs", ()):
            output |= {MAY_KEEP: True} if output.get("uri") in unknown else {}
        makers = _by_content(makers, body)
    if twins := [each for each in makers if not each.is_runner]:
        for twin in twins:
            yield twin.scenario, twin.service, twin.id, _addition(tool, step, body, twin, twins)
        return
    if makers and not step.parent:
        runner = makers[-1]
        body["activity"]["parent"] = {"scenario": runner.scenario, "service": runner.service, "id": runner.id}
    yield scenario, tool, step.id, body


def _by_content(makers: list[Recorded], body: Json) -> list[Recorded]:
    """With no start to go by: the last to make each of its outputs, if that read no other version of an input."""
    made = {entity["id"] for entity in body.get("outputs", ())}
    read = {entity.get("uri"): entity["id"] for entity in body.get("inputs", ()) if is_identified(entity)}
    alike = (each for each in makers if all(read.get(e["uri"], e["id"]) == e["id"] for e in each.inputs))
    last = {(e["id"], each.is_runner): each.id for each in alike for e in each.outputs if e["id"] in made}
    return [each for each in makers if each.id in last.values()]


def _addition(tool: str, step: Step, body: Json, twin: Recorded, twins: list[Recorded]) -> Json:
    """What the tool knows of a step that is recorded under another id, with any files that this lacks."""
    read = {entity["uri"] for each in twins for entity in each.inputs}
    made = {entity["id"] for each in twins for entity in each.outputs}
    inputs = [entity for entity in body.get("inputs", ()) if entity.get("uri") not in read]
    more = [entity for entity in body.get("outputs", ()) if entity["id"] not in made and twin is twins[-1]]
    ports = {"inputs": inputs + twin.inputs, "outputs": twin.outputs + more} if inputs or more else {}
    told = body["activity"]
    activity = {
        "startDate": iso(twin.start),
        "endDate": iso(twin.end or step.end),
        "parameters": told.get("parameters"),
        "attributes": {tool: {"id": step.id, "step": step.name, **told.get("attributes", {})}},
    }
    return {"activity": _stated(activity), **ports}


def _stated(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
