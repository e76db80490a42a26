"""The input that selects steps and data."""

from typing import cast

import strawberry

from provtrace.library import options


@strawberry.input(description="All that are given must hold. Text that ends in `*` is a prefix.")
class Where:
    id: str | None = None
    name: str | None = None
    type: str | None = None
    scenario: str | None = None
    service: str | None = None
    status: str | None = None
    agent: str | None = None
    host: str | None = None
    since: str | None = None
    until: str | None = None
    parameter: list[str] | None = strawberry.field(
        default=None,
        description="`beta`, `beta=3.4`, `beta=3..4` or `beta<4`. Likewise `attribute` and `result`.",
    )
    attribute: list[str] | None = None
    result: list[str] | None = None
    code: list[str] | None = strawberry.field(
        default=None, description="A name, version, path, checksum or commit."
    )

    def stated(self) -> options.Where:
        return cast(options.Where, vars(self))
