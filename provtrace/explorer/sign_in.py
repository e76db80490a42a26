"""Signing in to the explorer: a token that may read is exchanged for a cookie."""

import re
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from provtrace.api.guard import COOKIE, Guard, Unauthenticated
from provtrace.errors import Forbidden, StoreUnavailable
from provtrace.explorer.visit import render
from provtrace.library.tokens import cookie_for


async def ask_to_sign_in(guard: Guard, request: Request) -> Response | None:
    """The page to show in place of the one asked for, or None if the visitor may read."""
    try:
        (await guard.identify(request)).require("read")
    except (Forbidden, StoreUnavailable) as error:
        here = f"{request.url.path.rpartition('/')[2]}?{request.url.query}"
        return _refusal(error, here, is_explained=not isinstance(error, Unauthenticated))
    return None


async def sign_in(guard: Guard, request: Request) -> Response:
    """Take the form, set the cookie, and go on to the page that was asked for."""
    form = dict(parse_qsl((await request.body()).decode(errors="replace")))
    secret, onward = form.get("token", "").strip(), form.get("next", "")
    try:
        if (caller := await guard.holder_of(secret)) is None:
            raise Unauthenticated("That is not a token of this server.")
        caller.require("read")
    except (Forbidden, StoreUnavailable) as error:
        return _refusal(error, onward, is_explained=True)
    response = RedirectResponse(f"./{onward}" if re.match(r"[a-z]*\?", onward) else "./", 303)
    # With no path, the cookie covers the folder that the browser sees, whatever a proxy put in front.
    is_secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(
        COOKIE, cookie_for(secret), path=None, secure=is_secure, httponly=True, samesite="lax"
    )
    return response


def _refusal(error: Forbidden | StoreUnavailable, onward: str, is_explained: bool) -> Response:
    if isinstance(error, StoreUnavailable):
        return render("problem", 503, problem=str(error))
    status = 401 if isinstance(error, Unauthenticated) else 403
    return render("sign_in", status, next=onward, problem=str(error) if is_explained else None)
