"""Derives GraphQL's types and fields from the library's answers and methods, so that each is defined once."""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, getdoc, signature
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import strawberry
from msgspec.structs import asdict
from strawberry.scalars import JSON

from provtrace.api import types
from provtrace.api.fields import Info
from provtrace.api.member import present
from provtrace.api.order import Order
from provtrace.api.where import Where
from provtrace.library import options
from provtrace.library.sighting import Ref
from provtrace.questions import answers
from provtrace.questions.annotation import parts_of
from provtrace.questions.answers import Answer, Described

_KNOWN: dict[Any, Any] = {
    answers.Entity: types.Entity,
    answers.Activity: types.Activity,
    answers.Agent: types.Agent,
    answers.Node: types.Node,
    Ref: str,
    options.Moment: str | None,
    options.Names: list[str] | None,
    options.Order: Order,
    Any: JSON | None,
}


def field_for(method: Callable[..., Any]) -> Any:
    """A field that calls a method of the library. Its `**where` becomes the argument `where`."""

    def resolve(info: Info, where: Where | None = None, **arguments: Any) -> Any:
        arguments = {
            name: each.value if isinstance(each, Order) else each for name, each in arguments.items()
        }
        return presented(info, method(info.context.library, **arguments, **(where.stated() if where else {})))

    hints = get_type_hints(method)
    parameters = [Parameter("info", Parameter.KEYWORD_ONLY, annotation=Info)]
    for name, stated in [*signature(method).parameters.items()][1:]:
        type, default = (
            (Where | None, None) if name == "where" else (graphql_type(hints[name]), stated.default)
        )
        default = Order(default) if type is Order else default
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=type))
    resolve.__signature__ = signature(resolve).replace(parameters=parameters)  # type: ignore[attr-defined]
    resolve.__name__ = method.__name__
    return strawberry.field(resolve, description=getdoc(method), graphql_type=graphql_type(hints["return"]))


def answering(answer: Any) -> Callable[[Callable[..., Any]], Any]:
    """Declare a field whose resolver returns `presented` of an answer with this annotation."""
    return lambda resolver: strawberry.field(
        resolver, description=getdoc(resolver), graphql_type=graphql_type(answer)
    )


def graphql_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation in _KNOWN:
        return _KNOWN[annotation]
    if origin is list:
        return list[graphql_type(arguments[0])]  # type: ignore[misc]
    if origin is UnionType:
        return graphql_type(next(argument for argument in arguments if argument is not NoneType)) | None
    if origin is dict:
        return JSON
    return _mirror(annotation) if issubclass(annotation, Answer) else annotation


def presented(info: Info, whole: Any) -> Any:
    """An answer in its GraphQL types. Its nodes are reached together, so what is asked of them is batched."""
    nodes = [part for part in parts_of(whole) if isinstance(part, Described)]
    members = {each.node.uid: each for each in info.context.browser.members([node.key for node in nodes])}

    def convert(value: Any) -> Any:
        if isinstance(value, Described):
            return present([members[value.key].doubted(getattr(value, "uncertain", None))])[0]
        if isinstance(value, Answer):
            return _mirror(type(value))(**{name: convert(item) for name, item in asdict(value).items()})
        return [convert(item) for item in value] if isinstance(value, list) else value

    return convert(whole)


@cache
def _mirror(source: Any) -> Any:
    hints = get_type_hints(source)
    fields = {name: graphql_type(hints[name]) for name in source.__struct_fields__}
    return strawberry.type(type(source.__name__, (), {"__annotations__": fields}), description=source.__doc__)
