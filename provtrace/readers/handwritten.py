"""Reads the YAML files that people write by hand: plans and rules."""

from typing import Any, TypeVar, get_origin

import msgspec
import yaml

from provtrace.errors import BadFile
from provtrace.readers import yaml12

S = TypeVar("S", bound=msgspec.Struct)

MAX_BYTES = 2**20


def load(text: bytes, name: str) -> Any:
    """Parse YAML, keeping every value as text, since a step may be named `no` and a version may be 2.10."""
    if len(text) > MAX_BYTES:
        raise BadFile(f"{name}: a YAML file may have {MAX_BYTES >> 20} MiB.")
    try:
        return yaml12.load(text, only_text=True)
    except (yaml.YAMLError, ValueError) as error:
        raise BadFile(f"{name} is not valid YAML: {' '.join(str(error).split())}") from error


def convert(fields: Any, model: type[S], place: str) -> S:
    """Validate fields against a model.

    Keys may have any case, empty values are dropped, and one item may stand for a list.
    """
    if isinstance(fields, dict):
        lists = {field.name for field in msgspec.structs.fields(model) if get_origin(field.type) is list}
        stated = {str(key).lower(): value for key, value in fields.items() if value not in (None, "")}
        fields = {key: [v] if key in lists and not isinstance(v, list) else v for key, v in stated.items()}
    try:
        return msgspec.convert(fields, model, strict=False)
    except msgspec.ValidationError as error:
        raise BadFile(f"{place}: {error}.") from error
