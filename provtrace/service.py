"""Runs the collector, the API or both in this process, until a signal stops them."""

import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

import structlog

from provtrace.collector.collector import Collector
from provtrace.errors import ProvtraceError, StoreUnavailable
from provtrace.library.migration import open_upgraded
from provtrace.logs import add_handler, configure_logs
from provtrace.schema.identity import Kind
from provtrace.schema.terms import Span
from provtrace.settings import Settings, without_password
from provtrace.store import Store
from provtrace.tuning import tune_interpreter

log = structlog.get_logger(__name__)

_GRACE_SECONDS = 8  # Docker kills after ten


def run_service(settings: Settings, *, collect: bool, api: bool) -> None:
    configure_logs(settings.log_format)
    if settings.log_exchange:
        from provtrace.transport.log_handler import ExchangeHandler

        add_handler(ExchangeHandler(settings.log_exchange, settings))
    tune_interpreter()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    with closing(open_upgraded(settings, log.info)) as store:
        log.info(
            "starting",
            config=settings.config,
            store=without_password(settings.store_address),
            broker=settings.broker and without_password(settings.broker),
        )
        collector = Collector(store, settings, stop) if collect else None
        parts: list[Callable[[], None]] = [lambda: _check_format(store)]
        if collector:
            parts += collector.parts()
        if api:
            parts.append(_http_server(store, settings, collector, stop))
        _run_until(stop, parts)
    log.info("stopped")


def _check_format(store: Store) -> None:
    """A store that is away is waited for, but one of another format ends the service."""
    with suppress(StoreUnavailable):
        store.find(Span.of(Kind.SCENARIO), 1)


def _http_server(
    store: Store, settings: Settings, collector: Collector | None, stop: threading.Event
) -> Callable[[], None]:
    # A collector on its own has no use for these, which are slow to import.
    import uvicorn

    from provtrace.api.app import create_app
    from provtrace.api.guard import Guard, url_host
    from provtrace.api.turns import Turns
    from provtrace.explorer.site import explorer, not_found
    from provtrace.library.health import Health
    from provtrace.library.hosting import Host
    from provtrace.library.intake import Intake
    from provtrace.library.tokens import Tokens
    from provtrace.transport.http import SIGNATURE

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return stop.is_set() or await super().on_tick(counter)

    intake, turns = Intake(store, settings), Turns(settings.max_query_seconds)
    health = Health(store, settings, intake, collector)
    guard = Guard(Tokens(store), settings)
    host = Host(store, settings)
    pages = explorer(host, health, turns, guard)
    app = create_app(host, intake, health, turns, guard, pages, not_found)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise ProvtraceError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. Pass another --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    log.info("serving", url=f"http://{url_host(settings.host)}:{listener.getsockname()[1]}/")
    server = Server(
        uvicorn.Config(app, log_config=None, ws="none", headers=[SIGNATURE], timeout_graceful_shutdown=5)
    )
    return lambda: server.run([listener])


def _run_until(stop: threading.Event, parts: list[Callable[[], None]]) -> None:
    """A part that fails stops the others, and its error is raised here."""
    failures: list[BaseException] = []

    def watch(part: Callable[[], None]) -> None:
        try:
            part()
        except BaseException as error:  # noqa: BLE001
            failures.append(error)
            stop.set()

    threads = [threading.Thread(target=watch, args=[part], daemon=True) for part in parts]
    for thread in threads:
        thread.start()
    stop.wait()
    deadline = time.monotonic() + _GRACE_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    if failures:
        raise failures[0]
