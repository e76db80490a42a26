"""The page of an entity, activity or agent, and its downloads."""

from typing import Any

from starlette.responses import Response

from provtrace.errors import UsageError
from provtrace.explorer.visit import Visit
from provtrace.graph import extract, recalls, relations
from provtrace.graph import latest as overview
from provtrace.graph import plans as layers
from provtrace.graph.calls import call_tree
from provtrace.graph.copies import at_one_path, candidates
from provtrace.graph.jobs import job_remark, jobs_of
from provtrace.graph.picture import Picture, picture
from provtrace.graph.walk import Walk
from provtrace.questions import sketch as folding
from provtrace.questions.answers import describe
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Activity, Agent, Described, Entity
from provtrace.schema.terms import Span
from provtrace.writers import drawing
from provtrace.writers import spreadsheet as table

_DIRECTIONS = {"up": (False,), "down": (True,), "both": (False, True)}
_ROWS = 25
_AGENTS_ACTIVITIES = 200


def node(visit: Visit) -> Response:
    shown = visit.node()
    drawn = _picture(visit, shown)
    sketch = _sketch(visit, shown, drawn)
    opened = visit.request.query_params.getlist("open")

    def link(shape: folding.Shape) -> str:
        if shape.members:
            return visit.here(open=[*opened, shape.key])
        return f"node{visit.here(id=shape.key, open=None, page=None)}"

    listed, page = _listed(visit, shown, drawn), visit.number("page") or 0
    rows = listed[page * _ROWS : (page + 1) * _ROWS]
    own_recalls = recalls.recalls_of(visit.graph, [shown.uid]).get(shown.uid, [])
    details = _details(visit, shown)
    return visit.page(
        "node",
        [shown, *rows, *details.get("versions", ()), *(call.activity for call in details.get("calls", ()))],
        node=shown,
        facts=describe(shown),
        ways=[(recall, recalls.way_from(visit.graph, recall, shown.uid)) for recall in own_recalls],
        sketch=sketch,
        drawing=drawing.inline(sketch, link),
        direction=visit.text("direction", "both"),
        rows=rows,
        total=len(listed),
        first=page * _ROWS,
        page=page,
        **details,
    )


def download(visit: Visit) -> Response:
    shown, format = visit.node(), visit.text("format")
    drawn = _picture(visit, shown)
    if format == "svg":
        text, type = drawing.svg(_sketch(visit, shown, drawn), standalone=True), "image/svg+xml"
    elif format == "csv":
        nodes = [shown, *_listed(visit, shown, drawn)]
        text, type = table.as_csv(nodes, recalls.recalls_of(visit.graph, drawn.nodes)), "text/csv"
    elif format == "json":
        from provtrace.writers import prov as prov_out

        part = extract.of_nodes(visit.graph, drawn.nodes | drawn.steps)
        text, type = prov_out.write(visit.graph, part, "prov-json"), "application/json"
    else:
        raise UsageError("`format` is svg, csv or json.")
    return attachment(text, f"lineage.{format}", type)


def attachment(text: str, name: str, type: str) -> Response:
    content = text.encode(errors="surrogateescape")
    return Response(
        content, headers={"Content-Disposition": f'attachment; filename="{name}"'}, media_type=type
    )


def _picture(visit: Visit, shown: Described) -> Picture:
    graph = visit.graph
    if isinstance(shown, Agent):
        return _agents_picture(visit, shown)
    if (ways := _DIRECTIONS.get(visit.text("direction", "both"))) is None:
        raise UsageError("`direction` is up, down or both.")
    walks = [Walk(downstream, visit.number("depth")) for downstream in ways]
    return picture(graph, [shown.uid], walks, visit.settings.max_query_nodes // 2)


def _agents_picture(visit: Visit, agent: Agent) -> Picture:
    graph = visit.graph
    spans = Span.of(Kind.ACTIVITY, "agent", agent.uid), Span.of(Kind.ACTIVITY, "service", agent.id)
    latest = (each for span in spans for each in overview.latest(graph, span, _AGENTS_ACTIVITIES, Activity))
    activities = {activity.uid for activity in latest if agent.uid in activity.agents}
    authored = sorted((~relations.authors)(graph, [agent.uid]))[:_AGENTS_ACTIVITIES]
    edges = {(uid, Label.ASSOCIATED_WITH, agent.uid) for uid in activities}
    edges |= {(uid, Label.ATTRIBUTED_TO, agent.uid) for uid in authored}
    edges |= {(agent.uid, Label.ACTED_FOR, principal) for principal in agent.principals}
    return Picture({agent.uid, *activities, *authored, *agent.principals}, set(edges), set())


def _sketch(visit: Visit, shown: Described, drawn: Picture) -> folding.Sketch:
    is_agent = isinstance(shown, Agent)
    agents = is_agent or {"show": True, "hide": False}.get(visit.text("agents"))
    sketch = folding.sketch(
        visit.graph, drawn, [shown.uid], visit.request.query_params.getlist("open"), agents
    )
    if is_agent and len(drawn.nodes) > _AGENTS_ACTIVITIES:
        sketch.remarks.append(
            f"At most {_AGENTS_ACTIVITIES} activities, the latest, and as many entities are shown."
        )
    return sketch


def _listed(visit: Visit, shown: Described, drawn: Picture) -> list[Described]:
    order = {Kind.ENTITY: 0, Kind.ACTIVITY: 1, Kind.AGENT: 2}
    nodes = visit.graph.load(drawn.nodes - {shown.uid}, Described).values()
    return sorted(nodes, key=lambda node: (order[node.kind], node.id, node.uid))


def _details(visit: Visit, shown: Described) -> dict[str, Any]:
    graph = visit.graph
    if isinstance(shown, Entity):
        uri = shown.value("uri")
        versions = overview.latest(graph, Span.of(Kind.ENTITY, "uri", uri), _ROWS, Entity) if uri else []
        originals = candidates(graph, [shown.uid]).get(shown.uid, [])
        return {
            "is_copy": at_one_path(originals),
            "versions": sorted(versions, key=Entity.recency, reverse=True),
            "makers": [*graph.load(relations.generators(graph, [shown.uid]), Activity).values()][:_ROWS],
            "originals": originals,
        }
    if isinstance(shown, Activity):
        calls = call_tree(graph, shown.uid)
        return {
            "calls": calls[:100],
            "call_count": len(calls),
            "jobs": [(job, job_remark(job)) for job in jobs_of(graph, [shown.uid]).values()],
            "planned": layers.template_steps_of(shown, visit.reading.plans),
        }
    return {}
