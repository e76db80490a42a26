"""A node in a response, and the ways on from it."""

from collections.abc import Iterable
from functools import partial, singledispatch
from typing import Any

from provtrace.api.cohort import Cohort
from provtrace.api.connection import Connection
from provtrace.api.reading import Reading
from provtrace.graph.paging import Window
from provtrace.graph.view import Question
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Described, Node, Step
from provtrace.schema.terms import Span


class Member:
    def __init__(self, node: Node, cohort: Cohort) -> None:
        self.node, self.cohort = node, cohort

    def many(self, question: Question) -> list[Any]:
        page, answers = self.cohort.ask(self.node.uid, question)
        return sorted(present(answers, page.uids), key=lambda found: found.member.order())

    def one(self, question: Question) -> Any | None:
        return next(iter(self.many(question)), None)

    def paged(self, question: Question, first: int, after: str | None) -> Connection[Any]:
        page, answers = self.cohort.ask(self.node.uid, question, Window(first, after))
        return Connection(page=page, present=partial(present, answers))

    def order(self) -> tuple[object, ...]:
        node = self.node
        if isinstance(node, Step):
            return node.time is not None, node.time
        return (node.id,) if isinstance(node, Described) else ()


@singledispatch
def typed(node: Node, member: Member) -> object:
    """The node as its GraphQL type. Each type registers here."""
    raise TypeError(f"{node.uid} has no GraphQL type")


def present(cohort: Cohort, uids: Iterable[Uid]) -> list[Any]:
    return [typed(node, Member(node, cohort)) for node in cohort.take(uids)]


def nobody(reading: Reading) -> Member:
    """Stands in for the start of a question that starts from no node."""
    return Member(Node(""), Cohort(reading, [""]))


def listing(reading: Reading, span: Span, first: int, after: str | None) -> Connection[Any]:
    reading.nodes.check(first)
    page = Window(first, after).find(reading.graph.store, span)
    return Connection(page=page, present=partial(present, Cohort(reading, page.uids)))
