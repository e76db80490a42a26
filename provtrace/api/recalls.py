"""Recalls in GraphQL: their type, the fields that lead to them, and the mutations."""

from typing import Self

import strawberry

from provtrace.api.fields import Info, extending, field
from provtrace.api.member import present, window
from provtrace.api.order import Order
from provtrace.api.types import Activity, Agent, Entity, Lineage, Node
from provtrace.schema import nodes
from provtrace.schema.times import iso


@strawberry.type(
    description="Says that some data or activities are bad, and with them everything downstream."
)
class Recall:
    recall: strawberry.Private[nodes.Recall]
    uid: str
    reason: str
    by: str
    time: str | None
    withdrawn: str | None
    withdrawn_by: str | None

    @classmethod
    def of(cls, info: Info, recalls: list[nodes.Recall]) -> list[Self]:
        info.context.browser.count(len(recalls))
        return [
            cls(
                recall=r,
                uid=r.uid,
                reason=r.reason,
                by=r.by,
                time=iso(r.time),
                withdrawn=iso(r.withdrawn),
                withdrawn_by=r.withdrawn_by,
            )
            for r in recalls
        ]

    @field
    def targets(
        self, info: Info, first: int | None = None, after: str | None = None, order: Order = Order.NEWEST
    ) -> list[Node]:
        """Without any that have since been removed."""
        return present(info.context.browser.targets(self.recall, window(first, after, order)).members())

    @field
    def affected(self, info: Info) -> Lineage:
        return Lineage(reach=info.context.browser.affected(self.recall))

    @field
    def rerun(self, info: Info) -> list[Activity]:
        """In order, from the steps that made the bad data."""
        return present(info.context.browser.to_rerun(self.recall))


@extending(Node, Entity, Activity, Agent)
def recalls(root: Node, info: Info, order: Order = Order.NEWEST) -> list[Recall]:
    """The standing recalls that affect it."""
    return Recall.of(info, root.member.recalls(order.value))


@strawberry.type
class Recalls:
    @field
    def recalls(self, info: Info, order: Order = Order.NEWEST) -> list[Recall]:
        """Every recall, standing or withdrawn."""
        return Recall.of(info, info.context.browser.recalls(order.value))


@strawberry.type(description="Each needs a token with the role `curate`, and records that token's name.")
class Mutation:
    @field
    def invalidate(
        self, info: Info, id: str, reason: str, scenario: str | None = None, service: str | None = None
    ) -> Recall:
        """Recall data or an activity, and with it everything downstream, also what is recorded later."""
        made = info.context.library.invalidate(id, reason, scenario=scenario, service=service)
        return _stored(info, {made.uid})[0]

    @field
    def withdraw(
        self, info: Info, id: str, scenario: str | None = None, service: str | None = None
    ) -> list[Recall]:
        """Withdraw the recall with this uid, or the recalls of some data or an activity."""
        withdrawn = info.context.library.withdraw(id, scenario=scenario, service=service)
        return _stored(info, {recall.uid for recall in withdrawn})


def _stored(info: Info, uids: set[str]) -> list[Recall]:
    return Recall.of(info, [recall for recall in info.context.browser.recalls() if recall.uid in uids])
