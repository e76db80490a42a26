"""Workflows and templates as GraphQL types. Each layer leads to the others."""

from dataclasses import dataclass
from typing import Self

import strawberry

from provtrace.api.answers import answer
from provtrace.api.connection import Connection
from provtrace.api.fields import field
from provtrace.api.member import nobody
from provtrace.api.reading import Info, Reading
from provtrace.api.types import Activity, Entity
from provtrace.graph import plans as layers
from provtrace.graph.paging import DEFAULT_PAGE
from provtrace.graph.view import Graph
from provtrace.questions.templates.check import Conformance, conformance, results_of
from provtrace.schema import nodes
from provtrace.schema.identity import Uid


@dataclass(frozen=True)
class _Runs:
    """The activities of a step or, with no step, the plan's results."""

    plan: Uid
    step: str | None = None

    def __call__(self, graph: Graph, _start: object) -> set[Uid]:
        plan = graph.load([self.plan], nodes.Plan)[self.plan]
        return results_of(graph, plan) if self.step is None else layers.runs_of(graph, plan, self.step)


@strawberry.type(description="A community's workflow, or a group's template that refines one.")
class Plan:
    reading: strawberry.Private[Reading]
    node: strawberry.Private[nodes.Plan]
    name: str
    layer: str
    description: str | None

    @classmethod
    def of(cls, reading: Reading, node: nodes.Plan) -> Self:
        reading.nodes.spend(1)
        outline = node.outline
        return cls(
            reading=reading, node=node, name=node.id, layer=outline.layer, description=outline.description
        )

    @field
    def steps(self) -> list["PlanStep"]:
        return [PlanStep.of(self.reading, self.node, name) for name in layers.steps_in_order(self.node)]

    @field
    def refines(self) -> "Plan | None":
        found = (plan for plan in self.reading.plans if plan.id == self.node.outline.refines)
        return next((Plan.of(self.reading, plan) for plan in found), None)

    @field
    def refined_by(self) -> list["Plan"]:
        return [
            Plan.of(self.reading, plan) for plan in self.reading.plans if plan.outline.refines == self.name
        ]

    @field
    def results(self, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection[Entity]:
        """What its last steps have made. The lineage of each is a run."""
        return nobody(self.reading).paged(_Runs(self.node.uid), first, after)

    @answer
    def conformance(self, info: Info) -> Conformance:
        return conformance(info.context.graph, self.node)


@strawberry.type
class PlanStep:
    plan: Plan
    name: str
    description: str | None
    role: str | None
    code: str | None
    inputs: list[str]
    outputs: list[str]
    parameters: list[str]

    @classmethod
    def of(cls, reading: Reading, plan: nodes.Plan, name: str) -> Self:
        step = plan.outline.step(name)
        shown = ("description", "role", "code", "inputs", "outputs", "parameters")
        return cls(plan=Plan.of(reading, plan), name=name, **{key: getattr(step, key) for key in shown})

    @field
    def after(self) -> list["PlanStep"]:
        before = self.plan.node.outline.before(self.name)
        return [step for step in self.plan.steps() if step.name in before]

    @field
    def refines(self) -> "PlanStep | None":
        workflow, name = self.plan.refines(), self.plan.node.outline.step(self.name).refines or self.name
        return next((step for step in workflow.steps() if step.name == name), None) if workflow else None

    @field
    def refined_by(self) -> list["PlanStep"]:
        refined = layers.refinements(self.plan.reading.plans, self.plan.node, self.name)
        return [PlanStep.of(self.plan.reading, *step) for step in refined]

    @field
    def activities(self, first: int = DEFAULT_PAGE, after: str | None = None) -> Connection[Activity]:
        return nobody(self.plan.reading).paged(_Runs(self.plan.node.uid, self.name), first, after)
