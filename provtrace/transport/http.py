"""The HTTP client for a provtrace server, which jobs and the library share.

It is built on `http.client`, since importing urllib3 or httpx would add 20 to 40 ms to every job.
"""

import json
import os
import ssl
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection, IncompleteRead
from typing import Self
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit

from provtrace.errors import Forbidden, ProvtraceError, ServerUnavailable, UsageError
from provtrace.settings import without_password

SIGNATURE = ("Provtrace-API", "1")
"""A header on every answer of a provtrace server, which tells it from a proxy's or another program's."""

_CLOSED_BY_PEER = (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError)
_CONNECT_SECONDS = 10
_PIECE_BYTES = 2**16


class Response:
    """An answer whose body is read on demand. Use it in a `with` block, which frees its connection."""

    def __init__(self, raw: HTTPResponse, url: str, release: Callable[[bool], None]) -> None:
        self.status, self.headers = raw.status, raw.headers
        self._raw, self._url = raw, url
        self._release: Callable[[bool], None] | None = release
        self._is_broken = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[bytes]:
        """The body, in pieces."""
        while piece := self.read(_PIECE_BYTES):
            yield piece

    def read(self, size: int | None = None) -> bytes:
        """Up to `size` bytes of the body, or all of it. Raises `ServerUnavailable` if it is cut short."""
        try:
            content = self._raw.read(size)
            if size and not content and self._raw.length:  # http.client would call this the end
                raise IncompleteRead(content)
        except (OSError, HTTPException) as error:
            self._is_broken = True
            raise ServerUnavailable(f"The answer of the server {self._url} broke off. Try again.") from error
        return content

    def complaint(self) -> str:
        """The sentence in an error's body, or else its status."""
        body = self.read(_PIECE_BYTES)
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return str(json.loads(body)["errors"][0]["message"])
        is_sentence = SIGNATURE[0] in self.headers and self.headers.get_content_type() == "text/plain"
        text = body.decode(errors="replace").strip() if is_sentence else ""
        return (text or f"{self.status} {self._raw.reason}").rstrip(". ") + "."

    def close(self) -> None:
        release, self._release = self._release, None
        if release:
            release(self._raw.isclosed() and not self._is_broken)
            self._raw.close()


class Server:
    """A provtrace server. It keeps its connections open, and is safe to share between threads."""

    def __init__(self, url: str, token: str | None, timeout: float | None) -> None:
        """`timeout` is how many seconds the server may stay silent. Nothing connects before the first request."""
        self.url = without_password(url).rstrip("/")
        """Safe to show."""
        self._address, self._timeout = _split(url, "The server's URL"), timeout
        self._proxy = _proxy_for(self._address)
        self._prefix = quote(self._address.path.rstrip("/"), safe="/%~:@+,;=")
        self._headers = {"User-Agent": "provtrace"} | _login("Authorization", self._address)
        if token := (token or "").strip():
            if not token.isprintable():
                raise UsageError("The token holds a control character. Correct PROVTRACE_TOKEN.")
            self._headers["Authorization"] = f"Bearer {token}".encode().decode("latin-1")
        if self._proxy and self._address.scheme == "http":  # such a proxy takes whole URLs
            self._prefix = f"http://{_host_and_port(self._address)}{self._prefix}"
            self._headers |= _login("Proxy-Authorization", self._proxy)
        self._idle: dict[int, list[HTTPConnection]] = {}
        """By process id, since a forked child must not read its parent's answers."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def request(
        self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}
    ) -> Response:
        """Send a request to a path such as `/graphql`.

        Raises `ServerUnavailable` if it is worth trying again, `Forbidden` for 401 and 403, and `ProvtraceError`
        for a redirect or another program's answer. Any other status is the caller's to handle.
        """
        try:
            response = self._exchange(method, self._prefix + path, body, {**self._headers, **headers})
        except (OSError, HTTPException, UnicodeError) as error:
            raise self._unreachable(error) from error
        if response.status == 413 or (SIGNATURE[0] in response.headers and _is_answer(response.status)):
            return response  # a proxy may have a lower size limit than the server
        with response:
            raise self._refusal(response, path)

    def close(self) -> None:
        for connection in self._idle.pop(os.getpid(), []):
            connection.close()

    def _exchange(self, method: str, target: str, body: bytes | None, headers: dict[str, str]) -> Response:
        idle = self._idle.setdefault(os.getpid(), [])

        def over(connection: HTTPConnection) -> Response:
            with _closed_on_error(connection):
                if connection.sock is None:
                    self._connect(connection)
                with suppress(*_CLOSED_BY_PEER):  # it may have refused before it read the whole body
                    connection.request(method, target, body, headers)
                raw = connection.getresponse()
            return Response(
                raw, self.url, lambda is_clean: idle.append(connection) if is_clean else connection.close()
            )

        with suppress(IndexError, *_CLOSED_BY_PEER):  # none is idle, or the server has closed it since
            return over(idle.pop())
        return over(self._new_connection())

    def _connect(self, connection: HTTPConnection) -> None:
        """A host that is down is given up on sooner than a slow answer."""
        connection.timeout = min(self._timeout or _CONNECT_SECONDS, _CONNECT_SECONDS)
        try:
            connection.connect()
        except TimeoutError:
            raise OSError(f"no connection in {connection.timeout:g} s") from None
        connection.sock.settimeout(self._timeout)

    def _new_connection(self) -> HTTPConnection:
        peer = _host_and_port(self._proxy or self._address)
        if self._address.scheme == "http":
            return HTTPConnection(peer)
        connection = HTTPSConnection(peer, context=_tls(os.getenv("SSL_CERT_FILE")))
        if self._proxy:
            login = _login("Proxy-Authorization", self._proxy)
            connection.set_tunnel(self._address.hostname or "", self._address.port or 443, login)
        return connection

    def _unreachable(self, error: Exception) -> ServerUnavailable:
        cause, fix = getattr(error, "strerror", None) or error, "Check that it runs, and PROVTRACE_SERVER."
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
            fix = "For a private authority, name its certificate in SSL_CERT_FILE."
        elif isinstance(error, TimeoutError) and self._timeout:
            cause = f"no answer in {self._timeout:g} s"
        elif isinstance(error, ssl.SSLError):
            cause, fix = f"TLS failed ({error.reason})", "If it has no TLS proxy, use http://."
        elif isinstance(error, HTTPException | ConnectionResetError):
            cause = "it closed the connection without an HTTP answer"
        route = f" through the proxy {_host_and_port(self._proxy)}" if self._proxy else ""
        return ServerUnavailable(f"Cannot reach the server {self.url}{route}: {cause}. {fix}")

    def _refusal(self, response: Response, path: str) -> ProvtraceError:
        if response.status in (502, 503, 504):
            return ServerUnavailable(
                f"The server {self.url} is unavailable: {response.complaint()} Try again later."
            )
        if 300 <= response.status < 400 and (location := response.headers["Location"]):
            with suppress(ValueError):
                location = urljoin(self.url + path, location)
            return ProvtraceError(
                f"The server {self.url} redirects to {without_password(location).removesuffix(path)}, and a "
                "token is never sent on. If that is the provtrace server, put it in PROVTRACE_SERVER."
            )
        if response.status in (401, 403):
            refuser = "The server" if SIGNATURE[0] in response.headers else "A proxy or another program at"
            return Forbidden(f"{refuser} {self.url} refuses: {response.complaint()}")
        return ProvtraceError(
            f"{self.url} is not a provtrace server, or is too old a one: it answered {response.complaint()} "
            "Check PROVTRACE_SERVER."
        )


def _is_answer(status: int) -> bool:
    return status not in (401, 403, 502, 503, 504) and not 300 <= status < 400


def _split(url: str, what: str) -> SplitResult:
    with suppress(ValueError):  # its text could quote a password
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    raise UsageError(f"{what} must be of the form http://HOST:PORT or https://HOST/PATH.")


def _proxy_for(address: SplitResult) -> SplitResult | None:
    """The proxy that `https_proxy` or `http_proxy` names, unless `no_proxy` exempts the host or it is this machine."""
    variable = f"{address.scheme}_proxy"
    url = os.getenv(variable, os.getenv(variable.upper()))
    if not url or address.hostname in ("localhost", "127.0.0.1", "::1"):
        return None
    from urllib.request import proxy_bypass

    if proxy_bypass(_host_and_port(address)):
        return None
    proxy = _split(url if "://" in url else f"http://{url}", variable)
    if proxy.scheme != "http":
        raise UsageError(f"{variable} must begin with http://. Change it, or add the server to no_proxy.")
    return proxy._replace(netloc=f"{proxy.netloc}:80") if proxy.port is None else proxy


def _host_and_port(address: SplitResult) -> str:
    return address.netloc.rpartition("@")[2]


def _login(header: str, address: SplitResult) -> dict[str, str]:
    """The header for the user and password in a URL, if it has them."""
    if address.username is None:
        return {}
    login = unquote(f"{address.username}:{address.password or ''}")
    return {header: f"Basic {b64encode(login.encode()).decode()}"}


@cache
def _tls(certificates: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=certificates or None)
    except OSError as error:
        raise UsageError(f"Cannot load SSL_CERT_FILE, {certificates}: {error.strerror}.") from error


@contextmanager
def _closed_on_error(connection: HTTPConnection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        connection.close()
        raise
