"""Who may ask: the Host check and the token."""

import hmac
from ipaddress import ip_address

from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from provtrace.api.executor import failure
from provtrace.errors import UsageError
from provtrace.settings import Settings

COOKIE = "provtrace"
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def host_check(settings: Settings) -> Middleware:
    """Stops a web page from reaching the API through a DNS name of its own."""
    exposed = not _is_loopback(settings.host)
    if exposed and not (settings.token or settings.allow_anonymous):
        raise UsageError(
            f"On {settings.host}, others could read everything. "
            "Set PROVTRACE_TOKEN, or pass --allow-anonymous."
        )
    if exposed and settings.token and not settings.allowed_hosts:
        allowed = ["*"]  # such a page would not have the token
    else:
        allowed = [*_LOOPBACK_NAMES, url_host(settings.host), *settings.allowed_hosts]
    return Middleware(TrustedHostMiddleware, allowed_hosts=allowed, www_redirect=False)


class RequireToken:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if not is_admitted(HTTPConnection(scope), self._token):
            refusal = failure("Send the header `Authorization: Bearer TOKEN`.", "UNAUTHENTICATED")
            app = JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)


def url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def is_admitted(request: HTTPConnection, token: str | None) -> bool:
    """By the token or, in a browser that has signed in, by the cookie."""
    if token is None:
        return True
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    by_header = scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), token.encode())
    return by_header or hmac.compare_digest(
        request.cookies.get(COOKIE, "").encode(), cookie_for(token).encode()
    )


def cookie_for(token: str) -> str:
    return hmac.new(token.encode(), b"explorer", "sha256").hexdigest()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
