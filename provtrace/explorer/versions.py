"""An entity's versions, and the lineage of one of its columns."""

from starlette.responses import Response

from provtrace.explorer.lists import ROWS
from provtrace.explorer.timeline import marks_for
from provtrace.explorer.visit import Visit
from provtrace.schema.identity import Kind


def versions(visit: Visit) -> Response:
    node, start = visit.library.node(visit.text("id"), Kind.ENTITY), visit.number("start") or 0
    history = visit.library.latest_versions(node, start + ROWS + 1)
    shown = history.versions[start : start + ROWS]
    return visit.page(
        "versions",
        node=node,
        versions=shown,
        other_names=history.other_names,
        marks=marks_for([each.entity for each in shown]),
        following=start + ROWS if history.versions[start + ROWS :] else None,
    )


def column(visit: Visit) -> Response:
    node, name = visit.library.node(visit.text("id"), Kind.ENTITY), visit.text("name")
    sources, uses = (visit.library.columns(node.uid, name, downstream=way) for way in (False, True))
    return visit.page("column", node=node, name=name, sources=sources, uses=uses)
