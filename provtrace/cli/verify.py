"""The command `verify`."""

import sys

import click
from rich.console import Console
from rich.progress import Progress

from provtrace.cli.connecting import library_command
from provtrace.cli.listing import (
    SHOWN,
    labels,
    print_nodes,
    print_omitted,
)
from provtrace.cli.options import json_option
from provtrace.cli.output import heading, print_json, table
from provtrace.library.provenance import Provenance
from provtrace.questions.verify import Stale
from provtrace.wording import counted


@library_command()
@click.argument("ids", metavar="[ID|PATH]...", nargs=-1)
@json_option
def verify(lab: Provenance, ids: tuple[str, ...], as_json: bool) -> None:
    """Reread recorded files, and list what is missing, changed or stale.

    It checks the given results and their histories, or else every file. Exits with 1 if anything is wrong.
    """
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Reading", total=None)
        found = lab.verify(
            *ids, progress=lambda done, total: progress.update(task, completed=done, total=total)
        )
    if as_json:
        print_json(found)
    else:
        faults = {"Missing": found.missing, "Changed": found.changed, "Unreadable": found.unreadable}
        sizes = {name: len(files) for name, files in faults.items()} | {"Stale": len(found.stale)}
        counts = [f"{size:,} {name.lower()}" for name, size in sizes.items() if size]
        heading(", ".join([f"{counted(found.intact, 'file')} intact", *counts]))
        for title, files in {**faults, "No checksum to compare": found.unchecked}.items():
            print_nodes(title, files)
        if found.stale:
            heading("Stale")
            table((stale.result.label, _causes(stale)) for stale in found.stale[:SHOWN])
            print_omitted(len(found.stale) - SHOWN)
    sys.exit(not found.ok)


def _causes(stale: Stale) -> str:
    causes = {"newer": stale.inputs, "from a failed step": stale.partial}
    doubts = [f"uncertain: {stale.result.uncertain}"] * bool(stale.result.uncertain)
    return "; ".join([f"{name}: {labels(found)}" for name, found in causes.items() if found] + doubts)
