"""Batching: the nodes at one place in a query are asked each question together.

The first of them to resolve a field answers it for all, so store calls follow the shape of the query
and not the size of its result. Resolvers stay plain synchronous functions.
"""

from collections.abc import Collection, Iterable, Mapping

from propcache.api import cached_property

from provtrace.graph.calls import aliases_of
from provtrace.graph.chronology import rank
from provtrace.graph.lists import NodeList, list_of
from provtrace.graph.paging import LONG, LongAnswers, Page, Window
from provtrace.graph.reading import Reading
from provtrace.graph.recalls.marks import Mark, marks_of
from provtrace.graph.unwatched import remarks_on_walk
from provtrace.graph.view import Question
from provtrace.graph.walk import Walk
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Node

_FEW_MEMBERS = 16
_MANY_NEIGHBOURS = 100


class Cohort:
    def __init__(
        self,
        reading: Reading,
        uids: Collection[Uid],
        long_answers: LongAnswers,
        pages: Mapping[Uid, Page] | None = None,
    ) -> None:
        """`pages` are those that its members were reached by, under the node that each leads from."""
        self.reading, self._long_answers = reading, long_answers
        self._uids, self._pages = uids, pages or {}
        self._remarked: set[Walk] = set()
        self._lists: dict[Question, dict[Uid, NodeList]] = {}
        self._asked: dict[tuple[Question, Window], tuple[dict[Uid, Page], Cohort]] = {}

    def ask(self, uid: Uid, question: Question, window: Window) -> tuple[Page, "Cohort"]:
        """One member's answer, and the cohort that all the members' answers make up."""
        if (question, window) not in self._asked:
            pages = (self._whole_lists if window.is_whole else self._pages_of)(question, window)
            found = {each for page in pages.values() for each in page.places}
            self._asked[question, window] = pages, Cohort(self.reading, found, self._long_answers, pages)
        pages, answers = self._asked[question, window]
        return pages[uid], answers

    def total(self, uid: Uid, question: Question, window: Window) -> int:
        """The length of one member's whole answer."""
        kept = self._long_answers.resumed((question, uid), window)
        return len(kept) if kept else self._lists_for(question)[uid].length()

    def remark_on(self, walk: Walk) -> None:
        """Say what the members' walks may lack, once for them all."""
        if walk not in self._remarked:
            self._remarked.add(walk)
            graph = self.reading.graph
            self.reading.remarks += remarks_on_walk(graph, lambda: walk(graph, self._uids))

    def take(self, uids: Iterable[Uid]) -> list[Node]:
        """Load those of the members that exist for the response, and count them against its limit."""
        nodes = [self._nodes[uid] for uid in uids if uid in self._nodes]
        self.reading.nodes.spend(len(nodes))
        return nodes

    @cached_property
    def marks(self) -> dict[Uid, list[Mark]]:
        return marks_of(self.reading.graph, self._uids)

    @cached_property
    def aliases(self) -> dict[tuple[Uid, Uid], str | None]:
        """Of the calls that its members were reached along, in either direction."""
        pairs = [(near, far) for near, page in self._pages.items() for far in page.places]
        return aliases_of(self.reading.graph, [*pairs, *((far, near) for near, far in pairs)])

    @cached_property
    def _nodes(self) -> dict[Uid, Node]:
        self.reading.nodes.check(len(self._uids))
        return self.reading.graph.load(self._uids, Node)

    def _whole_lists(self, question: Question, window: Window) -> dict[Uid, Page]:
        graph = self.reading.graph
        if len(self._uids) > 1:
            question(graph, self._uids)  # fills the cache
        answers = {member: question(graph, [member]) for member in self._uids}
        self.reading.nodes.check(len(found := set[Uid]().union(*answers.values())))
        ranks = {uid: rank(node, window.order) for uid, node in graph.load(found, Node).items()}

        def page(uids: set[Uid]) -> Page:
            ordered = sorted((uid for uid in uids if uid in ranks), key=ranks.__getitem__)
            return Page({uid: ranks[uid] for uid in ordered}, window, has_next=False)

        return {member: page(uids) for member, uids in answers.items()}

    def _pages_of(self, question: Question, window: Window) -> dict[Uid, Page]:
        lists = self._lists_for(question)
        if len(lists) > 1:  # those that are to be sorted are loaded together
            gathered = (each.uids() for each in lists.values() if not each.indexes)
            self.reading.graph.load(set().union(*(uids for uids in gathered if len(uids) <= LONG)), Node)
        return {uid: self._long_answers.page((question, uid), each, window) for uid, each in lists.items()}

    def _lists_for(self, question: Question) -> dict[Uid, NodeList]:
        """An index takes a store call for each member, so it is used only by a few, or for a long list."""
        if question not in self._lists:
            graph = self.reading.graph
            if len(self._uids) > _FEW_MEMBERS:
                question(graph, self._uids)  # fills the cache
            lists = {member: list_of(graph, question, member) for member in self._uids}
            if len(lists) > (_FEW_MEMBERS if all(each.indexes for each in lists.values()) else 1):
                question(graph, self._uids)  # fills the cache
                short = (m for m, each in lists.items() if len(each.uids()) <= _MANY_NEIGHBOURS)
                lists |= {member: NodeList(graph, lists[member].uids) for member in short}
            self._lists[question] = lists
        return self._lists[question]
