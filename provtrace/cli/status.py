"""The command `status`."""

import sys

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.options import json_option
from provtrace.cli.output import heading, print_json, table
from provtrace.library.provenance import Provenance


@library_command()
@click.option("--check", is_flag=True, help="For a health check: count nothing, and require a collector.")
@json_option
def status(lab: Provenance, check: bool, as_json: bool) -> None:
    """Report on the store, the broker and the spool.

    Exits with 1 if the store or the broker does not answer.
    """
    report = lab.status(check=check)
    if as_json:
        print_json(report)
    else:
        parts = {
            "Config": {"file": report.config},
            "Store": report.store,
            "Broker": report.broker,
            "Spool": report.spool,
        }
        for part, facts in parts.items():
            heading(part)
            table(row for key, value in facts.items() for row in _rows(key, value))
    sys.exit(not report.ok)


def _rows(key: str, value: object) -> list[tuple[str | None, object]]:
    if isinstance(value, dict):
        key, value = "not collected", [f"{name}: {cause}" for name, cause in value.items()]
    if key == "scenarios" or not isinstance(value, list):
        return [(key, "none" if value is None else value)]
    return [(None if place else key, line) for place, line in enumerate(value)]
