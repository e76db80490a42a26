"""The explorer's routes, and what every page shares: signing in, headers and errors."""

import hmac
import re
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from provtrace.api.guard import COOKIE, cookie_for, is_admitted
from provtrace.api.reading import LongAnswers, Reading
from provtrace.api.turns import Turns
from provtrace.errors import Abandoned, ProvtraceError, UsageError
from provtrace.explorer import console, home, nodes, questions, scenarios
from provtrace.explorer.visit import Visit, render
from provtrace.library.health import Health
from provtrace.settings import Settings
from provtrace.store import Store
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


def explorer(store: Store, settings: Settings, health: Health, turns: Turns) -> list[BaseRoute]:
    async def show(page: Callable[[Visit], Response], request: Request) -> Response:
        if not is_admitted(request, settings.token):
            here = f"{request.url.path.rpartition('/')[2]}?{request.url.query}"
            return _guarded(render("sign_in", 401, next=here))
        visit = Visit(request, Reading(store, settings, LongAnswers()), settings, health)
        try:
            return _guarded(await turns.take(request, partial(page, visit)))
        except ProvtraceError as error:
            return _guarded(
                render("problem", 400 if isinstance(error, UsageError) else 404, problem=str(error))
            )
        except Abandoned as reason:
            return _guarded(
                render("problem", 503 if reason.code == "UNAVAILABLE" else 400, problem=reason.message)
            )

    return [
        *(Route(f"/{path}", partial(show, page)) for path, page in _PAGES.items()),
        *(Route(f"/{name}", partial(_asset, name)) for name in _ASSETS),
        Route("/sign-in", partial(_sign_in, settings.token or ""), methods=["POST"], max_body_size=2**16),
    ]


async def _sign_in(token: str, request: Request) -> Response:
    form = {
        key: values[0] for key, values in parse_qs((await request.body()).decode(errors="replace")).items()
    }
    onward = form.get("next", "")
    if not hmac.compare_digest(form.get("token", "").strip().encode(), token.encode()):
        return _guarded(render("sign_in", 401, next=onward, was_wrong=True))
    response = RedirectResponse(f"./{onward}" if re.match(r"[a-z]*\?", onward) else "./", 303)
    # With no path, the cookie covers the folder that the browser sees, whatever a proxy put in front.
    is_secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(COOKIE, cookie_for(token), path=None, secure=is_secure, httponly=True, samesite="lax")
    return _guarded(response)


def _asset(name: str, request: Request) -> Response:
    text = (files(__package__) / "static" / name).read_text()
    return _guarded(Response(text + STYLE if name.endswith(".css") else text, media_type=_ASSETS[name]))


def _guarded(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
