"""The command `redact`."""

import sys

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.output import heading, note, table
from provtrace.library.provenance import Provenance
from provtrace.wording import counted


@library_command()
@click.argument("value", required=False)
@click.option("--yes", is_flag=True, help="Do not ask.")
def redact(lab: Provenance, value: str | None, yes: bool) -> None:
    """Remove a leaked value from everything stored, for good.

    Without VALUE it is read from standard input, which keeps it out of the shell's history.
    """
    if value in (None, "-"):
        typed = click.prompt("Value", hide_input=True, err=True) if sys.stdin.isatty() else None
        value = typed or sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    found = lab.redact(str(value), dry_run=not yes)
    heading(
        f"The value is in {counted(found.records, 'record')}, and will be masked in any that arrive later."
    )
    table((f"{place.count:>7,}", place.kind, place.field) for place in found.places)
    if not yes:
        if not (sys.stdin.isatty() and click.confirm("This cannot be undone. Go on?", err=True)):
            note("Nothing was changed. To go ahead, pass --yes.")
            sys.exit(1)
        lab.redact(str(value))
    click.echo("Redacted. Revoke the secret too: backups, logs and the broker are beyond this command.")
