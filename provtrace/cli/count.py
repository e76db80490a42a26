"""The command `count`."""

from typing import Any

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.criteria import criteria_options
from provtrace.cli.options import json_option
from provtrace.cli.output import heading, print_json, table
from provtrace.library.provenance import Provenance
from provtrace.questions.count import GROUPINGS
from provtrace.wording import counted


@library_command()
@click.option("--by", type=click.Choice(GROUPINGS), multiple=True, help="Group by this. It may be repeated.")
@criteria_options
@json_option
def count(lab: Provenance, by: tuple[str, ...], as_json: bool, **where: Any) -> None:
    """Count activities, by service, status, scenario or day.

    An activity's day is the one on which it began, in the time zone of the settings.
    """
    counts = lab.count(by=by, **where)
    if as_json:
        print_json(counts)
        return
    heading(counted(counts.total, "activity"))
    table(
        (f"{group.count:>7,}", *(getattr(group, key) or f"(no {key})" for key in counts.by))
        for group in counts.groups
    )
