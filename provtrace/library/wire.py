"""How a call and its reply travel over HTTP. Both forms follow from the served function's signature.

A call is `POST /api/v1/call/NAME` with its arguments as a JSON object. The reply is a JSON object with the
answer and the remarks, whose length is in a header, and after it whatever an export wrote.
"""

from functools import cache
from inspect import Parameter, signature
from typing import Any, Generic, TypeVar, get_args, get_type_hints

import msgspec

from provtrace import errors
from provtrace.library.backend import Json, Reply
from provtrace.questions.paged import Again, Nodes
from provtrace.questions.served import Served
from provtrace.schema.values import plain

N = TypeVar("N")

PATH = "/api/v1/call/"
LENGTH_HEADER = "Provtrace-Reply-Bytes"
ZONE_HEADER = "Provtrace-Timezone"
"""The caller's `timezone`, if they have set one."""

_ERRORS: dict[str, type[errors.ProvtraceError]] = {
    name: kind
    for name, kind in vars(errors).items()
    if isinstance(kind, type) and issubclass(kind, errors.ProvtraceError)
}


class _FirstPage(msgspec.Struct, Generic[N]):
    uids: list[str]
    nodes: list[N]
    total: int | None
    types: dict[str, int] | None
    again: Again | None
    doubts: dict[str, str]


def encode_arguments(arguments: Json) -> bytes:
    try:
        return msgspec.json.encode(arguments, enc_hook=plain)
    except (TypeError, UnicodeError) as error:
        raise errors.UsageError(f"An argument is not UTF-8 text, or is of a wrong type: {error}.") from error


def decode_arguments(served: Served, body: bytes) -> Json:
    try:
        return msgspec.structs.asdict(msgspec.json.decode(body, type=_arguments_type(served), strict=False))
    except (ValueError, RecursionError) as error:
        raise errors.UsageError(f"An argument is wrong: {error}.") from error


def encode_reply(reply: Reply) -> bytes:
    def first_page(nodes: Nodes[Any]) -> _FirstPage[Any]:
        return _FirstPage(
            nodes.uids, list(nodes.loaded.values()), nodes.total, nodes.types, nodes.again, nodes.doubts
        )

    return msgspec.json.encode(reply._asdict(), enc_hook=first_page)


def decode_reply(served: Served, line: bytes) -> Reply:
    def nodes(type: Any, sent: Any) -> Nodes[Any]:
        form: Any = _FirstPage
        return Nodes(*msgspec.structs.astuple(msgspec.convert(sent, form[get_args(type)])))

    return Reply(
        *msgspec.structs.astuple(msgspec.json.decode(line, type=_reply_type(served), dec_hook=nodes))
    )


def code_of(error: errors.ProvtraceError) -> str:
    """The name of its nearest class in `errors`."""
    return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == errors.__name__)


def error_for(code: str, message: str) -> errors.ProvtraceError:
    return _ERRORS.get(code, errors.ProvtraceError)(message)


@cache
def _arguments_type(served: Served) -> Any:
    hints, (_, *parameters) = get_type_hints(served.function), signature(served.function).parameters.values()
    fields: Any = [
        (p.name, hints[p.name], *([] if p.default is Parameter.empty else [p.default])) for p in parameters
    ]
    return msgspec.defstruct("Arguments", fields, forbid_unknown_fields=True)


@cache
def _reply_type(served: Served) -> Any:
    return msgspec.defstruct(
        "Reply", [("answer", get_type_hints(served.function)["return"]), ("remarks", list[str])]
    )
