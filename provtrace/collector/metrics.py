"""The collector's Prometheus metrics."""

import structlog
from prometheus_client import Counter, Gauge, Histogram, start_http_server

from provtrace.errors import ProvtraceError
from provtrace.transport.consumer import Consumer

log = structlog.get_logger(__name__)

RETRIES = Counter("provtrace_store_retries", "Commits that found the store away.")
_STORED = Counter("provtrace_messages_stored", "Messages committed to the graph, redeliveries included.")
_REJECTED = Counter("provtrace_messages_rejected", "Messages committed to the rejected list.")
_BATCH_SIZE = Histogram(
    "provtrace_batch_messages", "Messages in a batch.", buckets=[1, 10, 100, 1000, 10_000]
)
_BATCH_TIME = Histogram("provtrace_batch_seconds", "Time to commit a batch.")
_QUEUED = Gauge("provtrace_queue_messages", "Messages that wait in the broker's queue.")
_LISTENING = Gauge("provtrace_listening", "1 while connected to the broker and bound to every scenario.")
_CONNECTIONS = Gauge("provtrace_broker_connections", "Connections made to the broker since the start.")


def count_batch(stored: int, rejected: int, seconds: float) -> None:
    _STORED.inc(stored)
    _REJECTED.inc(rejected)
    _BATCH_SIZE.observe(stored + rejected)
    _BATCH_TIME.observe(seconds)


def watch(consumer: Consumer) -> None:
    _QUEUED.set_function(lambda: consumer.waiting)
    _LISTENING.set_function(lambda: consumer.listening)
    _CONNECTIONS.set_function(lambda: consumer.connections)


def serve(host: str, port: int) -> None:
    try:
        server, _ = start_http_server(port, host)
    except OSError as error:
        raise ProvtraceError(f"Cannot listen on metrics_port {port}: {error.strerror}.") from error
    log.info("serving metrics", host=host, port=server.server_port)
