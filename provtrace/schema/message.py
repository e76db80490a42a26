"""The body of a provenance message, in its usual spelling. docs/message.schema.json is generated from this.

`spelling.py` brings every other spelling to this one.
"""

from typing import Annotated, Any

import msgspec

from provtrace.schema.nodes import Status

Id = Annotated[str, msgspec.Meta(min_length=1)]
LoneId = Annotated[str, msgspec.Meta(pattern=r"^\s*[^\s\[]")]
"""An id that stands for a list of one. It cannot be taken for a list that is written as text."""
Moment = str | int | float
Values = dict[str, Any] | None


class Part(msgspec.Struct, kw_only=True, rename="camel", forbid_unknown_fields=True, gc=False):
    attributes: Values = None
    """Anything else worth keeping. Unknown keys are added to these."""


class Described(Part, kw_only=True):
    name: str | None = None
    type: str | None = None
    """Any text. A prefix such as `qcd:` is its namespace."""


class Principal(Described, kw_only=True):
    """A person, organisation or program."""

    id: Id
    uri: str | None = None
    acted_on_behalf_of: "Principal | None" = None


class Agent(Principal, kw_only=True):
    """Who or what carried out the step."""

    id: Id | None = None  # type: ignore[assignment]
    """By default, the name of the service."""


class Input(Described, kw_only=True):
    """Data that the step read."""

    id: Id
    uri: str | None = None
    checksum: str | None = None
    """The algorithm and the digest: `sha256:9f2c...`."""
    size: Annotated[int, msgspec.Meta(ge=0)] | None = None
    creation_date: Moment | None = None
    role: str | None = None
    """The part that the data played in this step, such as `parameters`."""
    was_attributed_to: list[Principal] | None = None


class Output(Input, kw_only=True):
    """Data that the step made."""

    was_derived_from: list[Id] | None = None
    """The inputs that this output derives from, if not all of them."""
    appends: bool | None = None
    """Whether the step added to the data that had this id. By default, it is taken to have replaced that."""


class Caller(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The activity that called this one. Its scenario and service default to the message's."""

    id: Id
    service: Id | None = None
    scenario: Id | None = None


class Activity(Described, kw_only=True):
    """The process that the message reports on."""

    id: Id | None = None
    """Overrides the routing key's process."""
    service: Id | None = None
    """Overrides the routing key's service."""
    status: Status | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    parameters: Values = None
    results: Values = None
    parent: Caller | None = None
    alias: Id | None = None
    """The parent's name for this call."""


Inputs = list[Input | Id] | Input | LoneId | None
Outputs = list[Output | Id] | Output | LoneId | None


class Message(Part, kw_only=True):
    """One step of a workflow, published under the routing key `<service>.<process>.provenance`."""

    timestamp: Moment | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    input: Inputs = None
    inputs: Inputs = None
    output: Outputs = None
    outputs: Outputs = None
    setups: Inputs = None
    """What the step relied on without reading it as data: a compiled code, an environment."""
    describes: Inputs = None
    """Data that the step neither used nor made, but reports facts about, such as a checksum."""
    activity: Activity | None = None
    agent: Agent | None = None


def entities_in(*groups: Inputs | Outputs) -> list[Input | str]:
    found: list[Input | str] = []
    for group in groups:
        if group:
            found += group if isinstance(group, list) else [group]
    return found
