"""The graph's nodes as GraphQL types."""

from typing import Any, NewType, cast

import msgspec
import strawberry
from strawberry.scalars import JSON

from provtrace.api.connection import Connection
from provtrace.api.fields import DEFAULT_PAGE, Info, field
from provtrace.api.member import connection, many, neighbours, one, typed, window
from provtrace.api.order import Order
from provtrace.library.browsing import Member, Reach
from provtrace.questions.answers import describe
from provtrace.schema import nodes
from provtrace.schema.identity import Kind
from provtrace.schema.times import iso, iso_of

BigInt = NewType("BigInt", int)


@strawberry.interface(description="An entity, an activity or an agent.")
class Node:
    member: strawberry.Private[Member]
    uid: str = strawberry.field(description="A hash of the node's identity, the same in every store.")
    id: str
    name: str | None
    type: str | None
    attributes: JSON
    time: str | None = strawberry.field(
        description="What lists order it by: when an activity began, or an entity was created or else first used."
    )

    @field
    def cursor(self) -> str | None:
        """Its place in the list that gave it. Pass that as `after` to get the nodes that follow it."""
        return self.member.cursor

    @field
    def uncertain(self) -> str | None:
        """Why it may not belong in the list that gave it."""
        return self.member.uncertain


@strawberry.type(description="Which of an entity's versions this is.")
class Version:
    uid: str
    ref: str = strawberry.field(description="Names this version wherever an id is taken.")
    is_current: bool
    is_attempt: bool = strawberry.field(description="Its write failed or has not ended.")


@strawberry.type(description="A piece of data, or one version of it.")
class Entity(Node):
    uri: str | None
    checksum: str | None
    size: BigInt | None
    creation_date: str | None
    version: Version | None = strawberry.field(
        description="Null if its id has stood for the same data all along, or if any version may be meant."
    )

    @field
    def was_generated_by(self) -> "Activity | None":
        """The activity that wrote this version, or else the current one."""
        return one(self.member, "latest_generator")

    generations: list["Step"] = neighbours(
        "generations", "Every step that generated it, by default oldest first.", Order.OLDEST
    )
    was_derived_from: list["Entity"] = neighbours("was_derived_from")
    derivatives: list["Entity"] = neighbours("derivatives", "The reverse of `wasDerivedFrom`.")
    was_used_by: list["Activity"] = neighbours("was_used_by", "The reverse of `used`.")
    was_setup_of: list["Activity"] = neighbours("was_setup_of", "The reverse of `setups`.")
    inferred_copy_of: list["Entity"] = neighbours(
        "inferred_copy_of",
        "The generated file that this one has the content of, if only one path can be meant.",
    )
    copy_candidates: list["Entity"] = neighbours(
        "copy_candidates",
        "The generated files that this one may be a copy of. If they are at several paths, none is followed.",
    )
    inferred_copies: list["Entity"] = neighbours("inferred_copies")
    was_attributed_to: list["Agent"] = neighbours("was_attributed_to")

    @field
    def upstream(self, depth: int | None = None, all_versions: bool = False) -> "Lineage":
        """All that it derives from, within `depth` derivations if that is given."""
        return Lineage(reach=self.member.walk(False, depth, all_versions))

    @field
    def downstream(self, depth: int | None = None, all_versions: bool = False) -> "Lineage":
        """All that derives from it, within `depth` derivations if that is given."""
        return Lineage(reach=self.member.walk(True, depth, all_versions))


@strawberry.type(description="A process. Its fields sum up all of its steps.")
class Activity(Node):
    scenario: str
    service: str
    status: str | None = strawberry.field(description="`running`, `succeeded` or `failed`.")
    start_date: str | None
    end_date: str | None
    parameters: JSON
    results: JSON

    used: list[Entity] = neighbours("used")
    setups: list[Entity] = neighbours(
        "setups", "What it relied on without reading it as data: a compiled code, an environment."
    )
    generated: list[Entity] = neighbours(
        "generated", "The reverse of `wasGeneratedBy`, for every generation."
    )

    @field
    def was_associated_with(self) -> "Agent | None":
        """The agent that was named last, or else the service."""
        return one(self.member, "latest_agent")

    agents: list["Agent"] = neighbours("agents", "Every agent of its steps, with those that they acted for.")

    @field
    def steps(
        self, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection["Step"]:
        return connection(self.member.neighbours("steps", window(first, after, order)))

    @field
    def job(self) -> "Activity | None":
        """The scheduler's record of the job that it ran in, which has the end of a step that was killed."""
        return one(self.member, "job")

    submitted_jobs: list["Activity"] = neighbours(
        "submitted_jobs", "The scheduler's records of the job that it submitted."
    )
    submitted_by: list["Activity"] = neighbours(
        "submitted_by", "Of such a record: the step that submitted the job."
    )

    @field
    def called_by(
        self, first: int | None = None, after: str | None = None, order: Order = Order.NEWEST
    ) -> list["Call"]:
        """The calls that started it."""
        return [
            Call(caller=caller, callee=self, reached=caller)
            for caller in many(self.member, "callers", first, after, order)
        ]

    @field
    def calls(
        self, first: int | None = None, after: str | None = None, order: Order = Order.NEWEST
    ) -> list["Call"]:
        """The calls that it made."""
        return [
            Call(caller=self, callee=callee, reached=callee)
            for callee in many(self.member, "callees", first, after, order)
        ]

    @field
    def upstream(self, depth: int | None = None, all_versions: bool = False) -> "Lineage":
        """Its inputs, and all that they derive from."""
        return Lineage(reach=self.member.walk(False, depth, all_versions))

    @field
    def downstream(self, depth: int | None = None, all_versions: bool = False) -> "Lineage":
        """Its outputs, and all that derives from them."""
        return Lineage(reach=self.member.walk(True, depth, all_versions))


@strawberry.type(description="A person, an organisation or a program.")
class Agent(Node):
    uri: str | None

    @field
    def acted_on_behalf_of(self) -> "Agent | None":
        """The agent that it acted for last."""
        return one(self.member, "latest_principal")

    principals: list["Agent"] = neighbours("principals", "Every agent that it has acted for.")
    delegates: list["Agent"] = neighbours("delegates", "Every agent that has acted for it.")

    @field
    def activities(
        self, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Activity]:
        """What it did, and what was done on its behalf."""
        return connection(self.member.neighbours("activities", window(first, after, order)))

    @field
    def entities(
        self, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Entity]:
        """The reverse of `wasAttributedTo`."""
        return connection(self.member.neighbours("entities", window(first, after, order)))


@strawberry.type(description="One message, with its own inputs, outputs, parameters and people.")
class Step:
    member: strawberry.Private[Member]
    step: strawberry.Private[nodes.Step]
    uid: str
    time: str | None
    status: str | None
    routing_key: str
    parameters: JSON

    @field
    def cursor(self) -> str | None:
        """Its place in the list that gave it."""
        return self.member.cursor

    @field
    def message(self) -> JSON:
        """The body that was sent."""
        return JSON(msgspec.json.decode(self.step.body))

    @field
    def activity(self) -> Activity:
        return cast(Activity, one(self.member, "step_activity"))

    @field
    def inputs(self) -> list["Port"]:
        return self._ports(self.step.inputs, "step_inputs")

    @field
    def outputs(self) -> list["Port"]:
        return self._ports(self.step.outputs, "step_outputs")

    @field
    def agents(self) -> list[Agent]:
        """Its agent, with those that the agent acted for."""
        return many(self.member, "step_agents")

    def _ports(self, ports: list[nodes.Port], relation: str) -> list["Port"]:
        versions: dict[str, list[Entity]] = {}
        for entity in many(self.member, relation):
            versions.setdefault(entity.uid.partition("@")[0], []).append(entity)
        named = [
            Port(entity=each, role=port.role) for port in ports for each in versions.get(port.entity, ())
        ]
        otherwise_named = sorted(versions.keys() - {port.entity for port in ports})
        return named + [Port(entity=each, role=None) for uid in otherwise_named for each in versions[uid]]


@strawberry.type(description="An input or output of a step.")
class Port:
    entity: Entity
    role: str | None


@strawberry.type(description="One activity running another.")
class Call:
    caller: Activity
    callee: Activity
    reached: strawberry.Private[Activity]

    @field
    def alias(self) -> str | None:
        """The caller's name for this call."""
        return self.reached.member.alias(self.caller.uid, self.callee.uid)

    @field
    def start_date(self) -> str | None:
        return self.callee.start_date

    @field
    def end_date(self) -> str | None:
        return self.callee.end_date


@strawberry.type(description="What a walk or a search finds. A walk leaves out the node that it starts from.")
class Lineage:
    reach: strawberry.Private[Reach]

    @field
    def entities(
        self, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Entity]:
        return connection(self.reach.listing("entities", window(first, after, order)))

    @field
    def activities(
        self, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Activity]:
        """The activities of the steps on the way."""
        return connection(self.reach.listing("activities", window(first, after, order)))

    @field
    def agents(
        self, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Agent]:
        """The agents of the steps on the way, with those that they acted for."""
        return connection(self.reach.listing("agents", window(first, after, order)))


@strawberry.type(description="An exchange that messages were published to.")
class Scenario:
    uid: str
    id: str

    @field
    def activities(
        self, info: Info, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Activity]:
        return connection(info.context.browser.every(Kind.ACTIVITY, window(first, after, order), self.id))


_TYPES: dict[Kind, type] = {Kind.ENTITY: Entity, Kind.ACTIVITY: Activity, Kind.AGENT: Agent}
_TIMES = ("time", "creation_date", "start_date", "end_date")
_INFERRED = (
    "recalls",
    "inferred_copy_of",
    "copy_candidates",
    "copy_candidate_count",
    "job",
    "partial_recalls",
    "uncertain",
)  # these are resolved only when asked for


@typed.register
def _described(node: nodes.Described, member: Member) -> object:
    fields: dict[str, Any] = {
        name: iso_of(value) if name in _TIMES else value
        for name, value in msgspec.structs.asdict(describe(node)).items()
        if name not in _INFERRED
    }
    if version := fields.get("version"):
        fields["version"] = Version(**msgspec.structs.asdict(version))
    return _TYPES[node.kind](member=member, **fields)


@typed.register
def _step(node: nodes.Step, member: Member) -> Step:
    return Step(
        member=member,
        step=node,
        uid=node.uid,
        time=iso(node.time),
        status=node.status,
        routing_key=node.routing_key,
        parameters=JSON(node.parameters),
    )


@typed.register
def _scenario(node: nodes.Scenario, member: Member) -> Scenario:
    return Scenario(uid=node.uid, id=node.id)
