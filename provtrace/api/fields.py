"""Declares GraphQL fields. A resolver's docstring is its description."""

from collections.abc import Callable
from inspect import getdoc
from typing import Any, TypeVar, cast

import strawberry
from strawberry.types import get_object_definition

from provtrace.library.hosting import Visit

F = TypeVar("F", bound=Callable[..., Any])

Info = strawberry.Info[Visit, None]

DEFAULT_PAGE = 100


def field(resolver: F) -> F:
    return cast(F, strawberry.field(resolver, description=getdoc(resolver)))


def extending(*types: type) -> Callable[[F], F]:
    """Add a field to types from an earlier module, as GraphQL's `extend type` does. So no imports go in a circle."""

    def add(resolver: F) -> F:
        for each in types:
            added = strawberry.field(resolver, description=getdoc(resolver))
            added.origin = each
            get_object_definition(each, strict=True).fields.append(added)
        return resolver

    return add
