"""The client of a provtrace server: against a real one, through a proxy, and against other programs."""

import select
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import trustme

from provtrace.errors import Forbidden, ProvtraceError, ServerUnavailable, UsageError
from provtrace.transport.http import SIGNATURE, Server
from tests.servers import free_port

SIGNED = dict([SIGNATURE])


def get(server, path="/", **options):
    with server.request(options.pop("method", "GET"), path, **options) as response:
        return b"".join(response)


@contextmanager
def listening(answer, tls=None):
    """The port of a server that calls `answer` for every request."""
    methods = dict.fromkeys(["do_GET", "do_POST", "do_CONNECT"], answer) | {"log_message": lambda *_: None}
    with ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (BaseHTTPRequestHandler,), methods)) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def reply(handler, status=200, headers=SIGNED, body=None):
    body = handler.path.encode() if body is None else body
    handler.send_response(status)
    for name, value in ({"Content-Length": len(body)} | headers).items():
        handler.send_header(name, value)
    handler.end_headers()
    handler.wfile.write(body)


def test_threads_share_a_client_across_a_restart(provtrace):
    provtrace.set(token="s3crét", port=free_port())
    api = provtrace.start("api").wait_for("serving")

    def ask(n):
        return get(server, f"/graphql?query={{a{n}:__typename}}") == b'{"data":{"a%d":"Query"}}' % n

    with Server(api.url + "/", "s3crét\n", 60) as server, ThreadPoolExecutor(4) as threads:
        assert all(threads.map(ask, range(40)))
        with server.request("GET", "/metrics") as unfinished:
            unfinished.read(1)
        assert ask(0)
        with server.request("POST", "/graphql", b" " * 2**24) as refused:
            assert refused.status == 413
        api.kill()
        with pytest.raises(ServerUnavailable, match="refused"):
            ask(0)
        provtrace.start("api").wait_for("serving")
        assert all(threads.map(ask, range(8)))
    with Server(api.url, "wrong", 60) as server, pytest.raises(Forbidden, match="token is not known"):
        get(server, "/graphql", method="POST", body=b" " * 2**20)


@pytest.mark.parametrize(
    ("status", "headers", "error", "complaint"),
    [
        (200, {}, ProvtraceError, "not a provtrace server"),
        (404, {}, ProvtraceError, "not a provtrace server.*404"),
        (401, {}, Forbidden, "A proxy"),
        (502, {}, ServerUnavailable, "502 Bad Gateway"),
        (308, {"Location": "/moved/graphql"}, ProvtraceError, r"redirects to http://\S+/moved,"),
        (200, SIGNED | {"Content-Length": 99}, ServerUnavailable, "broke off"),
    ],
)
def test_other_answers_are_explained(status, headers, error, complaint):
    with (
        listening(lambda handler: reply(handler, status, headers, b"<html>")) as port,
        pytest.raises(error, match=complaint) as raised,
    ):
        get(Server(f"http://me:hunter2@127.0.0.1:{port}/prov", "t", 60), "/graphql")
    assert "hunter2" not in str(raised.value)


def test_a_silent_server_and_wrong_settings():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(ServerUnavailable, match="no answer"),
    ):
        get(Server(f"http://127.0.0.1:{silent.getsockname()[1]}", None, 0.05))
    for url, token in [("http://localhost:port", None), ("http://[", None), ("http://localhost", "a\nb")]:
        with pytest.raises(UsageError):
            Server(url, token, 1)


def test_tls_is_verified_also_through_a_proxy(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "prov.invalid").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    seen = []

    def proxy(handler):
        """It takes every name to mean this machine."""
        seen.append((handler.headers["Proxy-Authorization"], handler.headers["Authorization"]))
        if handler.command != "CONNECT":
            return reply(handler)
        with socket.create_connection(("127.0.0.1", urlsplit(f"//{handler.path}").port)) as onward:
            reply(handler, 200, {}, b"")
            other = {onward: handler.connection, handler.connection: onward}
            with suppress(OSError):
                while data := (source := select.select(other, [], [])[0][0]).recv(2**16):
                    other[source].sendall(data)
        return None

    with listening(reply, context) as port, listening(proxy) as proxy_port:
        with pytest.raises(ServerUnavailable, match="SSL_CERT_FILE"):
            get(Server(f"https://127.0.0.1:{port}", "t", 60))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "typo.pem"))
        with pytest.raises(UsageError, match="Cannot load SSL_CERT_FILE"):
            get(Server(f"https://127.0.0.1:{port}", "t", 60))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("no_proxy", "other.invalid")
        for scheme in ("http", "https"):
            monkeypatch.setenv(f"{scheme}_proxy", f"me:pw@127.0.0.1:{proxy_port}")
        for host in ("127.0.0.1", "prov.invalid"):
            assert get(Server(f"https://{host}:{port}/prov/", "t", 60), "/x") == b"/prov/x"
        assert get(Server("http://prov.invalid/prov", None, 60), "/x") == b"http://prov.invalid/prov/x"
    assert seen == [("Basic bWU6cHc=", None)] * 2
