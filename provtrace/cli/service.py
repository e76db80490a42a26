"""The commands `serve`, `collect` and `api`."""

from provtrace.cli.options import command
from provtrace.service import run_service
from provtrace.settings import Settings


@command("host", "port", "allow_anonymous", "scenarios", "syslog_port", "rules")
def serve(settings: Settings) -> None:
    """Run the collector and the API together."""
    run_service(settings, collect=True, api=True)


@command("scenarios", "syslog_port", "rules")
def collect(settings: Settings) -> None:
    """Run the collector alone."""
    run_service(settings, collect=True, api=False)


@command("host", "port", "allow_anonymous")
def api(settings: Settings) -> None:
    """Run the API alone."""
    run_service(settings, collect=False, api=True)
