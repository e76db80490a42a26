"""The `emit` and `flush` commands."""

import os
import sys
import time
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from provtrace.cli.options import assignments, command
from provtrace.cli.output import counted, note
from provtrace.errors import ProvtraceError, UsageError
from provtrace.schema.envelope import KEY_SUFFIX, Envelope
from provtrace.schema.facts import facts_of
from provtrace.schema.parse import parse_body
from provtrace.schema.times import iso, now
from provtrace.settings import Settings, load_settings
from provtrace.transport.flush import flush as flush_spool
from provtrace.transport.flush import open_sender
from provtrace.transport.publisher import unsendable
from provtrace.transport.spool import Spool

_WATCH_SECONDS = 2


@command("scenario")
@click.argument("key", metavar="SERVICE.PROCESS")
@click.argument("body", required=False)
@click.option("--input", "-i", "inputs", multiple=True, metavar="ID", help="The id of an input.")
@click.option("--output", "-o", "outputs", multiple=True, metavar="ID", help="The id of an output.")
@click.option(
    "--parameter", "-p", "parameters", multiple=True, metavar="NAME=VALUE", help="A parameter to record."
)
def emit(
    settings: Settings,
    key: str,
    body: str | None,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    parameters: tuple[str, ...],
) -> None:
    """Send one message, and wait until the broker or the server has it.

    BODY is JSON, or - for standard input. Without it, the options make a body with the present time.
    With neither of those set, the message goes to the spool.
    """
    if (body is None) != bool(inputs or outputs or parameters):
        raise click.UsageError("Give either a BODY, or --input, --output and --parameter.")
    if body is None:
        activity = {"parameters": assignments(parameters)}
        content = msgspec.json.encode(
            {"timestamp": iso(now()), "input": inputs, "output": outputs, "activity": activity}
        )
    else:
        content = sys.stdin.buffer.read(settings.max_message_bytes + 1) if body == "-" else os.fsencode(body)
    _, canonical = parse_body(content, settings.max_message_bytes)
    envelope = Envelope(settings.scenario, key.removesuffix(KEY_SUFFIX) + KEY_SUFFIX, canonical)
    envelope = envelope.masked(settings.not_secret)
    facts_of(envelope, settings)  # refuse here what the collector would reject later, unseen
    if reason := unsendable(envelope):
        raise ProvtraceError(reason)

    spool = Spool.of(settings)
    path = spool.put(envelope)
    if settings.broker or settings.server:
        with open_sender(settings, settings.broker_timeout) as sender:
            if problems := flush_spool(spool, [path], sender).problems():
                raise ProvtraceError("\n".join(problems))


@command()
@click.option("--watch", is_flag=True, help="Keep sending what arrives, until interrupted.")
@click.option("--meant-for", metavar="URL", help="Send what waits for this mistyped or former server too.")
def flush(settings: Settings, watch: bool, meant_for: str | None) -> None:
    """Send the messages that wait in the spool to the broker or the server."""
    if not (settings.broker or settings.server):
        raise UsageError(
            "No broker is set, and no server. Pass --broker amqp://HOST or --server https://HOST."
        )
    spool = Spool.of(settings)
    try:
        former = Spool.of(replace(settings, server=load_settings({"server": meant_for}, {}).server))
    except UsageError as error:
        raise UsageError("--meant-for takes a server's URL, as `provtrace flush` prints it.") from error

    def routes(waiting: list[Path]) -> dict[Settings, list[Path]]:
        """The messages to send, under the settings that lead to their broker or server."""
        found = {replace(settings, broker=None): spool.for_server(waiting, or_unknown=not settings.broker)}
        if settings.broker:
            found[settings] = spool.for_broker(waiting)
        found[settings] = sorted({*found[settings], *former.for_server(waiting)})
        return {route: paths for route, paths in found.items() if paths}

    waiting = spool.waiting()
    for sentence in spool.describe(sorted(set(waiting).difference(*routes(waiting).values()))):
        note(sentence)
    reported: list[str] = []
    while True:
        sent, problems = 0, list[str]()
        for route, paths in routes(spool.waiting()).items():
            with open_sender(route) as sender:
                flushed = flush_spool(spool, paths, sender)
            sent, problems = sent + flushed.sent, problems + flushed.problems()
        if problems != reported:
            for problem in (reported := problems):
                note(problem)
        if sent or not (problems or watch):
            click.echo(f"{counted(sent, 'message')} sent.")
        if not watch:
            sys.exit(bool(problems))
        time.sleep(_WATCH_SECONDS)
