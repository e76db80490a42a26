"""The registry of the functions that run where the store is. A server offers each of them by its name."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from provtrace.schema.access import Role

F = TypeVar("F", bound=Callable[..., Any])


class Served(NamedTuple):
    function: Callable[..., Any]
    """Takes a `Reading`, and then arguments whose annotations say how they travel, as its answer's does."""
    role: Role
    is_limited: bool
    """Whether a server holds it to the limits of a query. A change is never stopped half way."""


SERVED: dict[str, Served] = {}


def served(role: Role = "read", limited: bool = True) -> Callable[[F], F]:
    """Register a question or a change, which callers with the role may then ask a server for."""

    def register(function: F) -> F:
        assert function.__name__ not in SERVED
        SERVED[function.__name__] = Served(function, role, limited and role == "read")
        return function

    return register
