"""Listens for system log messages, by UDP and by TCP with either of its framings."""

import re
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from itertools import chain, count
from typing import cast

import structlog

from provtrace.errors import BadMessage, ProvtraceError
from provtrace.readers.envelopes import read_each
from provtrace.readers.rules import load_rules
from provtrace.readers.syslog import messages_in
from provtrace.schema.envelope import Envelope
from provtrace.settings import Settings
from provtrace.transport.batch import Batch
from provtrace.transport.inbox import Inbox

log = structlog.get_logger(__name__)

MAX_LINE_BYTES = 2**16
_END_OF_LINE = re.compile(rb"[\n\0]")


class SyslogListener:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rules = load_rules(settings.rules) if settings.rules else []
        self._inbox = Inbox(settings)
        self._passed_over = count()  # threads can advance it without a lock
        receive = self._receive

        class Stream(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                with suppress(OSError):
                    for line in _frames(cast(BufferedReader, self.rfile)):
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
        """Yield batches until `stop` is set, and then what has already arrived, since syslog never resends."""
        for server in self._servers:
            threading.Thread(target=server.serve_forever, daemon=True).start()
        while not stop.is_set():
            if batch := self._inbox.take():
                yield batch
        self._inbox.close()
        yield from iter(self._inbox.take, None)
        log.info("syslog lines passed over", count=next(self._passed_over))

    def _receive(self, line: bytes, sender: str) -> None:
        messages = [*read_each([(f"syslog from {sender}", line)], self._messages_in)]
        if not messages and line.strip():
            next(self._passed_over)
        for message in messages:
            self._inbox.put(message)  # when it is full, TCP senders wait

    def _messages_in(self, line: bytes) -> list[Envelope]:
        if len(line) <= MAX_LINE_BYTES:
            return messages_in(line, self._rules, self._settings)
        if b"provenance" in line or messages_in(line, self._rules, self._settings):
            raise BadMessage(f"a line may have {MAX_LINE_BYTES:,} bytes. Split it, or publish to the broker")
        return []


def _frames(stream: BufferedReader) -> Iterator[bytes]:
    """Split a TCP stream into messages. Each starts with its length, or ends with a newline or a zero byte.

    A plain line may start with a number too, so one counts as a length only before `<`, or after another
    length.
    """
    is_counted = False
    while stream.peek(1):
        start = b""
        while len(start) < 9 and stream.peek(1)[:1].isdigit():
            start += stream.read(1)
        if start and stream.peek(1).startswith(b" "):
            start += stream.read(1)
        is_counted = start.endswith(b" ") and (is_counted or stream.peek(1).startswith(b"<"))
        pieces = _counted(stream, int(start)) if is_counted else chain([start], _ended(stream))
        frame = bytearray()
        for piece in pieces:  # of an oversized one, just enough is kept
            frame += piece[: MAX_LINE_BYTES + 1 - len(frame)]
        yield bytes(frame)


def _counted(stream: BufferedReader, left: int) -> Iterator[bytes]:
    while piece := stream.read(min(left, MAX_LINE_BYTES)):
        left -= len(piece)
        yield piece


def _ended(stream: BufferedReader) -> Iterator[bytes]:
    while waiting := stream.peek(1):
        end = _END_OF_LINE.search(waiting)
        yield stream.read(end.end() if end else len(waiting))
        if end:
            return
