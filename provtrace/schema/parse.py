"""Parses and validates the untrusted bytes of a message, or raises `BadMessage` with the reason."""

import re
from codecs import BOM_UTF8
from typing import Any

import msgspec

from provtrace.errors import BadMessage
from provtrace.schema import lenient_json
from provtrace.schema.message import Message
from provtrace.schema.spelling import respelled

MAX_NESTING = 64
_TOO_DEEP = f"the body is nested more than {MAX_NESTING} levels deep. Flatten it"
_TYPES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}
_CANONICAL = msgspec.json.Encoder(order="sorted")


def parse_body(body: bytes, max_bytes: int) -> tuple[Message, bytes]:
    """Return the message, and its canonical JSON, which ignores spacing and the order of keys."""
    data = decode_body(body, max_bytes)
    try:
        message = msgspec.convert(data, Message)
    except msgspec.ValidationError:
        try:
            message = msgspec.convert(respelled(data), Message)
        except msgspec.ValidationError as error:
            raise BadMessage(_explained(error)) from error
    return message, _CANONICAL.encode(data)


def _explained(error: msgspec.ValidationError) -> str:
    """The key that it concerns, and then the fault in JSON's words."""
    fault, _, path = str(error).partition(" - at `$")
    if fault.startswith("Expected"):
        fault = re.sub(
            r"\w+", lambda word: _TYPES.get(word[0], word[0]), fault.replace("`", "").replace(" |", " or")
        )
    place = re.sub(r"[\[\].`]+", ".", path).strip(".")
    return f"{place or 'the body'}: {fault[0].lower()}{fault[1:]:.200}"


def decode_body(body: bytes, max_bytes: int) -> Any:
    """Decode the JSON, within the limits on size and depth."""
    if len(body) > max_bytes:
        raise BadMessage(
            f"the body is too large: max_message_bytes is {max_bytes:,}. "
            "Split the message, or raise that setting"
        )
    try:
        body.decode()  # for the place of a byte that is not UTF-8
        data: Any = lenient_json.decode(body.removeprefix(BOM_UTF8))
    except UnicodeDecodeError as error:
        raise BadMessage(f"the body is not UTF-8 (byte {error.start}). Send it as UTF-8") from error
    except RecursionError as error:
        raise BadMessage(_TOO_DEEP) from error
    except ValueError as error:
        raise BadMessage(f"the body is not valid JSON: {error}") from error
    if body.count(b"[") + body.count(b"{") > MAX_NESTING and _depth(data) > MAX_NESTING:
        raise BadMessage(_TOO_DEEP)
    return data


def _depth(data: Any) -> int:
    depth, level = 0, [data]
    while level := [value for value in level if isinstance(value, dict | list)]:
        depth += 1
        level = [item for value in level for item in (value.values() if isinstance(value, dict) else value)]
    return depth
