"""The command `import`."""

import sys

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.options import json_option
from provtrace.cli.output import note, print_json
from provtrace.cli.progress import reading_progress
from provtrace.library.provenance import Provenance
from provtrace.wording import counted


@library_command("scenario", "rules", name="import")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@click.option("--publish", is_flag=True, help="Send through the broker, instead of writing to the store.")
@json_option
def import_(lab: Provenance, files: tuple[str, ...], publish: bool, as_json: bool) -> None:
    """Bring in workflow projects, messages, traces, PROV, logs, templates or a dump.

    Each file's format is recognised. A folder is searched for the records of Snakemake, Nextflow, CWL and DVC,
    and for RO-Crates. Importing again adds only what is new. A message that names no exchange goes to --scenario.
    """
    with reading_progress() as progress:
        sources = [sys.stdin.buffer if name == "-" else name for name in files]
        report = lab.import_files(*sources, publish=publish, progress=progress)
    for fault in report.faults + report.left_out:
        note(fault)
    if as_json:
        print_json(
            {
                "accepted": report.accepted,
                "rejected": report.rejected,
                "unreadableFiles": report.unreadable_files,
            }
            | ({"retracted": report.retracted} if report.retracted else {})
            | ({"leftOut": report.left_out} if report.left_out else {})
        )
    else:
        done, failed = ("published", "not sent") if publish else ("stored", "rejected")
        click.echo(f"{counted(report.accepted, 'record')} {done}, {report.rejected:,} {failed}.")
        if report.rejected and not publish:
            note("See: provtrace rejected")
    sys.exit(report.rejected + report.unreadable_files > 0)
