"""emit and flush."""

import os
import sys
import time
from collections import Counter
from pathlib import Path

import click
import msgspec

from provtrace.cli.options import assignments, command
from provtrace.cli.output import counted, note
from provtrace.cli.waiting import note_waiting
from provtrace.errors import BrokerUnavailable, ProvtraceError
from provtrace.schema.envelope import KEY_SUFFIX, Envelope
from provtrace.schema.facts import facts_of
from provtrace.schema.parse import parse_body
from provtrace.schema.times import iso, now
from provtrace.settings import Settings
from provtrace.transport.flush import flush as flush_spool
from provtrace.transport.publisher import Publisher, unsendable
from provtrace.transport.spool import Spool

_WATCH_SECONDS = 2


@command("scenario")
@click.argument("key", metavar="SERVICE.PROCESS")
@click.argument("body", required=False)
@click.option("--input", "-i", "inputs", multiple=True, metavar="ID", help="An input.")
@click.option("--output", "-o", "outputs", multiple=True, metavar="ID", help="An output.")
@click.option("--parameter", "-p", "parameters", multiple=True, metavar="NAME=VALUE", help="A parameter.")
def emit(
    settings: Settings,
    key: str,
    body: str | None,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    parameters: tuple[str, ...],
) -> None:
    """Send one message, and wait until a queue holds it.

    BODY is JSON, or - for standard input. Without it, the options make a body with the present time.
    With no broker set, the message goes to the spool.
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
    facts_of(envelope, settings)  # refuse here what the collector would reject out of sight
    if reason := unsendable(envelope):
        raise ProvtraceError(reason)

    spool = Spool.of(settings)
    path = spool.put(envelope)
    if settings.broker and (problems := _send(settings, spool, [path])):
        raise ProvtraceError("\n".join(problems))


@command()
@click.option("--watch", is_flag=True, help="Keep sending what arrives, until interrupted.")
def flush(settings: Settings, watch: bool) -> None:
    """Send the messages that wait in the spool to the broker."""
    settings.require_broker()
    spool = Spool.of(settings)
    waiting = spool.waiting()
    note_waiting(spool, set(waiting) - set(spool.for_broker(waiting)))
    reported: list[str] = []
    while True:
        waiting = spool.for_broker(spool.waiting())
        problems = _send(settings, spool, waiting)
        if problems != reported:
            for problem in (reported := problems):
                note(problem)
        if not problems and (waiting or not watch):
            click.echo(f"{counted(len(waiting), 'message')} sent.")
        if not watch:
            sys.exit(bool(problems))
        time.sleep(_WATCH_SECONDS)


def _send(settings: Settings, spool: Spool, paths: list[Path]) -> list[str]:
    """What went wrong, if anything."""
    try:
        with Publisher(settings.require_broker(), settings.broker_timeout) as publisher:
            reasons = Counter(flush_spool(spool, paths, publisher).values())
        problems = [f"{counted(count, 'message')} not sent: {reason}" for reason, count in reasons.items()]
    except BrokerUnavailable as error:
        problems = [str(error)]
    return problems and [*problems, f"What was not sent waits in {spool.folder} for: provtrace flush"]
