"""The command `harvest`."""

import sys
from pathlib import Path

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.listing import (
    SHOWN,
    print_omitted,
)
from provtrace.cli.options import json_option
from provtrace.cli.output import heading, note, print_json, table
from provtrace.library.provenance import Provenance
from provtrace.library.transferring import HarvestedRun
from provtrace.readers.rules import shipped
from provtrace.schema.files import from_here
from provtrace.wording import counted, some


@library_command("scenario")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--rules", "names", multiple=True, metavar="FILE", help=f"Rules, or one of: {', '.join(shipped())}."
)
@click.option("--dry-run", is_flag=True, help="Record nothing, and list the files that no rule matched.")
@json_option
def harvest(lab: Provenance, folder: Path, names: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Record the runs that a folder's logs and files tell of.

    With no rules given here or in the settings, the shipped ones apply.
    """
    found = lab.harvest(folder, rules=names, dry_run=dry_run)
    runs, faults = found.runs, found.faults
    found.unmatched = unmatched = [from_here(Path(path)) for path in found.unmatched]
    if as_json:
        print_json(found)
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


def _row(run: HarvestedRun) -> tuple[str | None, ...]:
    inputs, outputs = (
        some([e.get("name") or e["id"] for e in group]) or "nothing" for group in (run.inputs, run.outputs)
    )
    return run.id, f"{inputs} -> {outputs}", "joins the recorded run" if run.was_recorded else None
