"""Signing in and out, and telling a visitor's own forms from those that another site has their browser send."""

import hmac
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from provtrace.api.guard import COOKIE, Guard, Unauthenticated
from provtrace.errors import Forbidden, StoreUnavailable
from provtrace.explorer.rendering import render
from provtrace.library.tokens import cookie_for
from provtrace.schema.access import Caller

_FOREIGN = (
    "This form did not come from the explorer's own page. Open that page again, and send it from there."
)


class Account(NamedTuple):
    """Who is signed in, if anyone."""

    caller: Caller | None
    proof: str
    """What their forms carry. It follows from their cookie, which no other site can read."""
    page: str
    """The address to come back to after signing in."""

    @property
    def may_curate(self) -> bool:
        return bool(self.caller and "curate" in self.caller.roles)

    def sender_of(self, request: Request, form: Mapping[str, str]) -> Caller:
        """Raises `Forbidden` unless they are signed in, and have sent the form themselves."""
        _check_origin(request)
        if self.caller is None:
            raise Unauthenticated(
                "Your sign-in has ended, so nothing was changed. Sign in, and send it again."
            )
        if not hmac.compare_digest(form.get("proof", "").encode(), self.proof.encode()):
            raise Forbidden(_FOREIGN)
        return self.caller


async def account_of(guard: Guard, request: Request, form: Mapping[str, str]) -> Account:
    proof = hmac.new(request.cookies.get(COOKIE, "").encode(), b"form", "sha256").hexdigest()
    return Account(await guard.signed_in(request), proof, page_behind(request, form))


async def form_of(request: Request) -> dict[str, str]:
    return (
        dict(parse_qsl((await request.body()).decode(errors="replace"))) if request.method == "POST" else {}
    )


def page_behind(request: Request, form: Mapping[str, str]) -> str:
    """The page that was asked for, or that a form is on. It is always one of the explorer's own."""
    name = request.url.path.rpartition("/")[2]
    is_page = request.method != "POST" and name != "sign-in"
    page = (
        f"{name}?{request.url.query}" if is_page else form.get("next") or request.query_params.get("next", "")
    )
    return f"./{page.removeprefix('./')}" if re.match(r"(\./)?[a-z]*\?", page) else "./"


async def sign_in(guard: Guard, request: Request) -> Response:
    """Show the form or take it: set the cookie, and go on to the page that was asked for."""
    onward = page_behind(request, form := await form_of(request))
    if request.method != "POST":
        return render("sign_in", next=onward)
    try:
        _check_origin(request)
        if (caller := await guard.holder_of(secret := form.get("token", "").strip())) is None:
            raise Unauthenticated("That is not a token of this server.")
        caller.require("read")
    except (Forbidden, StoreUnavailable) as error:
        return refusal(error, onward)
    return _setting_cookie(request, onward, cookie_for(secret))


async def sign_out(request: Request) -> Response:
    try:
        _check_origin(request)
    except Forbidden as error:
        return refusal(error, "./")
    return _setting_cookie(request, "./", "")


def refusal(error: Forbidden | StoreUnavailable, onward: str, is_explained: bool = True) -> Response:
    if isinstance(error, StoreUnavailable):
        return render("problem", 503, problem=str(error))
    status = 401 if isinstance(error, Unauthenticated) else 403
    return render("sign_in", status, next=onward, problem=str(error) if is_explained else None)


def _check_origin(request: Request) -> None:
    """Browsers say where a request comes from, and no page can make them say otherwise."""
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise Forbidden(_FOREIGN)


def _setting_cookie(request: Request, onward: str, cookie: str) -> Response:
    """With no path, the cookie covers the folder that the browser sees, whatever a proxy put in front."""
    response, age = RedirectResponse(onward, 303), None if cookie else 0
    is_secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(COOKIE, cookie, age, path=None, secure=is_secure, httponly=True, samesite="lax")
    return response
