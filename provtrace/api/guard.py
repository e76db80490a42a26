"""Who may ask: the Host check and the token."""

import hmac
import re
from ipaddress import ip_address

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from provtrace.api.executor import failure
from provtrace.errors import UsageError
from provtrace.settings import Settings

COOKIE = "provtrace"
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
# Nobody can register an IP address, or a name without a dot such as a container's, and point it here.
_NO_DOMAIN = re.compile(r"[\w-]+|[\d.]+|\[[\da-f:.]+\]")


class RequireKnownHost:
    """Stops a web page from reaching the API through a DNS name of its own."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._is_exposed = app, not _is_loopback(settings.host)
        self._allowed = [*_LOOPBACK_NAMES, url_host(settings.host), *settings.allowed_hosts]
        if self._is_exposed and settings.token and not settings.allowed_hosts:
            self._allowed = ["*"]  # such a page would not have the token
        if self._is_exposed and not (settings.token or settings.allow_anonymous):
            raise UsageError(
                f"On {settings.host}, others could read everything. "
                "Set PROVTRACE_TOKEN, or pass --allow-anonymous."
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if not self.admits(HTTPConnection(scope).headers.get("host", "")):
            app = PlainTextResponse("This server does not know that Host. Add it to allowed_hosts.", 400)
        await app(scope, receive, send)

    def admits(self, host: str) -> bool:
        name = re.sub(r":\d*$", "", host.lower())
        if self._is_exposed and _NO_DOMAIN.fullmatch(name):
            return True
        return any(
            name.endswith(allowed[1:]) if allowed.startswith("*") else name == allowed
            for allowed in map(str.lower, self._allowed)
        )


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
