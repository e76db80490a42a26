"""The body of a provenance message. docs/message.schema.json is generated from these models."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainValidator,
    WrapValidator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from provtrace.schema.envelope import fold_key
from provtrace.schema.nodes import Status
from provtrace.schema.times import parse_time
from provtrace.schema.values import listed


def _id(value: object) -> str:
    if isinstance(value, str) and value:
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    raise ValueError(f"an id is a number or non-empty text, not {msgspec.json.encode(value).decode():.40}")


def _described(value: object) -> object:
    return value if isinstance(value, dict) else {"id": value}


def _lowered(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _one_or_many(item: Any) -> Any:
    return list[item] | item | Literal[""] | None


def _many(item: Any) -> BeforeValidator:
    return BeforeValidator(listed, json_schema_input_type=_one_or_many(item))


def _or_id(model: Any) -> BeforeValidator:
    return BeforeValidator(_described, json_schema_input_type=model | str | float)


Id = Annotated[str, PlainValidator(_id, json_schema_input_type=Annotated[str, Field(min_length=1)] | float)]
Moment = Annotated[datetime, PlainValidator(parse_time, json_schema_input_type=str | float)]
_Item = TypeVar("_Item")
# Stop at the first bad item: an error for each of 200,000 would take a gigabyte.
_List = Annotated[list[_Item], Field(fail_fast=True)]
Values = dict[str, Any] | None


class Part(BaseModel):
    model_config = ConfigDict(extra="allow", alias_generator=to_camel, use_attribute_docstrings=True)

    attributes: Values = None
    """Anything else worth keeping. Unknown keys are added to these."""

    @model_validator(mode="before")
    @classmethod
    def _respell_keys(cls, data: Any) -> Any:
        """Accept known keys in any case. Otherwise `Input` would become an attribute, and its lineage be lost."""
        if not isinstance(data, dict):
            raise ValueError("expected an object")
        spellings = _spellings(cls)
        if data.keys() <= spellings.keys():
            return data
        proper = {fold: key for key, fold in spellings.items() if key not in data}
        return {proper.pop(fold_key(key), key): value for key, value in data.items()}

    def all_attributes(self) -> Values:
        unknown = self.__pydantic_extra__
        return unknown | (self.attributes or {}) if unknown else self.attributes


@cache
def _spellings(model: type[Part]) -> dict[str, str]:
    return {to_camel(name): fold_key(name) for name in model.model_fields}


class Described(Part):
    name: str | None = None
    type: str | None = None
    """Any text. A prefix such as `qcd:` is its namespace."""


class Principal(Described):
    """A person, organisation or program."""

    id: Id
    uri: str | None = None
    acted_on_behalf_of: "Annotated[Principal, _or_id(Principal)] | None" = None


class Agent(Principal):
    """Who or what carried out the step."""

    id: Id | None = None  # type: ignore[assignment]
    """By default, the name of the service."""


Author = Annotated[Principal, _or_id(Principal)]


class Input(Described):
    """Data that the step read."""

    id: Id
    uri: str | None = None
    checksum: str | None = None
    """The algorithm and the digest: `sha256:9f2c...`."""
    size: Annotated[int, Field(ge=0)] | None = None
    creation_date: Moment | None = None
    role: str | None = None
    """The part that the data played in this step, such as `parameters`."""
    was_attributed_to: Annotated[_List[Author] | None, _many(Author)] = None


class Output(Input):
    """Data that the step made."""

    was_derived_from: Annotated[_List[Id] | None, _many(Id)] = None
    """The inputs that this output derives from, if not all of them."""
    appends: bool | None = None
    """Whether the step added to the data that had this id. By default, it is taken to have replaced that."""


class Caller(BaseModel):
    """The activity that called this one. Its scenario and service default to the message's."""

    model_config = ConfigDict(extra="forbid")

    id: Id
    service: Id | None = None
    scenario: Id | None = None


class Activity(Described):
    """The process that the message reports on."""

    id: Id | None = None
    """Overrides the routing key's process."""
    service: Id | None = None
    """Overrides the routing key's service."""
    status: Annotated[Status, BeforeValidator(_lowered)] | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    parameters: Values = None
    results: Values = None
    parent: Annotated[Caller, _or_id(Caller)] | None = None
    alias: Id | None = None
    """The parent's name for this call."""


def _entities(model: Any) -> WrapValidator:
    """Validate a list of entities. A list of bare ids stays text, which halves the cost of the usual message."""

    def validate(value: object, describe: Callable[[object], Any]) -> Any:
        items = listed(value)
        for item in items:
            if not (type(item) is str and item):
                return describe([_described(item) for item in items])
        return items

    return WrapValidator(validate, json_schema_input_type=_one_or_many(model | Id))


Inputs = Annotated[
    Sequence[Input | str], GetPydanticSchema(lambda _, schema: schema(_List[Input])), _entities(Input)
]
Outputs = Annotated[
    Sequence[Output | str], GetPydanticSchema(lambda _, schema: schema(_List[Output])), _entities(Output)
]


class Message(Part):
    """One step of a workflow, published under the routing key `<service>.<process>.provenance`."""

    timestamp: Moment | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    input: Inputs = ()
    inputs: Inputs = ()
    output: Outputs = ()
    outputs: Outputs = ()
    setups: Inputs = ()
    """What the step relied on without reading it as data: a compiled code, an environment."""
    describes: Inputs = ()
    """Data that the step neither used nor made, but reports facts about, such as a checksum."""
    activity: Activity | None = None
    agent: Annotated[Agent, _or_id(Agent)] | None = None
