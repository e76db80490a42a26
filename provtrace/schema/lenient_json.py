"""JSON with the `NaN` and `Infinity` that Python writes. They are decoded as text, as `values.plain` has them."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_TEXTS = {b"NaN": b'"nan"', b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}
# A string is matched only to be passed over. A word before a colon would be a key.
_STRING_OR_WORD = rb'(?s)"(?:[^"\\]++|\\.)*+"?|(?:NaN|-?Infinity)(?!\s*+:)'
_ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()


def decode(data: bytes, decoder: msgspec.json.Decoder[T] = _ANY) -> T:
    """Valid JSON takes no longer than with msgspec alone, and raises the same errors."""
    try:
        return decoder.decode(data)
    except msgspec.DecodeError:
        if b"NaN" not in data and b"Infinity" not in data:
            raise
    return decoder.decode(re.sub(_STRING_OR_WORD, lambda token: _TEXTS.get(token[0], token[0]), data))


def encode(value: object, enc_hook: Callable[[Any], Any] | None = None) -> bytes:
    """As Python writes it, where msgspec would make null of a NaN."""
    return json.dumps(
        msgspec.to_builtins(value, enc_hook=enc_hook, str_keys=True), ensure_ascii=False
    ).encode()
