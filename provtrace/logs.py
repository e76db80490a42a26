"""Structured logs for the services: JSON lines, or aligned text on a terminal."""

import logging
import sys

import structlog
from structlog.stdlib import ProcessorFormatter
from structlog.typing import Processor

_STAMPS: list[Processor] = [structlog.stdlib.add_log_level, structlog.processors.TimeStamper(fmt="iso")]


def configure_logs(log_format: str) -> None:
    structlog.configure(
        [*_STAMPS, ProcessorFormatter.wrap_for_formatter], logger_factory=structlog.stdlib.LoggerFactory()
    )
    as_text = log_format == "text" or (log_format == "auto" and sys.stdout.isatty())
    text = structlog.dev.ConsoleRenderer(colors=sys.stdout.isatty(), repr_native_str=True)
    add_handler(logging.StreamHandler(sys.stdout), text if as_text else None)
    logging.getLogger("provtrace").setLevel(logging.INFO)
    # pika logs each failure several times with tracebacks, and then raises it for us to report.
    logging.getLogger("pika").propagate = False


def add_handler(handler: logging.Handler, render: Processor | None = None) -> None:
    finish: list[Processor] = [
        structlog.processors.format_exc_info,
        render or structlog.processors.JSONRenderer(),
    ]
    handler.formatter = ProcessorFormatter(
        foreign_pre_chain=_STAMPS, processors=[ProcessorFormatter.remove_processors_meta, *finish]
    )
    logging.getLogger().addHandler(handler)
