"""Moves through the graph a relation at a time, as GraphQL does, with batching, paging and limits.

The questions give finished answers. A browser gives nodes from which the caller decides where to go next.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from provtrace.errors import NotFound
from provtrace.graph import plans, recalls
from provtrace.graph.cohort import Cohort
from provtrace.graph.neighbours import NEIGHBOURS
from provtrace.graph.paging import LongAnswers, Page, Window
from provtrace.graph.picture import Relation, picture
from provtrace.graph.reading import Reading
from provtrace.graph.references import Reference, Start, resolve_one
from provtrace.graph.selection import Criteria
from provtrace.graph.view import Graph, Question
from provtrace.graph.walk import Part, Parts, Walk
from provtrace.library.options import Where, selection
from provtrace.library.sighting import reference
from provtrace.questions.templates.check import results_of
from provtrace.questions.walks import Changes, Journey, changes
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Described, Node, Plan, Recall, Step
from provtrace.schema.terms import Span


class Listing(NamedTuple):
    """One page of a list. Its nodes are loaded only if they are asked for."""

    page: Page
    members: Callable[[], list["Member"]]


class Member:
    """A node among those that were reached together. What is asked of one is fetched for all of them."""

    def __init__(self, node: Node, cohort: Cohort) -> None:
        self.node, self._cohort = node, cohort

    def neighbours(self, relation: str) -> list["Member"]:
        """By id or, for steps, by time. `graph/neighbours.py` names the relations."""
        page, found = self._cohort.ask(self.node.uid, NEIGHBOURS[relation])
        return sorted(_members(found, page.uids), key=lambda member: _order(member.node))

    def page_of(self, relation: str, first: int, after: str | None) -> Listing:
        return self._page(NEIGHBOURS[relation], first, after)

    def walk(self, downstream: bool, depth: int | None) -> "Reach":
        return Reach(self, Walk(downstream, depth))

    def alias_from(self, caller: Uid) -> str | None:
        """The name that a caller gave its call of this activity."""
        return self._cohort.aliases.get((caller, self.node.uid))

    def recalls(self) -> list[Recall]:
        """The standing recalls that affect it."""
        return self._cohort.recalls.get(self.node.uid, [])

    def _page(self, question: Question, first: int, after: str | None) -> Listing:
        page, found = self._cohort.ask(self.node.uid, question, Window(first, after))
        return Listing(page, lambda: _members(found, page.uids))


class Reach(NamedTuple):
    """What a walk or a search would find. Each part is worked out only when a page of it is asked for."""

    start: Member
    whole: Callable[[Graph, Collection[Uid]], Parts]

    def page_of(
        self, part: Literal["entities", "activities", "agents"], first: int, after: str | None
    ) -> Listing:
        return self.start._page(Part(self.whole, part), first, after)


class Browser:
    def __init__(self, reading: Reading, long_answers: LongAnswers) -> None:
        self._reading, self._graph, self._long_answers = reading, reading.graph, long_answers

    def count(self, nodes: int = 1) -> None:
        """Count things that are no members against the limit of nodes in a response."""
        self._reading.nodes.spend(nodes)

    def members(self, uids: Collection[Uid]) -> list[Member]:
        return _members(self._cohort(set(uids)), uids)

    def node(
        self, id: str, kinds: Collection[Kind], scenario: str | None = None, service: str | None = None
    ) -> Member | None:
        try:
            return self.members([resolve_one(self._reading, _named(id, scenario, service), kinds).uid])[0]
        except NotFound:
            return None

    def every(self, kind: Kind, first: int, after: str | None, scenario: str | None = None) -> Listing:
        self._reading.nodes.check(first)
        span = Span.of(kind) if scenario is None else Span.of(kind, "scenario", scenario)
        page = Window(first, after).find(self._graph.store, span)
        cohort = self._cohort(page.uids)
        return Listing(page, lambda: _members(cohort, page.uids))

    def find(self, where: Where) -> Reach:
        return self._reach(self._criteria(where))

    def walk(
        self,
        downstream: bool,
        depth: int | None,
        ids: list[str],
        where: Where,
        shared: bool,
        kind: str | None = None,
    ) -> Reach:
        """The library's `upstream` and `downstream`."""
        starts = [_named(id, where.get("scenario"), where.get("service"), kind) for id in ids]
        return self._reach(
            Journey.of(self._reading, Walk(downstream, depth), starts, selection(where), shared)
        )

    def impact(self, where: Where, depth: int | None) -> tuple[Reach, Callable[[], Changes]]:
        journey = Journey(Walk(True, depth), criteria=self._criteria(where))
        return self._reach(journey), lambda: changes(
            self._graph, journey.criteria, journey.from_any(self._graph)
        )

    def picture(
        self, start: Member, directions: Iterable[bool], depth: int | None
    ) -> tuple[list[Member], list[Relation]]:
        walks = [Walk(downstream, depth) for downstream in directions]
        drawn = picture(self._graph, [start.node.uid], walks, self._reading.nodes.limit)
        self.count(len(drawn.edges))
        return self.members(sorted(drawn.nodes)), sorted(drawn.edges)

    def recalls(self) -> list[Recall]:
        """Every recall, standing or withdrawn."""
        return recalls.all_recalls(self._graph)

    def affected(self, recall: Recall) -> Reach:
        return self._reach(Journey(Walk(downstream=True), (Start(tuple(recall.targets)),)))

    def to_rerun(self, recall: Recall) -> list[Member]:
        return self.members([activity.uid for activity in recalls.to_rerun(self._graph, recall)])

    def plans(self) -> list[Plan]:
        return self._reading.plans

    def steps_in_order(self, plan: Plan) -> list[str]:
        return plans.steps_in_order(plan)

    def refinements(self, workflow: Plan, step: str) -> list[tuple[Plan, str]]:
        return plans.refinements(self.plans(), workflow, step)

    def template_steps_of(self, activity: Activity) -> list[tuple[Plan, str]]:
        return plans.template_steps_of(activity, self.plans())

    def runs(self, plan: Plan, step: str | None, first: int, after: str | None) -> Listing:
        """The activities of a plan's step or, with no step, the plan's results."""
        return self._nobody()._page(_Runs(plan.uid, step), first, after)

    def _criteria(self, where: Where) -> Criteria:
        return Criteria.parse(self._reading.settings.zone, selection(where))

    def _reach(self, whole: Callable[[Graph, Collection[Uid]], Parts]) -> Reach:
        return Reach(self._nobody(), whole)

    def _nobody(self) -> Member:
        """The start of a question that starts from no node."""
        return Member(Node(""), self._cohort([""]))

    def _cohort(self, uids: Collection[Uid]) -> Cohort:
        return Cohort(self._reading, uids, self._long_answers)


@dataclass(frozen=True)
class _Runs:
    plan: Uid
    step: str | None

    def __call__(self, graph: Graph, _start: object) -> set[Uid]:
        plan = graph.load([self.plan], Plan)[self.plan]
        return results_of(graph, plan) if self.step is None else plans.runs_of(graph, plan, self.step)


def _named(id: str, scenario: str | None, service: str | None, kind: str | None = None) -> Reference:
    return Reference(id, reference(id, on_disk=False).sighting, kind, scenario, service)


def _members(cohort: Cohort, uids: Iterable[Uid]) -> list[Member]:
    return [Member(node, cohort) for node in cohort.take(uids)]


def _order(node: Node) -> tuple[object, ...]:
    if isinstance(node, Step):
        return node.time is not None, node.time
    return (node.id,) if isinstance(node, Described) else ()
