"""The `emit` and `flush` commands."""

import os
import sys
import time

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.options import assignments
from provtrace.cli.output import note
from provtrace.library.provenance import Provenance
from provtrace.wording import counted

_WATCH_SECONDS = 2


@library_command("scenario")
@click.argument("key", metavar="SERVICE.PROCESS")
@click.argument("body", required=False)
@click.option("--input", "-i", "inputs", multiple=True, metavar="ID", help="The id of an input.")
@click.option("--output", "-o", "outputs", multiple=True, metavar="ID", help="The id of an output.")
@click.option(
    "--parameter", "-p", "parameters", multiple=True, metavar="NAME=VALUE", help="A parameter to record."
)
def emit(
    lab: Provenance,
    key: str,
    body: str | None,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    parameters: tuple[str, ...],
) -> None:
    """Send one message, and wait until the broker or the server has it.

    BODY is JSON, or - for standard input. Without it, the options make a body with the present time.
    With no broker and no server set, the message goes to the spool.
    """
    if (body is None) != bool(inputs or outputs or parameters):
        raise click.UsageError("Give either a BODY, or --input, --output and --parameter.")
    content = (
        None
        if body is None
        else sys.stdin.buffer.read(lab.settings.max_message_bytes + 1)
        if body == "-"
        else os.fsencode(body)
    )
    lab.emit(key, content, inputs=inputs, outputs=outputs, parameters=assignments(parameters))


@library_command()
@click.option("--watch", is_flag=True, help="Keep sending what arrives, until interrupted.")
@click.option("--meant-for", metavar="URL", help="Send what waits for this mistyped or former server too.")
@click.option("--all-killed", is_flag=True, help="Take the open steps on other hosts to have been killed.")
def flush(lab: Provenance, watch: bool, meant_for: str | None, all_killed: bool) -> None:
    """Finish the steps that were killed, and send what waits in the spool."""
    reported: list[str] = []
    while True:
        report = lab.flush(meant_for=meant_for, all_killed=all_killed)
        if report.finished:
            click.echo(f"{counted(report.finished, 'killed step')} finished.")
        sent, problems = report.sent, report.problems
        if problems != reported:
            for problem in (reported := problems):
                note(problem)
        if sent or not (problems or watch):
            click.echo(f"{counted(sent, 'message')} sent.")
        if not watch:
            sys.exit(bool(problems))
        time.sleep(_WATCH_SECONDS)
