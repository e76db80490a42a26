"""The page of an entity, activity or agent, and its downloads."""

from msgspec.structs import replace
from starlette.responses import Response

from provtrace.errors import UsageError
from provtrace.explorer.visit import Visit, attachment
from provtrace.questions.portrait import View
from provtrace.questions.sketch import Shape
from provtrace.writers import drawing
from provtrace.writers.spreadsheet import nodes_as_csv

_ROWS = 25


def node(visit: Visit) -> Response:
    page = visit.number("page") or 0
    view = replace(_view(visit), rows=(page * _ROWS, (page + 1) * _ROWS))
    drawn = visit.library.drawn(visit.text("id"), view)

    def link(shape: Shape) -> str:
        if shape.members:
            return visit.here(open=[*view.opened, shape.key])
        return f"node{visit.here(id=shape.key, open=None, page=None, whole=None)}"

    return visit.page(
        "node",
        node=drawn.node,
        context=visit.library.context(drawn.node),
        sketch=drawn.sketch,
        drawing=drawing.inline(drawn.sketch, link),
        direction=view.direction,
        is_whole=drawn.is_whole,
        rows=drawn.others,
        total=drawn.other_count,
        first=page * _ROWS,
        page=page,
    )


def download(visit: Visit) -> Response:
    library, id, view = visit.library, visit.text("id"), _view(visit)
    match format := visit.text("format"):
        case "svg":
            content, type = (
                drawing.svg(library.drawn(id, replace(view, rows=(0, 0))).sketch, standalone=True).encode(),
                "image/svg+xml",
            )
        case "csv":
            drawn = library.drawn(id, replace(view, whole=True))
            content, type = nodes_as_csv([drawn.node, *drawn.others]).encode(), "text/csv"
        case "json":
            content, type = library.drawn_as("prov-json", id, replace(view, whole=True)), "application/json"
        case _:
            raise UsageError("`format` is svg, csv or json.")
    return attachment(content, f"lineage.{format}", type)


def _view(visit: Visit) -> View:
    opened, agents = (
        visit.request.query_params.getlist("open"),
        {"show": True, "hide": False}.get(visit.text("agents")),
    )
    return View(
        visit.text("direction", "both"), visit.number("depth"), opened, agents, bool(visit.text("whole"))
    )
