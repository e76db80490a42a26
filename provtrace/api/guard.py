"""Access control: the Host check, browser origins, and the roles that a request's token or cookie gives it."""

import hmac
import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import TypeVar

import anyio
import structlog
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from provtrace.api.responses import failure, json_response
from provtrace.errors import Forbidden, StoreUnavailable, UsageError
from provtrace.library.tokens import Tokens, cookie_for
from provtrace.schema.access import TOKEN_PREFIX, Caller, Role
from provtrace.settings import Settings

log = structlog.get_logger(__name__)

T = TypeVar("T")

COOKIE = "provtrace"
_MISSING = "A token is needed. Set PROVTRACE_TOKEN, or send it behind `Bearer` in the Authorization header."
_UNKNOWN = "The token is not known here. Check PROVTRACE_TOKEN, or ask for a new one."
_UNNAMED = Caller(None, frozenset({"read", "send"}))
"""Someone with the `token` setting, or with no token where none is needed."""
_LOOKUP_THREADS, _LOOKUP_SECONDS = 8, 10
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
# Nobody can register an IP address, or a name without a dot such as a container's, and point it here.
_NO_DOMAIN = re.compile(r"[\w-]+|[\d.]+|\[[\da-f:.]+\]")


class Unauthenticated(Forbidden):
    """The token is missing, unknown or revoked."""


class Guard:
    """Works out who is calling."""

    def __init__(self, tokens: Tokens, settings: Settings) -> None:
        """Raises `UsageError` if the server needs a token, and has none that it could accept."""
        self._tokens, self._settings = tokens, settings
        self._threads = anyio.CapacityLimiter(_LOOKUP_THREADS)
        # A named token in the server's own environment is meant for its jobs, and must stay revocable.
        self._shared = None if (settings.token or "").startswith(TOKEN_PREFIX) else settings.token
        with suppress(StoreUnavailable):  # it refuses everyone until the store is back
            if _always_needs_token(settings) and not self._shared and not tokens.all():
                raise UsageError(_no_token_yet(settings))

    async def identify(self, request: HTTPConnection) -> Caller:
        """Raises `Unauthenticated`, or `StoreUnavailable` if that cannot be told."""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        secret = (
            given.strip().encode("latin-1").decode(errors="replace") if scheme.lower() == "bearer" else ""
        )
        if secret and (caller := await self.holder_of(secret)):
            return caller
        if secret.startswith(TOKEN_PREFIX):  # even if none is needed, since the store may be the wrong one
            raise Unauthenticated(_UNKNOWN)
        if not secret and (caller := await self.signed_in(request)):
            return _read_only(caller)  # a browser adds its cookie to any site's requests
        if not await self._admits_anonymous():
            raise Unauthenticated(_UNKNOWN if secret else _MISSING)
        # Any web page can post to a loopback port. Browsers then name its origin, and other clients name none.
        is_foreign_page = request.headers.get("origin") not in (None, *self._settings.allowed_origins)
        return _read_only(_UNNAMED) if is_foreign_page else _UNNAMED

    async def signed_in(self, request: HTTPConnection) -> Caller | None:
        """Whose cookie it has, with all their roles. Before using those, make sure that they sent it themselves."""
        with suppress(Unauthenticated):
            return await self._with_cookie(cookie) if (cookie := request.cookies.get(COOKIE)) else None
        return None

    async def holder_of(self, secret: str) -> Caller | None:
        """None for a secret that is no token here. Raises `Unauthenticated` for a revoked one."""
        return await self._with_cookie(cookie_for(secret), may_be_named=secret.startswith(TOKEN_PREFIX))

    async def _with_cookie(self, cookie: str, may_be_named: bool = True) -> Caller | None:
        if self._shared and hmac.compare_digest(cookie.encode(), cookie_for(self._shared).encode()):
            return _UNNAMED
        token = await self._from_store(lambda: self._tokens.with_cookie(cookie)) if may_be_named else None
        if token and token.revoked is not None:
            raise Unauthenticated(f"The token {token.name!r} has been revoked. Ask for a new one.")
        return Caller(token.name, frozenset(token.roles)) if token else None

    async def _admits_anonymous(self) -> bool:
        if _always_needs_token(self._settings):
            return False
        return self._settings.allow_anonymous or not await self._from_store(self._tokens.all)

    async def _from_store(self, read: Callable[[], T]) -> T:
        try:
            with anyio.fail_after(_LOOKUP_SECONDS):
                return await anyio.to_thread.run_sync(read, abandon_on_cancel=True, limiter=self._threads)
        except (StoreUnavailable, TimeoutError) as error:  # the cause is not for a stranger to see
            log.warning("cannot check tokens", cause=str(error) or "the store does not answer")
            raise StoreUnavailable("The store does not answer, so access cannot be checked.") from error


class RequireRole:
    """Middleware that admits callers with a role or, given None, any valid caller. See `caller_of`."""

    def __init__(self, app: ASGIApp, guard: Guard, role: Role | None) -> None:
        self._app, self._guard, self._role = app, guard, role

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        try:
            scope["user"] = caller = await self._guard.identify(HTTPConnection(scope))
            if self._role:
                caller.require(self._role)
        except Unauthenticated as error:
            app = json_response(failure(str(error), "UNAUTHENTICATED"), 401, {"WWW-Authenticate": "Bearer"})
        except Forbidden as error:
            app = json_response(failure(str(error), "FORBIDDEN"), 403)
        except StoreUnavailable as error:
            app = json_response(failure(str(error), "UNAVAILABLE"), 503)
        await app(scope, receive, send)


def caller_of(request: HTTPConnection) -> Caller:
    """Who sent a request that `RequireRole` has admitted."""
    caller: Caller = request.scope["user"]
    return caller


class RequireKnownHost:
    """Middleware that stops DNS rebinding, by which a web page reaches the API under a name of its own."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._is_exposed = app, not _is_loopback(settings.host)
        self._allowed = [*_LOOPBACK_NAMES, url_host(settings.host), *settings.allowed_hosts]
        if self._is_exposed and _always_needs_token(settings) and not settings.allowed_hosts:
            self._allowed = ["*"]  # such a page would not have the token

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


def allow_origins(app: ASGIApp, settings: Settings) -> ASGIApp:
    """Let the pages of `allowed_origins` call the API (CORS). They send a token, and never the cookie."""
    if not settings.allowed_origins:
        return app
    headers = ("Authorization", "Content-Encoding")
    return CORSMiddleware(app, settings.allowed_origins, ("GET", "POST"), headers, allow_private_network=True)


def url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _always_needs_token(settings: Settings) -> bool:
    """Whether the settings alone shut out those with no token, whatever the store holds."""
    is_closed = not (_is_loopback(settings.host) or settings.allow_anonymous)
    return is_closed or settings.require_token or settings.token is not None


def _no_token_yet(settings: Settings) -> str:
    fix = "Run `provtrace token add NAME --role ROLE`"
    if settings.token:
        return f"PROVTRACE_TOKEN holds a named token, but this store has none. {fix}, or unset it."
    if settings.require_token:
        return f"require_token is set, but this store has no token. {fix}, or set PROVTRACE_TOKEN."
    return f"On {settings.host}, others could read everything. {fix}, set PROVTRACE_TOKEN, or pass --allow-anonymous."


def _read_only(caller: Caller) -> Caller:
    return caller._replace(roles=frozenset({"read"} if caller.roles & {"read", "curate"} else ()))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
