"""The command `moved`."""

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.options import json_option
from provtrace.cli.output import print_json, printable
from provtrace.library.provenance import Provenance
from provtrace.wording import counted


@library_command("scenario", "person")
@click.argument("old")
@click.argument("new")
@click.option("--at", metavar="TIME", help="When it was moved, if OLD has been used again since.")
@json_option
def moved(lab: Provenance, old: str, new: str, at: str | None, as_json: bool) -> None:
    """Record that a file or folder has moved from OLD to NEW.

    Run it after `mv`. Questions then take the new paths, and `verify` reads the files there.
    """
    move = lab.moved(old, new, at=at)
    if as_json:
        print_json(move)
    else:
        paths = counted(move.files, "recorded path")
        click.echo(printable(f"{paths} moved to {move.new}. `provtrace retract {move.id}` undoes this."))
