"""The explorer's routes, and what every page shares: signing in, headers and errors."""

from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from provtrace.api.guard import Guard, Unauthenticated
from provtrace.api.turns import Turns
from provtrace.errors import (
    Abandoned,
    Ambiguous,
    Forbidden,
    ProvtraceError,
    StoreUnavailable,
    UnknownName,
    UsageError,
)
from provtrace.explorer import (
    accounts,
    compare,
    console,
    home,
    nodes,
    questions,
    recalls,
    rejected,
    runs,
    scenarios,
    search,
    versions,
)
from provtrace.explorer.lists import ROWS
from provtrace.explorer.rendering import render
from provtrace.explorer.visit import Visit
from provtrace.library.health import Health
from provtrace.library.hosting import Host
from provtrace.questions.search import Matches
from provtrace.schema.access import READER
from provtrace.schema.identity import Kind
from provtrace.writers.drawing import STYLE

Page = Callable[[Visit], Response]

_PAGES: dict[str, Page] = {
    "": home.home,
    "search": search.search,
    "suggest": search.suggest,
    "node": nodes.node,
    "download": nodes.download,
    "versions": versions.versions,
    "column": versions.column,
    "who": questions.who,
    "recipe": questions.recipe,
    "diff": compare.diff,
    "scenario": scenarios.scenario,
    "template": scenarios.template,
    "runs": runs.runs,
    "recalls": recalls.recalls,
    "recall": recalls.recall,
    "rejected": rejected.rejected,
    "console": console.console,
}
_CHANGES: dict[str, Page] = {
    "invalidate": recalls.invalidate,
    "withdraw": recalls.withdraw,
    "retry": rejected.retry,
}
_STATIC = files(__package__) / "static"
_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FORM_BYTES = 2**16
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def explorer(host: Host, health: Health, turns: Turns, guard: Guard) -> list[BaseRoute]:
    async def show(page: Page, request: Request) -> Response:
        """Only a form that a signed-in visitor has sent may do more than read."""
        form, is_change = await accounts.form_of(request), request.method == "POST"
        try:
            account = await accounts.account_of(guard, request, form)
            if is_change:
                (caller := account.sender_of(request, form)).require("curate")
            else:
                (await guard.identify(request)).require("read")
        except (Forbidden, StoreUnavailable) as error:
            is_explained = is_change or not isinstance(error, Unauthenticated)
            return accounts.refusal(error, accounts.page_behind(request, form), is_explained)
        hosted = host.visit(caller if is_change else READER)
        visit = Visit(request, hosted.library, health, hosted.remarks, account, form)
        try:
            return await turns.take(request, partial(hosted.answer, partial(_explaining, page, visit)))
        except Abandoned as reason:
            return visit.page("problem", 503 if reason.code == "UNAVAILABLE" else 400, problem=reason.message)

    def route(path: str, answer: Callable[[Request], Awaitable[Response]], *methods: str) -> Route:
        async def guarded(request: Request) -> Response:
            return _guarded(await answer(request))

        return Route(f"/{path}", guarded, methods=[*methods], max_body_size=_FORM_BYTES)

    return [
        *(route(path, partial(show, page), "GET") for path, page in _PAGES.items()),
        *(route(path, partial(show, change), "POST") for path, change in _CHANGES.items()),
        *(route(file.name, partial(_asset, file.name), "GET") for file in _STATIC.iterdir()),
        route("sign-in", partial(accounts.sign_in, guard), "GET", "POST"),
        route("sign-out", accounts.sign_out, "POST"),
    ]


def not_found(request: Request, _error: Exception) -> Response:
    if "text/html" not in request.headers.get("accept", ""):
        return PlainTextResponse("Not Found", 404)
    root = "../" * (request.scope.get("raw_path", b"/").count(b"/") - 1)
    return _guarded(
        render(
            "problem",
            404,
            root=root,
            heading="There is no such page",
            problem="Check the address, or search.",
        )
    )


def _explaining(page: Page, visit: Visit) -> Response:
    """The page or, in its place, what is wrong, with links to what may have been meant."""
    try:
        return page(visit)
    except UnknownName as error:
        meant = visit.library.near_misses(error.name, *map(Kind, error.kinds))
        meant = meant if meant.size else visit.library.near_misses(error.name)
        return visit.page("problem", 404, heading="That was not found", problem=error.problem, meant=meant)
    except Ambiguous:
        meant = visit.library.quick_search(id := visit.text("id"), None, ROWS)
        meant = Matches(
            [each for each in meant.nodes if each.id == id] or meant.nodes, meant.is_complete, meant.cursor
        )
        return visit.page(
            "problem", 404, heading="Several things have that id", problem="Choose one.", meant=meant
        )
    except ProvtraceError as error:
        return visit.page("problem", 400 if isinstance(error, UsageError) else 404, problem=str(error))


async def _asset(name: str, request: Request) -> Response:
    text, type = (_STATIC / name).read_text("utf-8"), _TYPES[name.rpartition(".")[2]]
    return Response(text + STYLE if name.endswith(".css") else text, media_type=type)


def _guarded(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
