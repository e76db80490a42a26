"""Connects to a Dgraph cluster's servers, its "alphas": the address, TLS, logging in, and failover."""

import ssl
from collections import deque
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

import grpc
import pydgraph

from provtrace.errors import UsageError

_LOGIN_SECONDS = 30
_CHANNEL = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.enable_http_proxy", 0),
]


class Alphas:
    def __init__(self, address: str) -> None:
        try:
            self._url = url = urlsplit(address)
            self._servers = deque(map(_with_port, url.netloc.rpartition("@")[2].split(",")))
            credentials = _credentials(url)
        except ValueError:  # its text could quote part of the password
            raise UsageError(
                "A Dgraph store is given as dgraph://HOST:PORT,HOST:PORT, with each alpha's gRPC port. "
                "USER:PASSWORD@ may stand before them, and ?sslmode=verify-ca after."
            ) from None
        self._stubs = {
            server: pydgraph.DgraphClientStub(server, credentials, _CHANNEL) for server in self._servers
        }
        self._clients: dict[str, pydgraph.DgraphClient] = {}

    @property
    def current(self) -> str:
        return self._servers[0]

    def client(self) -> pydgraph.DgraphClient:
        server = self.current
        if (client := self._clients.get(server)) is None:
            client = pydgraph.DgraphClient(self._stubs[server])
            if self._url.username:
                client.login(unquote(self._url.username), unquote(self._url.password or ""), _LOGIN_SECONDS)
            self._clients[server] = client
        return client

    def move_on_from(self, server: str) -> None:
        """Switch to the next alpha after this one has failed."""
        self._clients.pop(server, None)  # its login may have lapsed
        if server == self.current:
            self._servers.rotate(-1)

    def close(self) -> None:
        for stub in self._stubs.values():
            stub.close()


def _with_port(server: str) -> str:
    url = urlsplit(f"//{server}")
    if not url.hostname:
        raise ValueError
    return server if url.port else f"{server}:9080"


def _credentials(url: SplitResult) -> grpc.ChannelCredentials | None:
    if url.path.strip("/") or url.fragment or url.query not in ("", "sslmode=disable", "sslmode=verify-ca"):
        raise ValueError
    if url.query != "sslmode=verify-ca":
        return None
    trusted = ssl.get_default_verify_paths().cafile  # gRPC has a list of its own, and ignores SSL_CERT_FILE
    return grpc.ssl_channel_credentials(Path(trusted).read_bytes() if trusted else None)
