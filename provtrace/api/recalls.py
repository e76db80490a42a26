"""Recalls as a GraphQL type."""

from dataclasses import dataclass
from typing import Self

import strawberry

from provtrace.api.answers import answer
from provtrace.api.fields import field
from provtrace.api.member import nobody
from provtrace.api.reading import Info, Reading
from provtrace.api.types import Lineage
from provtrace.graph import recalls
from provtrace.graph.view import Graph
from provtrace.graph.walk import Parts, Walk
from provtrace.schema import nodes
from provtrace.schema.identity import Uid


@dataclass(frozen=True)
class _Downstream:
    targets: tuple[Uid, ...]

    def __call__(self, graph: Graph, _start: object) -> Parts:
        return Walk(downstream=True)(graph, self.targets)


@strawberry.type(
    description="Says that some data or activities are bad, and with them everything downstream."
)
class Recall:
    reading: strawberry.Private[Reading]
    recall: strawberry.Private[nodes.Recall]
    uid: str
    reason: str
    by: str
    time: str | None
    withdrawn: str | None

    @classmethod
    def of(cls, reading: Reading, recall: nodes.Recall) -> Self:
        reading.nodes.spend(1)
        return cls(reading=reading, recall=recall, **recalls.describe_recall(recall))

    @answer
    def targets(self, info: Info) -> list[nodes.Described]:
        return list(info.context.graph.load(self.recall.targets, nodes.Described).values())

    @field
    def affected(self) -> Lineage:
        return Lineage(member=nobody(self.reading), whole=_Downstream(tuple(self.recall.targets)))

    @answer
    def rerun(self, info: Info) -> list[nodes.Activity]:
        """In order, from the steps that made the bad data."""
        return recalls.to_rerun(info.context.graph, self.recall)
