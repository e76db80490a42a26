"""What a graph database shows of PROV-DM to people who query it themselves: types, fields and relations."""

from typing import Any

import msgspec

from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind
from provtrace.schema.times import Time, iso
from provtrace.store.protocol import Row

TYPES: dict[str, str] = {Kind.ENTITY: "Entity", Kind.ACTIVITY: "Activity", Kind.AGENT: "Agent"}
"""By the term of their kind."""
RELATIONS = (
    Label.USED,
    Label.GENERATED_BY,
    Label.DERIVED_FROM,
    Label.ASSOCIATED_WITH,
    Label.ATTRIBUTED_TO,
    Label.ACTED_FOR,
)

_CLAIMED = ("name", "type", "uri", "checksum")
TEXTS = ("id", *_CLAIMED, "scenario", "service", "status")
DATES = ("creationDate", "startDate", "endDate")


class _Summary(msgspec.Struct, gc=False):
    """The part of a document that is shown. The rest is not decoded."""

    id: str | None = None
    values: dict[str, tuple[Any, Any]] = {}
    scenario: str | None = None
    service: str | None = None
    status: str | None = None
    start: Time | None = None
    end: Time | None = None


_DECODER = msgspec.json.Decoder(_Summary)


def type_of(row: Row) -> str | None:
    """Its type, if the node is an entity, activity or agent."""
    return TYPES.get(row.terms[0]) if row.terms else None


def fields_of(document: str) -> dict[str, str]:
    """The fields that an entity, activity or agent has, named as in GraphQL. Dates are in ISO 8601."""
    node = _DECODER.decode(document)
    fields = {"id": node.id, "scenario": node.scenario, "service": node.service, "status": node.status}
    for name, (_, value) in node.values.items():
        if name in _CLAIMED:
            fields[name] = value
        elif name == "created":
            fields["creationDate"] = iso(value)
    if node.start is not None:
        fields["startDate"] = iso(node.start)
    if node.end is not None:
        fields["endDate"] = iso(node.end)
    return {name: value for name, value in fields.items() if value is not None}
