"""The command `export`."""

import io
import sys
from pathlib import Path
from typing import Any

import click

from provtrace.cli.connecting import kind_option, library_command
from provtrace.cli.options import all_versions_option, as_of_option
from provtrace.cli.output import for_output
from provtrace.library.provenance import Provenance
from provtrace.writers import registry


@library_command()
@click.argument("id", metavar="[ID|PATH]", required=False)
@click.option(
    "--format",
    metavar="NAME",
    help=f"One of {', '.join(registry.formats())}.  [default: by the output's suffix, or prov-json]",
)
@click.option("--output", "-o", type=click.Path(path_type=Path), help="A file or, for ro-crate, a folder.")
@click.option("--scenario", metavar="NAME", help="Export this scenario, or the ID's activity in it.")
@click.option("--downstream", is_flag=True, help="What depends on the ID, and not what it came from.")
@click.option("--depth", type=click.IntRange(0), help="Follow this many derivations.  [default: all]")
@as_of_option
@all_versions_option
@kind_option
def export(lab: Provenance, output: Path | None, **arguments: Any) -> None:
    """Write out everything, a scenario or one result's lineage.

    A dump is the whole store. It is the backup, and `provtrace import` restores it into any engine.
    """
    if output and str(output) != "-":
        lab.export(output=output, **arguments)
    elif sys.stdout.isatty():
        lab.export(output=(written := io.BytesIO()), **arguments)
        sys.stdout.buffer.write(for_output(written.getvalue(), sys.stdout.buffer))
    else:
        lab.export(output=sys.stdout.buffer, **arguments)
