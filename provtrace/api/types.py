"""The graph's nodes as GraphQL types."""

from collections.abc import Callable, Collection
from functools import cache
from typing import TYPE_CHECKING, Annotated, NewType, cast

import msgspec
import strawberry
from strawberry.scalars import JSON
from strawberry.utils.str_converters import to_snake_case

from provtrace.api.connection import Connection
from provtrace.api.fields import field
from provtrace.api.member import Member, listing, typed
from provtrace.errors import UsageError
from provtrace.graph import copies, jobs, relations, walk
from provtrace.graph import plans as layers
from provtrace.graph import steps as taken
from provtrace.graph.paging import DEFAULT_PAGE
from provtrace.graph.view import Graph, Question
from provtrace.questions.answers import describe
from provtrace.schema import nodes
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.terms import Span
from provtrace.schema.times import iso

if TYPE_CHECKING:
    from provtrace.api.plans import PlanStep
    from provtrace.api.recalls import Recall

BigInt = NewType("BigInt", int)


@strawberry.interface(description="An entity, an activity or an agent.")
class Node:
    member: strawberry.Private[Member]
    uid: str = strawberry.field(description="A hash of the node's identity, the same in every store.")
    id: str
    name: str | None
    type: str | None
    attributes: JSON

    @field
    def recalls(self) -> list[Annotated["Recall", strawberry.lazy("provtrace.api.recalls")]]:
        """The standing recalls that affect it."""
        from provtrace.api.recalls import Recall  # which in turn has nodes

        cohort = self.member.cohort
        return [Recall.of(cohort.reading, recall) for recall in cohort.recalls.get(self.uid, ())]


@strawberry.type(description="A piece of data.")
class Entity(Node):
    uri: str | None
    checksum: str | None
    size: BigInt | None
    creation_date: str | None

    @field
    def was_generated_by(self) -> "Activity | None":
        """The activity of the latest generation."""
        return self.member.one(relations.latest_generator)

    @field
    def generations(self) -> list["Step"]:
        """Every step that generated it, oldest first."""
        return self.member.many(relations.generations)

    @field
    def was_derived_from(self) -> list["Entity"]:
        return self.member.many(walk.sources)

    @field
    def derivatives(self) -> list["Entity"]:
        """The reverse of `wasDerivedFrom`."""
        return self.member.many(walk.derivatives)

    @field
    def was_used_by(self) -> list["Activity"]:
        """The reverse of `used`."""
        return self.member.many(~relations.used)

    @field
    def was_setup_of(self) -> list["Activity"]:
        """The reverse of `setups`."""
        return self.member.many(~relations.setups)

    @field
    def inferred_copy_of(self) -> list["Entity"]:
        """The generated file that this one has the content of, if only one path can be meant."""
        return self.member.many(copies.copied_from)

    @field
    def copy_candidates(self) -> list["Entity"]:
        """The generated files that this one may be a copy of. If they are at several paths, none is followed."""
        return self.member.many(copies.copy_candidates)

    @field
    def inferred_copies(self) -> list["Entity"]:
        return self.member.many(copies.copies)

    @field
    def was_attributed_to(self) -> list["Agent"]:
        return self.member.many(relations.authors)

    @field
    def upstream(self, depth: int | None = None) -> "Lineage":
        """All that it derives from, within `depth` derivations if that is given."""
        return Lineage(member=self.member, whole=checked_walk(False, depth))

    @field
    def downstream(self, depth: int | None = None) -> "Lineage":
        """All that derives from it, within `depth` derivations if that is given."""
        return Lineage(member=self.member, whole=checked_walk(True, depth))


@strawberry.type(description="A process. Its fields sum up all of its steps.")
class Activity(Node):
    scenario: str
    service: str
    status: str | None = strawberry.field(description="`running`, `succeeded` or `failed`.")
    start_date: str | None
    end_date: str | None
    parameters: JSON
    results: JSON

    @field
    def used(self) -> list[Entity]:
        return self.member.many(relations.used)

    @field
    def setups(self) -> list[Entity]:
        """What it relied on without reading it as data: a compiled code, an environment."""
        return self.member.many(relations.setups)

    @field
    def generated(self) -> list[Entity]:
        """The reverse of `wasGeneratedBy`, for every generation."""
        return self.member.many(~relations.generators)

    @field
    def was_associated_with(self) -> "Agent | None":
        """The agent that was named last, or else the service."""
        return self.member.one(taken.latest_agent)

    @field
    def agents(self) -> list["Agent"]:
        """Every agent of its steps, with those that they acted for."""
        return self.member.many(relations.associates)

    @field
    def steps(self, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection["Step"]:
        return self.member.paged(~relations.step_activity, first, after)

    @field
    def job(self) -> "Activity | None":
        """The scheduler's record of the job that it ran in, which has the end of a step that was killed."""
        return self.member.one(jobs.jobs)

    @field
    def template_steps(self) -> list[Annotated["PlanStep", strawberry.lazy("provtrace.api.plans")]]:
        """The template steps that it is a run of."""
        from provtrace.api.plans import PlanStep  # which in turn has activities

        reading, activity = self.member.cohort.reading, cast(nodes.Activity, self.member.node)
        return [PlanStep.of(reading, *step) for step in layers.template_steps_of(activity, reading.plans)]

    @field
    def called_by(self) -> list["Call"]:
        """The calls that started it."""
        return [Call(caller=caller, callee=self) for caller in self.member.many(relations.callers)]

    @field
    def calls(self) -> list["Call"]:
        """The calls that it made."""
        return [Call(caller=self, callee=callee) for callee in self.member.many(~relations.callers)]

    @field
    def upstream(self, depth: int | None = None) -> "Lineage":
        """Its inputs, and all that they derive from."""
        return Lineage(member=self.member, whole=checked_walk(False, depth))

    @field
    def downstream(self, depth: int | None = None) -> "Lineage":
        """Its outputs, and all that derives from them."""
        return Lineage(member=self.member, whole=checked_walk(True, depth))


@strawberry.type(description="A person, an organisation or a program.")
class Agent(Node):
    uri: str | None

    @field
    def acted_on_behalf_of(self) -> "Agent | None":
        """The agent that it acted for last."""
        return self.member.one(relations.latest_principal)

    @field
    def principals(self) -> list["Agent"]:
        """Every agent that it has acted for."""
        return self.member.many(relations.principals)

    @field
    def delegates(self) -> list["Agent"]:
        """Every agent that has acted for it."""
        return self.member.many(~relations.principals)

    @field
    def activities(self, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection[Activity]:
        """What it did, and what was done on its behalf."""
        return self.member.paged(~relations.associates, first, after)

    @field
    def entities(self, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection[Entity]:
        """The reverse of `wasAttributedTo`."""
        return self.member.paged(~relations.authors, first, after)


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
    def message(self) -> JSON:
        """The body that was sent."""
        return JSON(msgspec.json.decode(self.step.body))

    @field
    def activity(self) -> Activity:
        return cast(Activity, self.member.one(relations.step_activity))

    @field
    def inputs(self) -> list["Port"]:
        return self._ports(self.step.inputs, relations.step_inputs)

    @field
    def outputs(self) -> list["Port"]:
        return self._ports(self.step.outputs, ~relations.generations)

    @field
    def agents(self) -> list[Agent]:
        """Its agent, with those that the agent acted for."""
        return self.member.many(taken.step_agents)

    def _ports(self, ports: list[nodes.Port], question: Question) -> list["Port"]:
        entities = {entity.uid: entity for entity in self.member.many(question)}
        return [Port(entity=entities[port.entity], role=port.role) for port in ports]


@strawberry.type(description="An input or output of a step.")
class Port:
    entity: Entity
    role: str | None


@strawberry.type(description="One activity running another.")
class Call:
    caller: Activity
    callee: Activity

    @field
    def alias(self) -> str | None:
        """The caller's name for this call."""
        callee = self.callee.member.node
        assert isinstance(callee, nodes.Activity)
        return nodes.unstamped(callee.aliases).get(self.caller.uid)

    @field
    def start_date(self) -> str | None:
        return self.callee.start_date

    @field
    def end_date(self) -> str | None:
        return self.callee.end_date


@strawberry.type(description="What a walk or a search finds. A walk leaves out the node that it starts from.")
class Lineage:
    member: strawberry.Private[Member]
    whole: strawberry.Private[Callable[[Graph, Collection[Uid]], walk.Parts]]

    @field
    def entities(self, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection[Entity]:
        return self.member.paged(walk.Part(self.whole, "entities"), first, after)

    @field
    def activities(self, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection[Activity]:
        """The activities of the steps on the way."""
        return self.member.paged(walk.Part(self.whole, "activities"), first, after)

    @field
    def agents(self, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection[Agent]:
        """The agents of the steps on the way, with those that they acted for."""
        return self.member.paged(walk.Part(self.whole, "agents"), first, after)


@strawberry.type(description="An exchange that messages were published to.")
class Scenario:
    member: strawberry.Private[Member]
    uid: str
    id: str

    @field
    def activities(self, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection[Activity]:
        return listing(self.member.cohort.reading, Span.of(Kind.ACTIVITY, "scenario", self.id), first, after)


def checked_walk(downstream: bool, depth: int | None) -> walk.Walk:
    if depth is not None and depth < 0:
        raise UsageError("`depth` cannot be negative. Leave it out to walk all the way.")
    return walk.Walk(downstream, depth)


_TYPES: dict[type, type] = {nodes.Entity: Entity, nodes.Activity: Activity, nodes.Agent: Agent}
_attribute = cache(to_snake_case)


@typed.register
def _described(node: nodes.Described, member: Member) -> object:
    fields = {_attribute(key): value for key, value in describe(node).items()}
    return _TYPES[type(node)](member=member, **fields)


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
    return Scenario(member=member, uid=node.uid, id=node.id)
