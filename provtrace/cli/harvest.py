"""harvest."""

import sys
from pathlib import Path

import click

from provtrace.cli.listing import SHOWN, print_omitted, short, some
from provtrace.cli.options import command, json_option
from provtrace.cli.output import counted, heading, note, print_json, table
from provtrace.cli.reading import open_graph
from provtrace.graph.view import Graph
from provtrace.ingest.messages import ingest
from provtrace.readers.harvest import Harvest, Harvested
from provtrace.readers.rules import load_rules, shipped
from provtrace.schema.files import as_text
from provtrace.settings import Settings


@command("scenario")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--rules", "names", multiple=True, metavar="FILE", help=f"Rules, or one of: {', '.join(shipped())}."
)
@click.option("--dry-run", is_flag=True, help="Record nothing, and list the files that no rule matched.")
@json_option
def harvest(settings: Settings, folder: Path, names: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Record the runs that a folder's logs and files tell of.

    With no rules given here or in the settings, the shipped ones apply.
    """
    rules = [
        rule
        for name in names or ([settings.rules] if settings.rules else shipped())
        for rule in load_rules(name)
    ]
    runs = []
    with open_graph(settings) as graph:
        harvesting = Harvest(folder, rules, Graph(graph.store), settings)
        for run in harvesting.runs():
            rejected = [] if dry_run else ingest(graph.store, run.messages, settings)
            harvesting.faults += [f"{run.source}: {message.reason}" for message in rejected]
            runs.append(run._replace(messages=[]))
    unmatched = [short(path.as_uri()) for path in harvesting.unmatched]
    faults = [*map(as_text, harvesting.faults)]
    if as_json:
        print_json({"runs": [*map(_as_json, runs)], "unmatched": unmatched, "faults": faults})
    else:
        done = "would be recorded" if dry_run else "recorded"
        left = f"{len(faults):,} unreadable, {counted(len(unmatched), 'file')} unmatched"
        heading(f"{counted(len(runs), 'run')} {done}, {left}")
        table(map(_row, runs[:SHOWN]))
        print_omitted(len(runs) - SHOWN)
        if dry_run and unmatched:
            heading("No rule matched")
            table([name] for name in unmatched[:SHOWN])
            print_omitted(len(unmatched) - SHOWN)
        for fault in faults:
            note(fault)
    sys.exit(bool(faults))


def _as_json(run: Harvested) -> dict[str, object]:
    shown = {key: getattr(run, key) for key in ("service", "id", "inputs", "outputs", "parameters")}
    return {"source": as_text(run.source), **shown, "wasRecorded": run.was_recorded}


def _row(run: Harvested) -> tuple[str | None, ...]:
    inputs, outputs = (
        some([e.get("name") or e["id"] for e in group]) or "nothing" for group in (run.inputs, run.outputs)
    )
    return run.id, f"{inputs} -> {outputs}", "joins the recorded run" if run.was_recorded else None
