"""Listens for system log messages, by UDP and by TCP with either of its framings."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase

import structlog

from provtrace.errors import ProvtraceError
from provtrace.formats.rules import load_rules
from provtrace.formats.syslog import messages_in
from provtrace.schema.envelope import Unreadable
from provtrace.settings import Settings
from provtrace.transport.batch import Batch
from provtrace.transport.inbox import Inbox

log = structlog.get_logger(__name__)

MAX_LINE_BYTES = 2**16


class SyslogListener:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rules = load_rules(settings.rules) if settings.rules else []
        self._inbox = Inbox(settings)
        receive = self._receive

        class Stream(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                with suppress(OSError):
                    for line in _frames(self.rfile):
                        receive(line, self.client_address[0])

        class Datagram(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                receive(self.request[0], self.client_address[0])

        family = socket.AF_INET6 if ":" in settings.syslog_host else socket.AF_INET

        class Tcp(socketserver.ThreadingTCPServer):
            address_family, allow_reuse_address, daemon_threads = family, True, True

        class Udp(socketserver.UDPServer):
            address_family, max_packet_size = family, MAX_LINE_BYTES

        try:
            tcp = Tcp((settings.syslog_host, settings.syslog_port or 0), Stream)
            self._servers = tcp, Udp((settings.syslog_host, tcp.server_address[1]), Datagram)
        except OSError as error:
            raise ProvtraceError(
                f"Cannot listen on syslog_port {settings.syslog_port}: {error.strerror}."
            ) from error
        log.info("listening for syslog", host=settings.syslog_host, port=tcp.server_address[1])

    def batches(self, stop: threading.Event) -> Iterator[Batch]:
        """Syslog has no acknowledgement, so what has arrived when it stops is still handed over."""
        for server in self._servers:
            threading.Thread(target=server.serve_forever, daemon=True).start()
        while not stop.is_set():
            if batch := self._inbox.take():
                yield batch
        self._inbox.close()
        yield from iter(self._inbox.take, None)

    def _receive(self, line: bytes, sender: str) -> None:
        place = f"syslog from {sender}"
        for message in messages_in(line, place, self._rules, self._settings):
            if len(line) > MAX_LINE_BYTES:
                reason = (
                    f"{place}: a line may have {MAX_LINE_BYTES:,} bytes. Split it, or publish to the broker"
                )
                message = Unreadable(line, reason)
            self._inbox.put(message)  # when it is full, TCP senders wait


def _frames(stream: BufferedIOBase) -> Iterator[bytes]:
    """A frame either starts with its length, or ends with a newline. Of an oversized one, just enough is kept."""
    most = MAX_LINE_BYTES + 1
    while first := stream.read(1):
        digits = b""
        while first.isdigit() and len(digits) < 9:
            digits, first = digits + first, stream.read(1)
        if digits and first == b" ":
            yield stream.read(min(int(digits), most))
            for left in range(int(digits) - most, 0, -most):
                stream.read(min(left, most))
        elif first != b"\n":
            yield digits + first + (rest := stream.readline(most))
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(most)
