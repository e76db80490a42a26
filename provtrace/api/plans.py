"""Workflows and templates as GraphQL types. Each layer leads to the others."""

from typing import Any, Self, cast

import strawberry

from provtrace.api.answers import answering, presented
from provtrace.api.connection import Connection
from provtrace.api.fields import DEFAULT_PAGE, Info, extending, field
from provtrace.api.member import connection, window
from provtrace.api.order import Order
from provtrace.api.types import Activity, Entity
from provtrace.library.browsing import Browser
from provtrace.questions.templates.check import Conformance
from provtrace.schema import nodes


@strawberry.type(description="A community's workflow, or a group's template that refines one.")
class Plan:
    browser: strawberry.Private[Browser]
    node: strawberry.Private[nodes.Plan]
    name: str
    layer: str
    description: str | None

    @classmethod
    def of(cls, browser: Browser, node: nodes.Plan) -> Self:
        browser.count()
        outline = node.outline
        return cls(
            browser=browser, node=node, name=node.id, layer=outline.layer, description=outline.description
        )

    @field
    def steps(self) -> list["PlanStep"]:
        return [PlanStep.of(self.browser, self.node, name) for name in self.browser.steps_in_order(self.node)]

    @field
    def refines(self) -> "Plan | None":
        found = (plan for plan in self.browser.plans() if plan.id == self.node.outline.refines)
        return next((Plan.of(self.browser, plan) for plan in found), None)

    @field
    def refined_by(self) -> list["Plan"]:
        return [
            Plan.of(self.browser, plan) for plan in self.browser.plans() if plan.outline.refines == self.name
        ]

    @field
    def results(
        self, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Entity]:
        """What its last steps have made. The lineage of each is a run."""
        return connection(self.browser.runs(self.node, None, window(first, after, order)))

    @answering(Conformance)
    def conformance(self, info: Info, order: Order = Order.NEWEST) -> Any:
        return presented(info, info.context.library.check_template(self.name, order=order.value))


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
    def of(cls, browser: Browser, plan: nodes.Plan, name: str) -> Self:
        step = plan.outline.step(name)
        shown = ("description", "role", "code", "inputs", "outputs", "parameters")
        return cls(plan=Plan.of(browser, plan), name=name, **{key: getattr(step, key) for key in shown})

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
        refined = self.plan.browser.refinements(self.plan.node, self.name)
        return [PlanStep.of(self.plan.browser, *step) for step in refined]

    @field
    def activities(
        self, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Activity]:
        return connection(self.plan.browser.runs(self.plan.node, self.name, window(first, after, order)))


@extending(Activity)
def template_steps(root: Activity, info: Info) -> list[PlanStep]:
    """The template steps that it is a run of."""
    browser = info.context.browser
    return [
        PlanStep.of(browser, *step)
        for step in browser.template_steps_of(cast(nodes.Activity, root.member.node))
    ]


@strawberry.type
class Plans:
    @field
    def plans(self, info: Info) -> list[Plan]:
        """Every workflow and template."""
        return [Plan.of(info.context.browser, plan) for plan in info.context.browser.plans()]

    @field
    def plan(self, info: Info, name: str) -> Plan | None:
        browser = info.context.browser
        return next((Plan.of(browser, plan) for plan in browser.plans() if plan.id == name), None)
