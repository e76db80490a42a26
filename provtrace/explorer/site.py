"""The explorer's routes, and what every page shares: signing in, headers and errors."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from provtrace.api.guard import Guard
from provtrace.api.turns import Turns
from provtrace.errors import Abandoned, ProvtraceError, UsageError
from provtrace.explorer import console, home, nodes, questions, scenarios
from provtrace.explorer.sign_in import ask_to_sign_in, sign_in
from provtrace.explorer.visit import Visit, render
from provtrace.library.health import Health
from provtrace.library.hosting import Host
from provtrace.schema.access import READER
from provtrace.writers.drawing import STYLE

_PAGES: dict[str, Callable[[Visit], Response]] = {
    "": home.home,
    "search": home.search,
    "rejected": home.rejected,
    "scenario": scenarios.scenario,
    "node": nodes.node,
    "download": nodes.download,
    "who": questions.who,
    "recipe": questions.recipe,
    "diff": questions.diff,
    "console": console.console,
}
_ASSETS = {"explorer.css": "text/css", "explorer.js": "text/javascript", "icon.svg": "image/svg+xml"}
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
    async def show(page: Callable[[Visit], Response], request: Request) -> Response:
        if refusal := await ask_to_sign_in(guard, request):
            return _guarded(refusal)
        hosted = host.visit(READER)
        render_page = partial(page, Visit(request, hosted.library, health, hosted.remarks))
        try:
            return _guarded(await turns.take(request, partial(hosted.answer, render_page)))
        except ProvtraceError as error:
            return _guarded(
                render("problem", 400 if isinstance(error, UsageError) else 404, problem=str(error))
            )
        except Abandoned as reason:
            return _guarded(
                render("problem", 503 if reason.code == "UNAVAILABLE" else 400, problem=reason.message)
            )

    async def take_token(request: Request) -> Response:
        return _guarded(await sign_in(guard, request))

    return [
        *(Route(f"/{path}", partial(show, page)) for path, page in _PAGES.items()),
        *(Route(f"/{name}", partial(_asset, name)) for name in _ASSETS),
        Route("/sign-in", take_token, methods=["POST"], max_body_size=2**16),
    ]


def _asset(name: str, request: Request) -> Response:
    text = (files(__package__) / "static" / name).read_text()
    return _guarded(Response(text + STYLE if name.endswith(".css") else text, media_type=_ASSETS[name]))


def _guarded(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
