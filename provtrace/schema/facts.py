"""Turns one message into the nodes that it describes, ready to be merged into the graph."""

import sys
from functools import lru_cache
from itertools import pairwise
from typing import Any
from zlib import crc32

import msgspec
from msgspec.structs import replace
from propcache.api import cached_property

from provtrace.errors import BadMessage
from provtrace.schema import facets
from provtrace.schema import message as wire
from provtrace.schema.datasets import is_openlineage
from provtrace.schema.edges import DESCRIBING, Edge, Label
from provtrace.schema.envelope import Envelope
from provtrace.schema.files import names_content
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.merge import first_few
from provtrace.schema.nodes import (
    Activity,
    Agent,
    Claims,
    Entity,
    Node,
    Port,
    Scenario,
    Step,
    Uids,
    distinct,
    stand_in,
)
from provtrace.schema.parse import decode_body, parse_body
from provtrace.schema.size import check_size, max_values, may_be_too_large
from provtrace.schema.times import Time, parse_time, to_time
from provtrace.settings import Settings, zone_named

_SILENT = wire.Activity()
_entity_uid, _activity_uid, _agent_uid, _step_uid = (
    kind.uid for kind in (Kind.ENTITY, Kind.ACTIVITY, Kind.AGENT, Kind.STEP)
)


def facts_of(envelope: Envelope, settings: Settings) -> list[Node]:
    """Check a message's size, mask its secrets and parse it. Return its summaries, and last its step.

    Every source goes through here. Raises `BadMessage` with the reason if the message is not valid.
    """
    if may_be_too_large(envelope.body, settings):
        check_size(decode_body(envelope.body, settings.max_message_bytes), settings)
    return read_message(envelope.masked(settings.not_secret), settings.timezone, settings.max_message_bytes)


def read_message(envelope: Envelope, zone: str | None, max_bytes: int = sys.maxsize) -> list[Node]:
    """Like `facts_of`, for a message that has been checked and masked before."""
    message, canonical = parse_body(envelope.body, max_bytes)
    return _Facts(envelope, message, zone or "UTC").gather(canonical)


def envelope_of(step: Step) -> Envelope:
    return Envelope(step.scenario, step.routing_key, bytes(step.body))


def described_in(body: dict[str, Any], settings: Settings) -> tuple[list[Entity | Agent], list[Edge]]:
    """The entities and agents that a body describes, and the edges among them, without a step."""
    # The body describes a single node and cannot be split, so a lowered limit must not apply.
    settings = replace(settings, max_message_entities=max_values(settings))
    *nodes, step = facts_of(Envelope.of("-", "-", "-", body), settings)
    return (
        [node for node in nodes if isinstance(node, Entity | Agent) and node is not _service("-")],
        [edge for edge in step.edges() if edge[1] in DESCRIBING],
    )


def lone_ports(step: Step) -> dict[str, Any]:
    """What a step adds to its activity's `lone_inputs` or `lone_outputs`."""
    if bool(step.inputs) == bool(step.outputs):
        return {}
    uids = first_few(port.entity for port in step.inputs or step.outputs)
    return {"lone_inputs" if step.inputs else "lone_outputs": uids}


_scenario = lru_cache(1024)(Scenario.named)


@lru_cache(1024)
def _service(name: str) -> Agent | None:
    return Agent(uid, name) if (uid := stand_in(name)) else None


@lru_cache(256)  # a job's messages repeat their times
def _time(key: str, stated: wire.Moment, zone: str) -> tuple[Time, bool]:
    """The time, and whether it depends on the zone."""
    try:
        moment = parse_time(stated)
    except ValueError as error:
        raise BadMessage(f"{key}: {error}") from error
    is_local = moment.tzinfo is None and zone != "UTC"
    return to_time(moment, zone_named(zone)) if is_local else to_time(moment), is_local


class _Facts:
    """Collects the nodes of one message."""

    def __init__(self, envelope: Envelope, message: wire.Message, zone: str) -> None:
        self.envelope, self.message, self.zone = envelope, message, zone
        self.has_read_local_time = False
        self.nodes: list[Node] = []
        self.links: set[Edge] = set()
        self.mentions: list[Uid] = []
        self.activity = activity = message.activity or _SILENT

        service, process = envelope.sender()
        self.scenario = envelope.exchange
        self.service = activity.service or service
        self.process = activity.id or process
        if not self.scenario:
            raise BadMessage("the exchange has no name. Publish to the scenario's exchange")
        if not (self.service and self.process):
            raise BadMessage(
                "the routing key must be <service>.<process>.provenance, "
                "unless activity.service and activity.id are given"
            )
        self.activity_uid = _activity_uid(self.scenario, self.service, self.process)

        stamp = None if message.timestamp is None else self._time("timestamp", message.timestamp)
        start = self._own_time("activity.startDate", activity.start_date, message.start_date)
        end = self._own_time("activity.endDate", activity.end_date, message.end_date)
        made = end if stamp is None else stamp
        self.time = start if made is None else made
        self.generation: Claims = {"generator": (self.time, self.activity_uid)}
        if made is not None:
            self.generation["created"] = made, made
        if stamp is not None:  # it fills in a missing start or end, keeping start <= end
            start = min(stamp, stamp if end is None else end) if start is None else start
            end = max(stamp, start) if end is None else end
        self.start, self.end = start, None if activity.status == "running" else end

    def gather(self, canonical: bytes) -> list[Node]:
        message, stated = self.message, self.activity
        attributes = (message.attributes or {}) | (stated.attributes or {})
        inputs = self._ports(False, message.input, message.inputs)
        if self.time is None:
            self.generation["inputs"] = None, crc32("".join(port.entity for port in inputs).encode())
        outputs = self._ports(True, message.output, message.outputs)
        setups = self._ports(False, message.setups) if message.setups else []
        if message.describes:
            self.mentions += [port.entity for port in self._ports(False, message.describes)]
        agents = self._agents(message.agent)
        service = self._add(agent) if not agents and (agent := _service(self.service)) else None
        caller = self._caller(stated.parent) if stated.parent else None
        if stated.alias and not caller:  # an alias names a call, so without a parent it is just an attribute
            attributes["alias"] = stated.alias
        is_program = message.agent and message.agent.type in (None, "SoftwareAgent", "prov:SoftwareAgent")
        step = Step(
            _step_uid(self.scenario, self.envelope.routing_key, canonical),
            self.activity_uid,
            self.scenario,
            self.envelope.routing_key,
            msgspec.Raw(canonical),
            self.time,
            stated.status,
            inputs,
            outputs,
            agents,
            stated.parameters or {},
            setups,
            attributes,
            stated.results or {},
            None if self.start == self.time else self.start,
            message.agent.name if message.agent and is_program else None,
            service,
            caller,
            stated.alias if caller else None,
            sorted(self.links),
            distinct(self.mentions) if self.mentions else (),
            self.zone if self.has_read_local_time else None,
            end=None if self.end == self.time else self.end,
        )
        if outputs:
            self._note_rewrites(step)
        return [*self.nodes, _scenario(self.scenario), self._activity(step), step]

    def _note_rewrites(self, step: Step) -> None:
        """Mark the outputs that this message alone shows to have more than one state."""
        rewritten = {port.entity for port in step.inputs}.intersection([port.entity for port in step.outputs])
        may_be_older = is_openlineage(self.service, step.attributes.get("namespace"))
        may_be_partial = step.status in ("running", "failed")
        if not (rewritten or may_be_older or may_be_partial):
            return
        for place, node in enumerate(self.nodes):
            if isinstance(node, Entity) and node.is_generated:
                is_partial = may_be_partial and not names_content(node.id, node.value("checksum"))
                if is_partial or may_be_older or node.uid in rewritten:
                    self.nodes[place] = replace(node, has_versions=True)

    def _activity(self, step: Step) -> Activity:
        values, agents = self._described(self.activity), step.agents
        if agents:
            values["agent"] = self.time, agents[0]
        if agents[1:]:
            values["delegation"] = self.time, agents
        if step.code is not None:
            values["code"] = self.time, step.code
        if step.alias is not None:
            values["alias"] = self.time, step.alias
        return Activity(
            self.activity_uid,
            self.process,
            values,
            self._claims(step.attributes),
            scenario=self.scenario,
            service=self.service,
            start=self.start,
            end=self.end,
            status=step.status,
            parameters=self._claims(step.parameters),
            results=self._claims(step.results),
            **lone_ports(step),
        )

    def _caller(self, parent: wire.Caller) -> Uid:
        """Add a placeholder for the parent activity, which may not have reported yet."""
        scenario, service = parent.scenario or self.scenario, parent.service or self.service
        uid = _activity_uid(scenario, service, parent.id)
        self.nodes += _scenario(scenario), Activity(uid, parent.id, scenario=scenario, service=service)
        return uid

    def _ports(self, generated: bool, *groups: wire.Inputs | wire.Outputs) -> list[Port]:
        """Add the entities' nodes, and return the step's references to them."""
        values, ports = self.generation if generated else {}, []
        seen = self.time if generated or self.start is None else self.start
        made = self.time if generated else None
        for entity in wire.entities_in(*groups):
            if isinstance(entity, str):
                self.nodes.append(Entity(uid := _entity_uid(entity), entity, values, {}, seen, made))
                ports.append(Port(uid))
            else:
                ports.append(self._port(entity, values, seen, made))
        return ports

    def _port(self, entity: wire.Input, generation: Claims, seen: Time | None, made: Time | None) -> Port:
        time, id, uri, checksum = self.time, entity.id, entity.uri, entity.checksum
        values = generation | self._described(entity)
        if uri is not None:
            values["uri"] = time, uri
        if checksum is not None:
            values["checksum"] = time, checksum
        if entity.size is not None:
            values["size"] = time, entity.size
        if entity.creation_date is not None:
            values["created"] = time, (created := self._time("creationDate", entity.creation_date))
            if generation:  # `cp -p` leaves a date from before the step
                seen = made = created if self.start is None else max(created, self.start)
        uid, attributes = _entity_uid(id), entity.attributes or {}
        appends, sources = (
            (entity.appends, self._sources(entity)) if isinstance(entity, wire.Output) else (None, ())
        )
        if attributes and generation and appends is None:
            appends = facets.keeps_data(attributes)
        names = [name for name in facets.other_names(attributes) if name != id] if attributes else ()
        times = seen, made, seen if uri else None
        self.nodes.append(Entity(uid, id, values, self._claims(attributes), *times, bool(appends or names)))
        for name in names:
            self.mentions.append(self._add(Entity(_entity_uid(name), name, seen=seen, has_versions=True)))
            self.links.add((uid, Label.ALSO_NAMED, self.mentions[-1]))
        for author in entity.was_attributed_to or ():
            self.mentions += (chain := self._agents(author))
            self.links.add((uid, Label.ATTRIBUTED_TO, chain[0]))
            self.links.update((agent, Label.ACTED_FOR, principal) for agent, principal in pairwise(chain))
        pins = () if names_content(id, checksum) else facets.pins_of(checksum, attributes)
        change = facets.lifecycle_change(attributes) if appends is False else None
        return Port(uid, entity.role, sources, pins, appends, change == "DROP", change == "TRUNCATE")

    def _sources(self, output: wire.Output) -> Uids:
        """The inputs that an output lists under `wasDerivedFrom`."""
        if not output.was_derived_from:
            return ()
        sources = set(output.was_derived_from)
        if strays := sources - self._input_ids:
            raise BadMessage(
                f"{output.id!r:.60} wasDerivedFrom {min(strays)!r:.60}, which is not among the inputs"
            )
        return distinct(map(_entity_uid, sources))

    @cached_property
    def _input_ids(self) -> set[str]:
        return {
            used if isinstance(used, str) else used.id
            for used in wire.entities_in(self.message.input, self.message.inputs)
        }

    def _agents(self, agent: wire.Principal | None) -> list[Uid]:
        """Add the agent and the chain of those that it acted for, and return their uids in that order."""
        if agent is None:
            return []
        principals = self._agents(agent.acted_on_behalf_of)
        values, id = self._described(agent), agent.id or self.service
        if agent.uri is not None:
            values["uri"] = self.time, agent.uri
        if principals:
            values["principal"] = self.time, principals[0]
        return [self._add(Agent(_agent_uid(id), id, values, self._claims(agent.attributes))), *principals]

    def _add(self, node: Node) -> Uid:
        self.nodes.append(node)
        return node.uid

    def _described(self, stated: wire.Described) -> Claims:
        values: Claims = {}
        if stated.name is not None:
            values["name"] = self.time, stated.name
        if stated.type is not None:
            values["type"] = self.time, stated.type
        return values

    def _claims(self, values: wire.Values) -> Claims:
        time = self.time
        return {key: (time, value) for key, value in values.items()} if values else {}

    def _own_time(self, key: str, own: wire.Moment | None, general: wire.Moment | None) -> Time | None:
        """The activity's own outranks the message's."""
        if own is None:
            return None if general is None else self._time(key.removeprefix("activity."), general)
        if general is not None:  # it must be a time all the same
            _time(key.removeprefix("activity."), general, self.zone)
        return self._time(key, own)

    def _time(self, key: str, stated: wire.Moment) -> Time:
        time, is_local = _time(key, stated, self.zone)
        self.has_read_local_time |= is_local
        return time
