"""Recalls in GraphQL: their type, the fields that lead to them, and the mutations."""

from typing import Any, Self

import strawberry
from strawberry.scalars import JSON

from provtrace.api.connection import Connection
from provtrace.api.fields import DEFAULT_PAGE, Info, extending, field
from provtrace.api.member import connection, present, window
from provtrace.api.order import Order
from provtrace.api.types import Activity, Agent, Entity, Lineage, Node
from provtrace.api.where import Where
from provtrace.errors import UsageError
from provtrace.library.browsing import Mark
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
    selection: JSON = strawberry.field(description="The criteria of the steps that are recalled, if any.")
    column: str | None
    is_lasting: bool
    uncertain: str | None = strawberry.field(description="Why the node that lists it may not be affected.")

    @classmethod
    def of(cls, info: Info, marks: list[Mark]) -> list[Self]:
        info.context.browser.count(len(marks))
        return [
            cls(
                recall=r,
                uid=r.uid,
                reason=r.reason,
                by=r.by,
                time=iso(r.time),
                withdrawn=iso(r.withdrawn),
                withdrawn_by=r.withdrawn_by,
                selection=JSON(r.selection),
                column=r.column,
                is_lasting=r.is_lasting,
                uncertain=doubt,
            )
            for r, doubt, _ in marks
        ]

    @field
    def targets(
        self, info: Info, first: int | None = None, after: str | None = None, order: Order = Order.NEWEST
    ) -> list[Node]:
        """Without any that have since been removed."""
        return present(info.context.browser.targets(self.recall, window(first, after, order)).members())

    @field
    def affected(self, info: Info) -> Lineage:
        """The data that is affected as it stands now, and every run that the recall has touched."""
        return Lineage(reach=info.context.browser.affected(self.recall))

    @field
    def rebuilt(
        self, info: Info, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Entity]:
        """The versions that were affected, and in whose place there is now clean data."""
        return connection(
            info.context.browser.consequences(self.recall, "rebuilt", window(first, after, order))
        )

    @field
    def replacements(
        self, info: Info, first: int = DEFAULT_PAGE, after: str | None = None, order: Order = Order.NEWEST
    ) -> Connection[Entity]:
        """The rewrites that were taken to replace affected data, although their writers did not say so."""
        return connection(
            info.context.browser.consequences(self.recall, "replacements", window(first, after, order))
        )

    @field
    def rerun(self, info: Info) -> list[Activity]:
        """What is still to be run again, in order, from the steps that made the bad data."""
        return present(info.context.browser.to_rerun(self.recall))


@extending(Node, Entity, Activity, Agent)
def recalls(root: Node, info: Info, order: Order = Order.NEWEST) -> list[Recall]:
    """The standing recalls that affect it."""
    return Recall.of(info, root.member.marks(order.value, is_partial=False))


@extending(Activity)
def partial_recalls(root: Activity, info: Info, order: Order = Order.NEWEST) -> list[Recall]:
    """The standing recalls that affect some of its results, and leave others clean."""
    return Recall.of(info, root.member.marks(order.value, is_partial=True))


@strawberry.type
class Recalls:
    @field
    def recalls(self, info: Info, order: Order = Order.NEWEST) -> list[Recall]:
        """Every recall, standing or withdrawn."""
        return Recall.of(info, [*map(Mark, info.context.browser.recalls(order.value))])


@strawberry.type(description="Each needs a token with the role `curate`, and records that token's name.")
class Mutation:
    @field
    def invalidate(
        self,
        info: Info,
        reason: str,
        id: str | None = None,
        scenario: str | None = None,
        service: str | None = None,
        where: Where | None = None,
        as_of: str | None = None,
        lasting: bool = False,
        column: str | None = None,
    ) -> Recall:
        """Recall data, an activity or the selected steps, and with them everything downstream."""
        stated: Any = {"scenario": scenario, "service": service} | {
            key: value for key, value in (where.stated() if where else {}).items() if value
        }
        if "id" in stated:
            raise UsageError("Give the id as `id`, and not in `where`.")
        made = info.context.library.invalidate(
            id, reason, lasting=lasting, column=column, as_of=as_of, **stated
        )
        return _stored(info, {made.uid})[0]

    @field
    def withdraw(
        self, info: Info, id: str, scenario: str | None = None, service: str | None = None
    ) -> list[Recall]:
        """Withdraw the recall with this uid, or the recalls of some data or an activity."""
        withdrawn = info.context.library.withdraw(id, scenario=scenario, service=service)
        return _stored(info, {recall.uid for recall in withdrawn})


def _stored(info: Info, uids: set[str]) -> list[Recall]:
    return Recall.of(info, [Mark(recall) for recall in info.context.browser.recalls() if recall.uid in uids])
