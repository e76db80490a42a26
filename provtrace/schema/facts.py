"""Turns one message into the nodes that it describes, ready to be merged into the graph."""

from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace
from propcache.api import cached_property

from provtrace.errors import BadMessage
from provtrace.schema import message as wire
from provtrace.schema.envelope import Envelope
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Agent, Claims, Entity, Node, Port, Scenario, Step, Uids, distinct
from provtrace.schema.parse import decode_body, parse_body
from provtrace.schema.size import check_size, max_values, may_be_too_large
from provtrace.schema.times import Time, to_time
from provtrace.settings import Settings

_SILENT = wire.Activity()
_entity_uid = Kind.ENTITY.uid


def facts_of(envelope: Envelope, settings: Settings) -> list[Node]:
    """Check a message's size, mask its secrets, parse it, and return its nodes.

    Every source goes through here. Raises `BadMessage` with the reason if the message is not valid.
    """
    if may_be_too_large(envelope.body, settings):
        check_size(decode_body(envelope.body, settings.max_message_bytes), settings)
    envelope = envelope.masked(settings.not_secret)
    message, canonical = parse_body(envelope.body, settings.max_message_bytes)
    return _Facts(envelope, message, settings.zone).gather(canonical)


def descriptions(body: dict[str, Any], settings: Settings) -> list[Node]:
    """Return only the entities and agents that a body describes, without a step or an activity."""
    # The body describes a single node and cannot be split, so a lowered limit must not apply.
    settings = replace(settings, max_message_entities=max_values(settings))
    nodes = facts_of(Envelope.of("-", "-", "-", body), settings)
    return [node for node in nodes if isinstance(node, Entity | Agent) and node is not _service("-")]


@lru_cache(1024)
def _scenario(name: str) -> Scenario:
    return Scenario(Kind.SCENARIO.uid(name), name)


@lru_cache(1024)
def _service(name: str) -> Agent:
    return Agent(Kind.AGENT.uid(name), name)


class _Facts:
    """Collects the nodes of one message."""

    def __init__(self, envelope: Envelope, message: wire.Message, zone: tzinfo) -> None:
        self.envelope, self.message, self.zone = envelope, message, zone
        self.nodes: list[Node] = []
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
        self.activity_uid = Kind.ACTIVITY.uid(self.scenario, self.service, self.process)

        stamp = self._time(message.timestamp)
        start = self._time(activity.start_date or message.start_date)
        end = self._time(activity.end_date or message.end_date)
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
        message = self.message
        inputs = [self._port(used, generated=False) for used in (*message.input, *message.inputs)]
        outputs = [self._port(made, generated=True) for made in (*message.output, *message.outputs)]
        setups = [self._port(setup, generated=False) for setup in message.setups]
        for described in message.describes:
            self._port(described, generated=False)
        agents = self._agents(message.agent)
        attributes = (message.all_attributes() or {}) | (self.activity.all_attributes() or {})
        is_program = message.agent and message.agent.type in (None, "SoftwareAgent", "prov:SoftwareAgent")
        code = message.agent.name if message.agent and is_program else None
        activity = self._activity(agents)
        if message.activity or agents or attributes:
            activity = self._detailed(activity, agents, attributes, code)
        step = Step(
            Kind.STEP.uid(self.scenario, self.envelope.routing_key, canonical),
            self.activity_uid,
            self.envelope.routing_key,
            msgspec.Raw(canonical),
            self.time,
            self.activity.status,
            inputs,
            outputs,
            agents,
            self.activity.parameters or {},
            setups,
            attributes,
            self.activity.results or {},
            None if self.start == self.time else self.start,
            code,
        )
        return [*self.nodes, activity, step]

    def _activity(self, agents: list[Uid]) -> Activity:
        self.nodes.append(_scenario(self.scenario))
        return Activity(
            self.activity_uid,
            self.process,
            scenario=self.scenario,
            service=self.service,
            start=self.start,
            end=self.end,
            agents=distinct(agents) if agents else (self._add(_service(self.service)),),
        )

    def _detailed(
        self, activity: Activity, agents: list[Uid], attributes: dict[str, Any], code: str | None
    ) -> Activity:
        """Add what the message states about the activity beyond its identity and times."""
        stated = self.activity
        caller = self._caller(stated.parent) if stated.parent else None
        if stated.alias and not caller:  # an alias names a call, so without a parent it is just an attribute
            attributes["alias"] = stated.alias
        return replace(
            activity,
            values=self._values(
                name=stated.name, type=stated.type, agent=agents[0] if agents else None, code=code
            ),
            attributes=self._claims(attributes),
            status=stated.status,
            parameters=self._claims(stated.parameters),
            results=self._claims(stated.results),
            delegations=self._claims({agents[0]: agents[1:]}) if len(agents) > 1 else {},
            callers=(caller,) if caller else (),
            aliases=self._claims({caller: stated.alias}) if caller and stated.alias else {},
        )

    def _caller(self, parent: wire.Caller) -> Uid:
        """Add a placeholder for the parent activity, which may not have reported yet."""
        scenario, service = parent.scenario or self.scenario, parent.service or self.service
        uid = Kind.ACTIVITY.uid(scenario, service, parent.id)
        self.nodes += _scenario(scenario), Activity(uid, parent.id, scenario=scenario, service=service)
        return uid

    def _port(self, entity: wire.Input | str, generated: bool) -> Port:
        """Add the entity's node, and return the step's reference to it."""
        values = self.generation if generated else {}
        seen = self.time if generated or self.start is None else self.start
        made = self.time if generated else None
        if isinstance(entity, str):
            self.nodes.append(Entity(uid := _entity_uid(entity), entity, values, seen=seen, made=made))
            return Port(uid)
        created = self._time(entity.creation_date)
        if generated and created is not None:  # `cp -p` leaves a date from before the step
            seen = made = created if self.start is None else max(created, self.start)
        values = values | self._values(
            name=entity.name,
            type=entity.type,
            uri=entity.uri,
            checksum=entity.checksum,
            size=entity.size,
            created=created,
        )
        named = entity.was_attributed_to
        authors = distinct(self._agents(author)[0] for author in named) if named else ()
        attributes = self._claims(entity.all_attributes())
        times = seen, made, seen if entity.uri else None
        uid = self._add(Entity(_entity_uid(entity.id), entity.id, values, attributes, authors, *times))
        return Port(uid, entity.role, self._sources(entity) if isinstance(entity, wire.Output) else ())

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
            used if isinstance(used, str) else used.id for used in (*self.message.input, *self.message.inputs)
        }

    def _agents(self, agent: wire.Principal | None) -> list[Uid]:
        """Add the agent and the chain of those that it acted for, and return their uids in that order."""
        if agent is None:
            return []
        principals = self._agents(agent.acted_on_behalf_of)
        nearest = principals[0] if principals else None
        values = self._values(name=agent.name, type=agent.type, uri=agent.uri, principal=nearest)
        id = agent.id or self.service
        node = Agent(
            Kind.AGENT.uid(id), id, values, self._claims(agent.all_attributes()), tuple(principals[:1])
        )
        return [self._add(node), *principals]

    def _add(self, node: Node) -> Uid:
        self.nodes.append(node)
        return node.uid

    def _values(self, **values: Any) -> Claims:
        return {key: (self.time, value) for key, value in values.items() if value is not None}

    def _claims(self, values: wire.Values) -> Claims:
        return {key: (self.time, value) for key, value in values.items()} if values else {}

    def _time(self, moment: datetime | None) -> Time | None:
        return None if moment is None else to_time(moment, self.zone)
