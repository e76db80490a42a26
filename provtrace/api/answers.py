"""Turns the dataclasses that lineage/ answers with into GraphQL types, so each answer is defined once."""

import dataclasses
from collections.abc import Iterator
from functools import cache, wraps
from inspect import getdoc
from types import NoneType, UnionType
from typing import Any, cast, get_args, get_origin, get_type_hints

import strawberry
from strawberry.scalars import JSON

from provtrace.api import types
from provtrace.api.cohort import Cohort
from provtrace.api.fields import F
from provtrace.api.member import present
from provtrace.api.reading import Info, Reading
from provtrace.schema import nodes

_KNOWN: dict[Any, Any] = {
    nodes.Entity: types.Entity,
    nodes.Activity: types.Activity,
    nodes.Agent: types.Agent,
    nodes.Described: types.Node,
    Any: JSON | None,
}


def answer(resolver: F) -> F:
    """A field whose resolver takes `info`, and returns what lineage/ gave it."""

    @wraps(resolver)
    def resolve(*arguments: Any, info: Info, **keywords: Any) -> Any:
        return _presented(info.context, resolver(*arguments, info=info, **keywords))

    returned = _graphql_type(get_type_hints(resolver)["return"])
    return cast(F, strawberry.field(resolve, description=getdoc(resolver), graphql_type=returned))


def _graphql_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is list:
        return list[_graphql_type(arguments[0])]  # type: ignore[misc]
    if origin is UnionType:
        return _graphql_type(next(argument for argument in arguments if argument is not NoneType)) | None
    if dataclasses.is_dataclass(annotation):
        return _mirror(cast(type, annotation))
    return JSON if origin is dict else _KNOWN.get(annotation, annotation)


def _presented(reading: Reading, whole: Any) -> Any:
    """All the nodes of an answer are one cohort, so what is asked of them is batched too."""
    uids = [node.uid for node in _nodes_in(whole)]
    typed = dict(zip(uids, present(Cohort(reading, set(uids)), uids), strict=True))

    def convert(value: Any) -> Any:
        if isinstance(value, nodes.Node):
            return typed[value.uid]
        if dataclasses.is_dataclass(value):
            return _mirror(cast(type, type(value)))(
                **{name: convert(item) for name, item in vars(value).items()}
            )
        return [convert(item) for item in value] if isinstance(value, list) else value

    return convert(whole)


@cache
def _mirror(source: type) -> Any:
    fields = {name: _graphql_type(annotation) for name, annotation in get_type_hints(source).items()}
    return strawberry.type(type(source.__name__, (), {"__annotations__": fields}), description=source.__doc__)


def _nodes_in(value: Any) -> Iterator[nodes.Node]:
    if isinstance(value, nodes.Node):
        yield value
    elif dataclasses.is_dataclass(value) or isinstance(value, list):
        for item in value if isinstance(value, list) else vars(value).values():
            yield from _nodes_in(item)
