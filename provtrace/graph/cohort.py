"""Batching: the nodes at one place in a query are asked each question together.

The first of them to resolve a field answers it for all, so store calls follow the shape of the query
and not the size of its result. Resolvers stay plain synchronous functions.
"""

from collections.abc import Collection, Iterable

from propcache.api import cached_property

from provtrace.graph.calls import aliases_of
from provtrace.graph.paging import LongAnswers, Page, Window
from provtrace.graph.reading import Reading
from provtrace.graph.recalls import recalls_of
from provtrace.graph.view import Question
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Node, Recall


class Cohort:
    def __init__(self, reading: Reading, uids: Collection[Uid], long_answers: LongAnswers) -> None:
        self.reading, self._long_answers = reading, long_answers
        self._uids = uids
        self._asked: dict[tuple[Question, Window], tuple[dict[Uid, Page], Cohort]] = {}

    def ask(self, uid: Uid, question: Question, window: Window = Window()) -> tuple[Page, "Cohort"]:  # noqa: B008
        """One member's answer, and the cohort that all the members' answers make up."""
        if (question, window) not in self._asked:
            if len(self._uids) > 1:
                question(self.reading.graph, self._uids)  # fills the cache
            pages = {member: self._page(member, question, window) for member in self._uids}
            found = {each for page in pages.values() for each in page.uids}
            answers = Cohort(self.reading, found, self._long_answers)
            self._asked[question, window] = pages, answers
        pages, answers = self._asked[question, window]
        return pages[uid], answers

    def take(self, uids: Iterable[Uid]) -> list[Node]:
        """Load members for the response, and count them against its limit."""
        nodes = [self._nodes[uid] for uid in uids]
        self.reading.nodes.spend(len(nodes))
        return nodes

    @cached_property
    def recalls(self) -> dict[Uid, list[Recall]]:
        return recalls_of(self.reading.graph, self._uids)

    @cached_property
    def aliases(self) -> dict[tuple[Uid, Uid], str | None]:
        return aliases_of(self.reading.graph, Kind.ACTIVITY.among(self._uids))

    @cached_property
    def _nodes(self) -> dict[Uid, Node]:
        self.reading.nodes.check(len(self._uids))
        return self.reading.graph.load(self._uids, Node)

    def _page(self, member: Uid, question: Question, window: Window) -> Page:
        # A cursor carries its answer's size, so it never resumes in an answer from before the graph grew.
        answer = self._long_answers.get((question, member, window.resumed_total))
        if answer is None:
            answer = sorted(question(self.reading.graph, [member]))
        page = window.cut(answer)
        if page.has_next:
            self._long_answers.keep((question, member, len(answer)), answer)
        return page
