"""Who may ask: the Host check and the token."""

import secrets
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from provtrace.api.executor import failure
from provtrace.errors import UsageError
from provtrace.settings import Settings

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
        if self._token and not _carries(Headers(scope=scope), self._token):
            refusal = failure("Send the header `Authorization: Bearer TOKEN`.", "UNAUTHENTICATED")
            app = JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)


def url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _carries(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), token.encode())


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
