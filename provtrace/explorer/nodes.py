"""The page of an entity, activity or agent, and its downloads."""

from functools import partial

from msgspec.structs import replace
from starlette.responses import Response

from provtrace.errors import UsageError
from provtrace.explorer.lists import Items
from provtrace.explorer.rendering import attachment
from provtrace.explorer.timeline import marks_for
from provtrace.explorer.visit import Visit
from provtrace.questions.answers import Entity, Node
from provtrace.questions.find import PARTS
from provtrace.questions.portrait import Drawn, View
from provtrace.questions.sketch import Shape
from provtrace.schema.facets import known_columns
from provtrace.writers import drawing
from provtrace.writers.spreadsheet import nodes_as_csv

_CUT_SHORT = "This is too large to draw, so the picture has only its nearest and latest part."


def node(visit: Visit) -> Response:
    drawn = visit.library.drawn(visit.text("id"), view := _view(visit), visit.text("as_of") or None)
    context = visit.library.context(drawn.node)
    groups = {shape.key: _group(visit, drawn, shape) for shape in drawn.sketch.shapes if shape.members}

    def link(shape: Shape) -> str:
        if shape.opens:
            return visit.here(open=[*view.opened, shape.key])
        if shape.members:
            return groups[shape.key][1]
        return f"node{visit.here(id=shape.key, open=None, whole=None, as_of=None, only=None)}"

    return visit.page(
        "node",
        node=drawn.node,
        drawn=drawn,
        context=context,
        drawing=drawing.inline(drawn.sketch, link),
        direction=view.direction,
        groups=groups.values(),
        cut_short=_CUT_SHORT,
        whole_lists={} if drawn.is_whole or drawn.node.kind == "agent" else _whole_lists(visit, drawn, view),
        marks=marks_for(context.versions),
        columns=known_columns(drawn.node.attributes),
    )


def download(visit: Visit) -> Response:
    library, id, view, as_of = visit.library, visit.text("id"), _view(visit), visit.text("as_of") or None
    match format := visit.text("format"):
        case "svg":
            drawn = library.drawn(id, view, as_of)
            drawn.sketch.remarks += [] if drawn.is_whole else [_CUT_SHORT]
            content, type = drawing.svg(drawn.sketch, standalone=True).encode(), "image/svg+xml"
        case "csv":
            if not (drawn := library.drawn(id, replace(view, whole=True), as_of)).is_whole:
                raise UsageError("This lineage is too large to download here. Use provtrace export.")
            starts = [drawn.node, *(() if view.one_version else drawn.other_versions)]
            nodes: list[Node] = [*starts, *drawn.entities, *drawn.activities, *drawn.agents]
            content, type = nodes_as_csv(nodes).encode(), "text/csv"
        case "json":
            content, type = (
                library.drawn_as("prov-json", id, replace(view, whole=True), as_of),
                "application/json",
            )
        case _:
            raise UsageError("`format` is svg, csv or json.")
    return attachment(content, f"lineage.{format}", type)


def _view(visit: Visit) -> View:
    opened, agents = (
        visit.request.query_params.getlist("open"),
        {"show": True, "hide": False}.get(visit.text("agents")),
    )
    whole, one_version = bool(visit.text("whole")), bool(visit.text("only") or visit.text("as_of"))
    return View(visit.text("direction", "both"), visit.number("depth"), opened, agents, whole, one_version)


def _group(visit: Visit, drawn: Drawn, shape: Shape) -> tuple[str, str]:
    """Its title, and the address of its members' list."""

    def members() -> Items:
        wanted = set(shape.members)
        nodes = dict.fromkeys([*getattr(drawn, PARTS[shape.kind]), *drawn.other_versions])
        return [each for each in nodes if each.key in wanted]

    return (title := f"{shape.title} {shape.detail}".strip()), visit.listing(title, members)


def _whole_lists(visit: Visit, drawn: Drawn, view: View) -> dict[str, str]:
    """The addresses of the lists of which a picture that is cut short has a part."""
    node: Node = drawn.node
    start: Node | str = node
    if view.direction == "down" and not view.one_version:  # every version
        start = (isinstance(node, Entity) and drawn.other_versions and node.path) or node.uid

    def walked(way: str, part: str) -> Items:
        nodes: Items = getattr(getattr(visit.library, way)(start, depth=view.depth), part)
        return nodes

    ways = {"up": ["upstream"], "down": ["downstream"]}.get(view.direction, ["upstream", "downstream"])
    lists = {
        f"All {part} {way}": partial(walked, way, part) for way in ways for part in ("entities", "activities")
    }
    return {title: visit.listing(title, nodes) for title, nodes in lists.items()}
