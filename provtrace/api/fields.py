"""Declares GraphQL fields so that a resolver's docstring is its description."""

from collections.abc import Callable
from inspect import getdoc
from typing import Any, TypeVar, cast

import strawberry

F = TypeVar("F", bound=Callable[..., Any])


def field(resolver: F) -> F:
    return cast(F, strawberry.field(resolver, description=getdoc(resolver)))
