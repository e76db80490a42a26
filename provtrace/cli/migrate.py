"""The command `migrate`."""

import click

from provtrace.cli.connecting import library_command
from provtrace.library.provenance import Provenance


@library_command()
def migrate(lab: Provenance) -> None:
    """Bring a store from an earlier version to the present format.

    Stop its collectors and servers first. If this is cut short, run it again.
    """
    click.echo("The store is migrated." if lab.migrate() else "The store has the present format already.")
