"""Structured logs for the services: JSON lines, or aligned text on a terminal."""

import logging
import sys

import structlog


def configure_logs(log_format: str) -> None:
    as_text = log_format == "text" or (log_format == "auto" and sys.stdout.isatty())
    stamps: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    render = (
        structlog.dev.ConsoleRenderer(colors=sys.stdout.isatty(), repr_native_str=True)
        if as_text
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler(sys.stdout)
    handler.formatter = structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=stamps,
        processors=[
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            structlog.processors.format_exc_info,
            render,
        ],
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("provtrace").setLevel(logging.INFO)
    # pika logs each failure several times with tracebacks, and then raises it for us to report.
    logging.getLogger("pika").propagate = False
