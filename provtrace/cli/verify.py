"""verify."""

import sys

import click
from rich.console import Console
from rich.progress import Progress

from provtrace.cli import listing
from provtrace.cli.listing import SHOWN, label, print_nodes, print_omitted, some
from provtrace.cli.options import command, json_option
from provtrace.cli.output import counted, heading, print_json, table
from provtrace.cli.reading import Naming, open_graph
from provtrace.questions.verify import verify as reread
from provtrace.settings import Settings


@command()
@click.argument("ids", metavar="[ID|PATH]...", nargs=-1)
@json_option
def verify(settings: Settings, ids: tuple[str, ...], as_json: bool) -> None:
    """Reread recorded files, and list what is missing, changed or stale.

    It checks the given results and their histories, or else every file. Exits with 1 if it finds any.
    """
    console = Console(stderr=True)
    with open_graph(settings) as graph:
        results = [uid for id in ids for uid in Naming("entity", None, None).find(graph, id).uids]
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task("Reading", total=None)
            found = reread(
                graph, results, lambda done, total: progress.update(task, completed=done, total=total)
            )
        faults = {"Missing": found.missing, "Changed": found.changed, "Unreadable": found.unreadable}
        if as_json:
            print_json(listing.as_json(found))
        else:
            sizes = {name: len(files) for name, files in faults.items()} | {"Stale": len(found.stale)}
            counts = [f"{size:,} {name.lower()}" for name, size in sizes.items() if size]
            heading(", ".join([f"{counted(found.intact, 'file')} intact", *counts]))
            for title, files in {**faults, "No checksum to compare": found.unchecked}.items():
                print_nodes(graph, title, files)
            if found.stale:
                heading("Stale")
                table(
                    (label(s.result), f"newer: {some([*map(label, s.inputs)])}") for s in found.stale[:SHOWN]
                )
                print_omitted(len(found.stale) - SHOWN)
    sys.exit(any(faults.values()) or bool(found.stale))
