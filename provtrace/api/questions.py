"""The fields for questions. Most are derived from the library's methods, and these are the rest."""

from collections.abc import Callable
from typing import Any

import strawberry
from strawberry.scalars import JSON
from strawberry.tools import create_type

from provtrace.api.answers import answering, field_for, presented
from provtrace.api.fields import Info, field
from provtrace.api.order import Order
from provtrace.api.types import Lineage
from provtrace.api.where import Where
from provtrace.errors import UsageError
from provtrace.library.asking import GRAPHQL_FIELDS
from provtrace.questions.walks import Changes
from provtrace.questions.who import Contributor
from provtrace.schema.identity import Kind

Derived: Any = create_type("Derived", [field_for(method) for method in GRAPHQL_FIELDS])


@strawberry.type(description="What depends on a selection of steps.")
class Impact(Lineage):
    work_out_changes: strawberry.Private[Callable[[], Changes]]

    @answering(Changes)
    def changes(self, info: Info) -> Any:
        """The kinds of step and of data that would change."""
        return presented(info, self.work_out_changes())


@strawberry.type
class Questions(Derived):  # type: ignore[misc]
    @field
    def find(self, info: Info, where: Where) -> Lineage:
        """Entities, activities and agents, from the indexes."""
        return Lineage(reach=info.context.browser.find(where.stated()))

    @field
    def upstream(
        self,
        info: Info,
        ids: list[str] | None = None,
        where: Where | None = None,
        depth: int | None = None,
        any: bool = False,
        as_of: str | None = None,
        all_versions: bool = False,
        column: str | None = None,
    ) -> Lineage:
        """All that these came from, or the selected steps. Of several, what they share unless `any` is true."""
        stated = where.stated() if where else {}
        return Lineage(
            reach=info.context.browser.walk(
                False, depth, ids or [], stated, not any, None, as_of, all_versions, column
            )
        )

    @field
    def downstream(
        self,
        info: Info,
        ids: list[str],
        where: Where | None = None,
        depth: int | None = None,
        as_of: str | None = None,
        all_versions: bool = False,
        column: str | None = None,
    ) -> Lineage:
        """All that depends on these. A path stands for every version at or under it."""
        stated = where.stated() if where else {}
        return Lineage(
            reach=info.context.browser.walk(
                True, depth, ids, stated, False, None, as_of, all_versions, column
            )
        )

    @field
    def impact(self, info: Info, where: Where, depth: int | None = None) -> Impact:
        """The steps with some code, host, time or parameter, and all that is downstream of them."""
        reach, changes = info.context.browser.impact(where.stated(), depth)
        return Impact(reach=reach, work_out_changes=changes)

    @field
    def shared_ancestors(self, info: Info, ids: list[str]) -> Lineage:
        """What is upstream of every one of these entities."""
        if not ids:
            raise UsageError("Give at least one id.")
        return Lineage(reach=info.context.browser.walk(False, None, ids, {}, shared=True, kind="entity"))

    @answering(list[Contributor])
    def who(
        self,
        info: Info,
        id: str,
        scenario: str | None = None,
        service: str | None = None,
        order: Order = Order.NEWEST,
        as_of: str | None = None,
        all_versions: bool = False,
    ) -> Any:
        """Who was involved in an entity or, if no entity has the id, in an activity."""
        is_entity = info.context.browser.node(id, [Kind.ENTITY], scenario, service)
        answer = info.context.library.who(
            id,
            kind="entity" if is_entity else None,
            scenario=scenario,
            service=service,
            order=order.value,
            as_of=as_of,
            all_versions=all_versions,
        )
        return presented(info, answer.contributors)

    @field
    def recipe_script(self, info: Info, id: str, as_of: str | None = None) -> str:
        """A shell script that makes an entity again."""
        return info.context.library.recipe_script(id, as_of=as_of).text

    @field
    def inferred_template(self, info: Info, where: Where | None = None) -> JSON:
        """A template that sums up these activities, in the form of its file."""
        return JSON(info.context.library.infer_template(**(where.stated() if where else {})))
