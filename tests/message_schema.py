"""Writes the JSON Schema of a message from its types, with the other spellings that `schema/spelling.py` takes."""

import ast
import inspect
from itertools import pairwise

from msgspec import inspect as types

from provtrace.schema import message

_ID = [{"type": "string", "minLength": 1}, {"type": "number"}]
_PLAIN = {
    types.NoneType: "null",
    types.StrType: "string",
    types.BoolType: "boolean",
    types.DictType: "object",
    types.FloatType: "number",
    types.IntType: "integer",
}


def message_schema():
    definitions = {}
    _spellings(types.type_info(message.Message), definitions)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("Message"),
        "$defs": definitions,
    }


def _schema(type, definitions):
    choices = [*{repr(each): each for each in _spellings(type, definitions)}.values()]
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _spellings(type, definitions):
    match type:
        case types.UnionType():
            return [each for member in type.types for each in _spellings(member, definitions)]
        case types.ListType():
            item = _schema(type.item_type, definitions)
            return [{"type": "array", "items": item}, *_spellings(type.item_type, definitions), {"const": ""}]
        case types.StructType():
            _define(type, definitions)
            stands_for_id = type.cls not in (message.Message, message.Activity)
            return [{"$ref": f"#/$defs/{type.cls.__name__}"}, *(_ID if stands_for_id else [])]
        case types.StrType() if type.min_length or type.pattern:
            return _ID
        case types.IntType(ge=int(least)):
            return [{"type": "integer", "minimum": least}]
        case types.LiteralType():
            return [{"enum": [*type.values]}]
    return [{"type": _PLAIN[type.__class__]}]


def _define(type, definitions):
    if (name := type.cls.__name__) in definitions:
        return
    definitions[name] = definition = {"title": name, "description": type.cls.__doc__, "type": "object"}
    notes = _notes(type.cls)
    definition["properties"] = {
        field.encode_name: _schema(field.type, definitions)
        | ({"description": notes[field.name]} if field.name in notes else {})
        for field in type.fields
    }
    definition["required"] = [field.encode_name for field in type.fields if field.required]
    definition["additionalProperties"] = issubclass(type.cls, message.Part)


def _notes(cls):
    """The text that follows each field."""
    own = [each for each in reversed(cls.__mro__) if each.__module__ == message.__name__]
    bodies = (ast.parse(inspect.getsource(each)).body[0].body for each in own)
    pairs = (pair for body in bodies for pair in pairwise(body))
    return {
        a.target.id: b.value.value
        for a, b in pairs
        if isinstance(a, ast.AnnAssign) and isinstance(b, ast.Expr)
    }
