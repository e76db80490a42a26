"""The home page, search results and rejected messages."""

from starlette.responses import RedirectResponse, Response

from provtrace.explorer.visit import Visit
from provtrace.graph import latest as overview
from provtrace.graph import recalls
from provtrace.questions.search import search as find
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Described, Rejected
from provtrace.schema.terms import Span

_LISTED = 8
_SCENARIOS = 50
_MATCHES = 50


def home(visit: Visit) -> Response:
    graph = visit.graph
    recent = overview.latest_activities(graph, _LISTED)
    failed = overview.latest_activities(graph, _LISTED, "status", "failed")
    standing = recalls.standing(graph)
    return visit.page(
        "home",
        [*recent, *failed],
        recent=recent,
        failed=failed,
        scenarios=overview.scenario_counts(graph, _SCENARIOS),
        scenario_count=graph.store.count(Span.of(Kind.SCENARIO)),
        standing=[(recall, [*graph.load(recall.targets[:3], Described).values()]) for recall in standing],
        health=visit.health(),
        rejected=graph.store.count(Span.of(Kind.REJECTED)),
    )


def search(visit: Visit) -> Response:
    if not (text := visit.text("q").strip()):
        return RedirectResponse("./", 303)
    matches = find(visit.graph, text, _MATCHES)
    return visit.page("search", matches.nodes, text=text, matches=matches)


def rejected(visit: Visit) -> Response:
    span = Span.of(Kind.REJECTED)
    messages = overview.latest(visit.graph, span, 20, Rejected)
    return visit.page("rejected", messages=messages, total=visit.graph.store.count(span))
