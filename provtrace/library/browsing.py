"""Moves through the graph a relation at a time, as GraphQL does, with batching, paging and limits.

The questions give finished answers. A browser gives nodes from which the caller decides where to go next.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from propcache.api import cached_property

from provtrace.errors import NotFound
from provtrace.graph import plans
from provtrace.graph.chronology import Order, rank
from provtrace.graph.cohort import Cohort
from provtrace.graph.lists import Doubts, Indexed, doubts_of
from provtrace.graph.neighbours import NEIGHBOURS
from provtrace.graph.paging import LongAnswers, Page, Window
from provtrace.graph.picture import Relation, picture
from provtrace.graph.reading import Reading
from provtrace.graph.recalls.consequences import Consequences
from provtrace.graph.recalls.marks import Mark, all_recalls
from provtrace.graph.recalls.targets import targets_of
from provtrace.graph.references import Reference, resolve_one
from provtrace.graph.selection import Criteria, Matching
from provtrace.graph.selection_checks import criteria_for
from provtrace.graph.unwatched import remarks_on_runs, remarks_on_walk
from provtrace.graph.versions.nodes import Version, as_it_stands
from provtrace.graph.view import Graph, Question
from provtrace.graph.walk import Part, PartName, Parts, Walk
from provtrace.library.options import Where, selection
from provtrace.library.sighting import reference
from provtrace.questions.search import suggesting
from provtrace.questions.templates.check import results_of
from provtrace.questions.walks import Changes, Journey, changes, walk_for
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Node, Plan, Recall
from provtrace.schema.terms import Span

__all__ = ["Browser", "Listing", "Mark", "Member", "Reach", "Window"]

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
        return [Member(node, found, page, lambda: self._doubts) for node in found.take(page.places)]

    @cached_property
    def _doubts(self) -> Doubts:
        uid, question, _ = self._asked
        return doubts_of(self._cohort.reading.graph, question, uid)


class Member:
    """A node among those that were reached together. What is asked of one is fetched for all of them."""

    def __init__(
        self,
        node: Node,
        cohort: Cohort,
        page: Page | None = None,
        doubts: Callable[[], Mapping[Uid, str | None]] = dict,
    ) -> None:
        self.node, self._cohort, self._page, self._doubts = node, cohort, page, doubts
        self._uid = node.uid

    @property
    def uncertain(self) -> str | None:
        """Why it may not belong in the list that it was reached by."""
        return self._doubts().get(self._uid)

    def doubted(self, doubt: str | None) -> "Member":
        return Member(self.node, self._cohort, self._page, lambda: {self._uid: doubt})

    @property
    def cursor(self) -> str | None:
        """Its place in the list that it was reached by, if there is one."""
        return self._page.cursor(self.node.uid) if self._page else None

    def neighbours(self, relation: str, window: Window) -> Listing:
        """`graph/neighbours.py` names the relations."""
        return self._listing(NEIGHBOURS[relation], window)

    def walk(self, downstream: bool, depth: int | None, all_versions: bool) -> "Reach":
        self._cohort.remark_on(walk := walk_for(downstream, depth, all_versions))
        return Reach(self, partial(Part, walk))

    def alias(self, caller: Uid, callee: Uid) -> str | None:
        """The caller's name for the call that this activity was reached along."""
        return self._cohort.aliases.get((caller, callee))

    def marks(self, order: Order, is_partial: bool) -> list[Mark]:
        """The standing recalls that affect it or, if `is_partial`, some of its results."""
        marks = [mark for mark in self._cohort.marks.get(self._uid, []) if mark.is_partial == is_partial]
        return marks if order == "newest" else marks[::-1]

    def _listing(self, question: Question, window: Window) -> Listing:
        return Listing(self._cohort, self._uid, question, window)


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

    def members(self, uids: Collection[Uid], doubts: Mapping[Uid, str | None] = {}) -> list[Member]:
        """Those that exist."""
        cohort = self._cohort(set(uids))
        return [Member(node, cohort, doubts=lambda: doubts) for node in cohort.take(uids)]

    def node(
        self,
        id: str,
        kinds: Collection[Kind],
        scenario: str | None = None,
        service: str | None = None,
        as_of: str | None = None,
    ) -> Member | None:
        """An entity shows its current version, and is still asked about as a whole."""
        try:
            node = resolve_one(self._reading, _named(id, scenario, service, as_of=as_of), kinds)
        except NotFound:
            return None
        member = self.members([node.uid])[0]
        member.node = as_it_stands(self._graph, node)
        return member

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
        as_of: str | None = None,
        all_versions: bool = False,
        column: str | None = None,
    ) -> Reach:
        """The library's `upstream` and `downstream`."""
        starts = [_named(id, where.get("scenario"), where.get("service"), kind, as_of) for id in ids]
        walk = walk_for(downstream, depth, all_versions, column)
        with suggesting(self._graph):
            return self._travel(Journey.of(self._reading, walk, starts, selection(where), shared))

    def impact(self, where: Where, depth: int | None) -> tuple[Reach, Callable[[], Changes]]:
        journey = Journey(Walk(True, depth), criteria=self._criteria(where))
        return self._travel(journey), lambda: changes(
            self._graph, journey.criteria, journey.from_any(self._graph)
        )

    def picture(
        self, start: Member, directions: Iterable[bool], depth: int | None, all_versions: bool, order: Order
    ) -> tuple[list[Member], list[Relation]]:
        walks = [walk_for(downstream, depth, all_versions) for downstream in directions]
        drawn = picture(self._graph, start._uid, walks, self._reading.nodes.limit)
        self.count(len(drawn.edges))
        self._reading.remarks += remarks_on_runs(self._graph, lambda: Kind.ACTIVITY.among(drawn.nodes))
        members = sorted(self.members(drawn.nodes, drawn.doubts), key=lambda each: rank(each.node, order))
        shown = {each.node.uid: each.node.shown_uid for each in members if isinstance(each.node, Version)}
        return members, sorted(
            (shown.get(near, near), label, shown.get(far, far)) for near, label, far in drawn.edges
        )

    def recalls(self, order: Order = "newest") -> list[Recall]:
        """Every recall, standing or withdrawn."""
        return all_recalls(self._graph, order)

    def targets(self, recall: Recall, window: Window) -> Listing:
        return self._nobody()._listing(_Given(tuple(sorted(targets_of(self._graph, recall)))), window)

    def affected(self, recall: Recall) -> Reach:
        return self._reach(self._affected_by(recall))

    def consequences(
        self, recall: Recall, part: Literal["rebuilt", "replacements"], window: Window
    ) -> Listing:
        return self._nobody()._listing(Part(self._affected_by(recall), part), window)

    def to_rerun(self, recall: Recall) -> list[Member]:
        found = self._affected_by(recall)(self._graph, ())
        return self.members([activity.uid for activity in found.to_rerun], found.doubts)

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
        return criteria_for(self._reading, selection(where))

    def _travel(self, journey: Journey) -> Reach:
        self._reading.remarks += journey.remarks(self._graph)
        return self._reach(journey)

    def _affected_by(self, recall: Recall) -> "_Affected":
        graph, affected = self._graph, _Affected(recall.uid)
        self._reading.remarks += remarks_on_walk(graph, lambda: affected(graph, ()).touched, recall.targets)
        return affected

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
class _Affected:
    recall: Uid

    def __call__(self, graph: Graph, _start: object) -> Consequences:
        return graph.derived(_consequences, [self.recall])[self.recall]


def _consequences(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Consequences]:
    return {uid: Consequences(graph, recall) for uid, recall in graph.load(uids, Recall).items()}


@dataclass(frozen=True)
class _Runs:
    plan: Uid
    step: str | None

    def __call__(self, graph: Graph, _start: object) -> set[Uid]:
        plan = graph.load([self.plan], Plan)[self.plan]
        return results_of(graph, plan) if self.step is None else plans.runs_of(graph, plan, self.step)


def _named(
    id: str, scenario: str | None, service: str | None, kind: str | None = None, as_of: str | None = None
) -> Reference:
    return Reference(id, reference(id, on_disk=False).sighting, kind, scenario, service, as_of)
