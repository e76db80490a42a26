"""The service's Prometheus metrics."""

from collections.abc import Callable

import structlog
from prometheus_client import Counter, Gauge, Histogram, start_http_server

from provtrace.errors import ProvtraceError

log = structlog.get_logger(__name__)

RETRIES = Counter("provtrace_store_retries", "Commits that found the store away.")
_STORED = Counter("provtrace_messages_stored", "Messages committed to the graph, redeliveries included.")
_REJECTED = Counter("provtrace_messages_rejected", "Messages committed to the rejected list.")
_BATCH_SIZE = Histogram(
    "provtrace_batch_messages", "Messages in a batch.", buckets=[1, 10, 100, 1000, 10_000]
)
_BATCH_TIME = Histogram("provtrace_batch_seconds", "Time to commit a batch.")


def count_batch(stored: int, rejected: int, seconds: float) -> None:
    _STORED.inc(stored)
    _REJECTED.inc(rejected)
    _BATCH_SIZE.observe(stored + rejected)
    _BATCH_TIME.observe(seconds)


def watch(queued: Callable[[], int], listening: Callable[[], bool], connections: Callable[[], int]) -> None:
    """For a process that collects from a broker."""
    for name, meaning, read in (
        ("queue_messages", "Messages that wait in the broker's queue.", queued),
        ("listening", "1 while connected to the broker and bound to every scenario.", listening),
        ("broker_connections", "Connections made to the broker since the start.", connections),
    ):
        Gauge(f"provtrace_{name}", meaning).set_function(read)


def serve(host: str, port: int) -> None:
    try:
        server, _ = start_http_server(port, host)
    except OSError as error:
        raise ProvtraceError(f"Cannot listen on metrics_port {port}: {error.strerror}.") from error
    log.info("serving metrics", host=host, port=server.server_port)
