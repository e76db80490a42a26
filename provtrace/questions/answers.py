"""A node's own fields, as GraphQL and `--json` both show them."""

from typing import Any

from provtrace.schema.nodes import Activity, Agent, Described, Entity, unstamped
from provtrace.schema.times import iso


def describe(node: Described) -> dict[str, Any]:
    fields = {"uid": node.uid, "id": node.id, "name": node.value("name"), "type": node.value("type")}
    match node:
        case Entity():
            fields |= {key: node.value(key) for key in ("uri", "checksum", "size")}
            fields["creationDate"] = iso(node.value("created"))
        case Activity():
            fields |= {
                "scenario": node.scenario,
                "service": node.service,
                "status": node.status,
                "startDate": iso(node.start),
                "endDate": iso(node.end),
                "parameters": unstamped(node.parameters),
                "results": unstamped(node.results),
            }
        case _:
            fields["uri"] = node.value("uri")
    return fields | {"attributes": unstamped(node.attributes)}


def title(node: Described) -> str:
    """What people would call it. Ids that a machine made up give way to a name."""
    is_made_up = "://" in node.id or node.id.startswith(("urn:", "setup:")) or len(node.id) > 32
    name: str | None = node.value("name")
    return name if name and (is_made_up or isinstance(node, Agent)) else node.id
