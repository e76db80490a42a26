"""The questions that scientists ask, a field each."""

from dataclasses import dataclass
from typing import cast

import strawberry
from strawberry.scalars import JSON

from provtrace.api.answers import answer
from provtrace.api.fields import field
from provtrace.api.member import nobody
from provtrace.api.plans import Plan
from provtrace.api.reading import Info, Reading
from provtrace.api.recalls import Recall
from provtrace.api.types import Lineage, checked_walk
from provtrace.errors import ProvtraceError, UsageError
from provtrace.graph import plans as layers
from provtrace.graph import recalls
from provtrace.graph.lookup import lookup
from provtrace.graph.selection import Criteria
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.questions.diff import Diff, diff
from provtrace.questions.recipe import Recipe, recipe
from provtrace.questions.templates import infer
from provtrace.questions.templates.needs import Needs, needs
from provtrace.questions.walks import Changes, Common, Selected, changes, in_common, why
from provtrace.questions.who import Contributor, who
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Described
from provtrace.writers import script


@strawberry.input(description="All that are given must hold. Text that ends in `*` is a prefix.")
class Where:
    id: str | None = None
    name: str | None = None
    type: str | None = None
    scenario: str | None = None
    service: str | None = None
    status: str | None = None
    agent: str | None = None
    since: str | None = None
    until: str | None = None
    parameter: list[str] | None = strawberry.field(
        default=None,
        description="`beta`, `beta=3.4`, `beta=3..4` or `beta<4`. Likewise `attribute` and `result`.",
    )
    attribute: list[str] | None = None
    result: list[str] | None = None
    code: list[str] | None = strawberry.field(
        default=None, description="A name, version, path, checksum or commit."
    )

    def criteria(self, reading: Reading) -> Criteria:
        return Criteria.parse(reading.zone, **vars(self))


@strawberry.type(description="What depends on a selection of steps.")
class Impact(Lineage):
    @answer
    def changes(self, info: Info) -> Changes:
        """The kinds of step and of data that would change."""
        selected, graph = cast(Selected, self.whole), info.context.graph
        return changes(graph, selected.criteria, selected(graph))


@dataclass(frozen=True)
class _Shared:
    results: tuple[Uid, ...]

    def __call__(self, graph: Graph, _start: object) -> Common:
        return in_common(Walk(downstream=False)(graph, [uid]) for uid in self.results)


@strawberry.type
class Questions:
    @field
    def find(self, info: Info, where: Where) -> Lineage:
        """Entities, activities and agents, from the indexes."""
        return Lineage(member=nobody(info.context), whole=where.criteria(info.context))

    @field
    def impact(self, info: Info, where: Where, depth: int | None = None) -> Impact:
        """The steps with some code, host, time or parameter, and all that is downstream of them."""
        selected = Selected(where.criteria(info.context), checked_walk(True, depth))
        return Impact(member=nobody(info.context), whole=selected)

    @field
    def shared_ancestors(self, info: Info, ids: list[str]) -> Lineage:
        """What is upstream of every one of these entities."""
        if not ids:
            raise UsageError("Give at least one id.")
        return Lineage(member=nobody(info.context), whole=_Shared(tuple(_entity(info, id) for id in ids)))

    @answer
    def why(self, info: Info, cause: str, effect: str) -> list[Described]:
        """A shortest way from one entity to another that depends on it. Empty if there is none."""
        graph = info.context.graph
        path = why(graph, Walk(downstream=False)(graph, [_entity(info, effect)]), False, _entity(info, cause))
        return path[::-1]

    @answer
    def diff(self, info: Info, a: str, b: str) -> Diff:
        """Where two results' histories differ."""
        return diff(info.context.graph, _entity(info, a), _entity(info, b))

    @answer
    def who(self, info: Info, id: str) -> list[Contributor]:
        """Who was involved in an entity."""
        return who(info.context.graph, [_entity(info, id)])

    @answer
    def recipe(self, info: Info, id: str) -> Recipe:
        """What it takes to make an entity again."""
        return recipe(info.context.graph, _entity(info, id))

    @field
    def recipe_script(self, info: Info, id: str) -> str:
        """The same, as a shell script."""
        return script.script(recipe(info.context.graph, _entity(info, id), whole_steps=True))

    @answer
    def template_recipe(self, info: Info, name: str) -> Needs:
        """The codes, experts, data and parameters that it takes to repeat a template or a workflow."""
        if (plan := layers.plan_named(info.context.graph, name)) is None:
            raise ProvtraceError(f"There is no template or workflow named {name!r}.")
        return needs(info.context.graph, plan)

    @field
    def plans(self, info: Info) -> list[Plan]:
        """Every workflow and template."""
        return [Plan.of(info.context, plan) for plan in info.context.plans]

    @field
    def plan(self, info: Info, name: str) -> Plan | None:
        return next((Plan.of(info.context, plan) for plan in info.context.plans if plan.id == name), None)

    @field
    def inferred_template(self, info: Info, where: Where | None = None) -> JSON:
        """A template that sums up these activities, in the form of its file."""
        criteria = where.criteria(info.context) if where else Criteria()
        graph = info.context.graph
        return JSON(infer.infer(graph, criteria(graph).activities, criteria.scenario).as_document("inferred"))

    @field
    def recalls(self, info: Info) -> list[Recall]:
        """Every recall, standing or withdrawn."""
        return [Recall.of(info.context, recall) for recall in recalls.all_recalls(info.context.graph)]


def _entity(info: Info, id: str) -> Uid:
    if (entity := lookup(info.context.graph, id, [Kind.ENTITY])) is None:
        raise ProvtraceError(f"No entity has the id {id!r:.200}.")
    return entity.uid
