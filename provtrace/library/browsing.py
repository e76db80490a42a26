"""Moves through the graph a relation at a time, as GraphQL does, with batching, paging and limits.

The questions give finished answers. A browser gives nodes from which the caller decides where to go next.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from provtrace.errors import NotFound
from provtrace.graph import plans, recalls
from provtrace.graph.chronology import Order, by_time, rank
from provtrace.graph.cohort import Cohort
from provtrace.graph.lists import Indexed
from provtrace.graph.neighbours import NEIGHBOURS
from provtrace.graph.paging import LongAnswers, Page, Window
from provtrace.graph.picture import Relation, picture
from provtrace.graph.reading import Reading
from provtrace.graph.references import Reference, Start, resolve_one
from provtrace.graph.selection import Criteria, Matching
from provtrace.graph.view import Graph, Question
from provtrace.graph.walk import Part, PartName, Parts, Walk
from provtrace.library.options import Where, selection
from provtrace.library.sighting import reference
from provtrace.questions.templates.check import results_of
from provtrace.questions.walks import Changes, Journey, changes
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Node, Plan, Recall
from provtrace.schema.terms import Span

__all__ = ["Browser", "Listing", "Member", "Reach", "Window"]

_KINDS = {"entities": Kind.ENTITY, "activities": Kind.ACTIVITY, "agents": Kind.AGENT}


class Listing:
    """One page of one node's list. Nothing is read until it is asked for."""

    def __init__(self, cohort: Cohort, uid: Uid, question: Question, window: Window) -> None:
        self._cohort, self._asked, self.window = cohort, (uid, question, window), window

    def total(self) -> int:
        return self._cohort.total(*self._asked)

    def page(self) -> Page:
        return self._cohort.ask(*self._asked)[0]

    def members(self) -> list["Member"]:
        page, found = self._cohort.ask(*self._asked)
        return [Member(node, found, page) for node in found.take(page.places)]


class Member:
    """A node among those that were reached together. What is asked of one is fetched for all of them."""

    def __init__(self, node: Node, cohort: Cohort, page: Page | None = None) -> None:
        self.node, self._cohort, self._page = node, cohort, page

    @property
    def cursor(self) -> str | None:
        """Its place in the list that it was reached by, if there is one."""
        return self._page.cursor(self.node.uid) if self._page else None

    def neighbours(self, relation: str, window: Window) -> Listing:
        """`graph/neighbours.py` names the relations."""
        return self._listing(NEIGHBOURS[relation], window)

    def walk(self, downstream: bool, depth: int | None) -> "Reach":
        return Reach(self, partial(Part, Walk(downstream, depth)))

    def alias(self, caller: Uid, callee: Uid) -> str | None:
        """The caller's name for the call that this activity was reached along."""
        return self._cohort.aliases.get((caller, callee))

    def recalls(self, order: Order) -> list[Recall]:
        """The standing recalls that affect it."""
        return by_time(self._cohort.recalls.get(self.node.uid, []), order)

    def _listing(self, question: Question, window: Window) -> Listing:
        return Listing(self._cohort, self.node.uid, question, window)


class Reach(NamedTuple):
    """What a walk or a search would find. Each part is worked out only when a page of it is asked for."""

    start: Member
    question_for: Callable[[PartName], Question]

    def listing(self, part: PartName, window: Window) -> Listing:
        return self.start._listing(self.question_for(part), window)


class Browser:
    def __init__(self, reading: Reading, long_answers: LongAnswers) -> None:
        self._reading, self._graph, self._long_answers = reading, reading.graph, long_answers

    def count(self, nodes: int = 1) -> None:
        """Count things that are no members against the limit of nodes in a response."""
        self._reading.nodes.spend(nodes)

    def members(self, uids: Collection[Uid]) -> list[Member]:
        """Those that exist."""
        cohort = self._cohort(set(uids))
        return [Member(node, cohort) for node in cohort.take(uids)]

    def node(
        self, id: str, kinds: Collection[Kind], scenario: str | None = None, service: str | None = None
    ) -> Member | None:
        try:
            return self.members([resolve_one(self._reading, _named(id, scenario, service), kinds).uid])[0]
        except NotFound:
            return None

    def every(self, kind: Kind, window: Window, scenario: str | None = None) -> Listing:
        self._reading.nodes.check(window.first)
        span = Span.of(kind) if scenario is None else Span.of(kind, "scenario", scenario)
        return self._nobody()._listing(Indexed(span, has_times=kind in (Kind.ENTITY, Kind.ACTIVITY)), window)

    def find(self, where: Where) -> Reach:
        criteria = self._criteria(where)
        return Reach(self._nobody(), lambda part: Matching(criteria, _KINDS[part]))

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
        self, start: Member, directions: Iterable[bool], depth: int | None, order: Order
    ) -> tuple[list[Member], list[Relation]]:
        walks = [Walk(downstream, depth) for downstream in directions]
        drawn = picture(self._graph, [start.node.uid], walks, self._reading.nodes.limit)
        self.count(len(drawn.edges))
        return sorted(self.members(drawn.nodes), key=lambda each: rank(each.node, order)), sorted(drawn.edges)

    def recalls(self, order: Order = "newest") -> list[Recall]:
        """Every recall, standing or withdrawn."""
        return recalls.all_recalls(self._graph, order)

    def targets(self, recall: Recall, window: Window) -> Listing:
        return self._nobody()._listing(_Given(tuple(recall.targets)), window)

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

    def runs(self, plan: Plan, step: str | None, window: Window) -> Listing:
        """The activities of a plan's step or, with no step, the plan's results."""
        return self._nobody()._listing(_Runs(plan.uid, step), window)

    def _criteria(self, where: Where) -> Criteria:
        return Criteria.parse(self._reading.settings.zone, selection(where))

    def _reach(self, whole: Callable[[Graph, Collection[Uid]], Parts]) -> Reach:
        return Reach(self._nobody(), partial(Part, whole))

    def _nobody(self) -> Member:
        """The start of a question that starts from no node."""
        return Member(Node(""), self._cohort([""]))

    def _cohort(self, uids: Collection[Uid]) -> Cohort:
        return Cohort(self._reading, uids, self._long_answers)


@dataclass(frozen=True)
class _Given:
    uids: tuple[Uid, ...]

    def __call__(self, graph: Graph, _start: object) -> set[Uid]:
        return set(self.uids)


@dataclass(frozen=True)
class _Runs:
    plan: Uid
    step: str | None

    def __call__(self, graph: Graph, _start: object) -> set[Uid]:
        plan = graph.load([self.plan], Plan)[self.plan]
        return results_of(graph, plan) if self.step is None else plans.runs_of(graph, plan, self.step)


def _named(id: str, scenario: str | None, service: str | None, kind: str | None = None) -> Reference:
    return Reference(id, reference(id, on_disk=False).sighting, kind, scenario, service)
