"""import."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from provtrace.cli.options import command, json_option
from provtrace.cli.output import counted, note, print_json, printable
from provtrace.errors import BadFile, Unstorable
from provtrace.formats.recognise import read
from provtrace.ingest.messages import ingest
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.items import Facts, Item, weight
from provtrace.settings import Settings
from provtrace.store import open_store
from provtrace.transport.batch import batched
from provtrace.transport.publisher import Publisher

Messages = list[Item]
Sink = Callable[[Messages], list[str]]
"""Takes a batch, and returns a line on each message that did not make it."""

_FAULTS_SHOWN = 10


@command("scenario", "rules", name="import")
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True)
)
@click.option("--publish", is_flag=True, help="Send through the broker, instead of writing to the store.")
@json_option
def import_(settings: Settings, files: tuple[str, ...], publish: bool, as_json: bool) -> None:
    """Bring in messages, traces, PROV, logs, templates or a dump.

    Each file's format is recognised, and importing it twice changes nothing. A message that names no
    exchange goes to --scenario.
    """
    tally: Counter[str] = Counter(accepted=0, rejected=0, unreadableFiles=0)
    with (_broker if publish else _store)(settings) as sink:
        for name in files:
            try:
                _import_file(name, sink, settings, tally)
            except (BadFile, Unstorable) as error:
                note(str(error) if isinstance(error, BadFile) else f"{name}: {error}")
                tally["unreadableFiles"] += 1
    if as_json:
        print_json(dict(tally))
    else:
        done, failed = ("published", "not sent") if publish else ("stored", "rejected")
        click.echo(f"{counted(tally['accepted'], 'record')} {done}, {tally['rejected']:,} {failed}.")
        if tally["rejected"] and not publish:
            note("See: provtrace rejected")
    sys.exit(tally["rejected"] + tally["unreadableFiles"] > 0)


def _import_file(name: str, sink: Sink, settings: Settings, tally: Counter[str]) -> None:
    with click.open_file(name, "rb") as file, _progress(name, file) as advance:
        for batch in batched(read(file, name, settings), settings.batch_size, weight):
            faults = sink(batch)
            for fault in faults[: max(0, _FAULTS_SHOWN - tally["rejected"])]:
                note(fault)
            tally.update(accepted=len(batch) - len(faults), rejected=len(faults))
            advance(len(batch))


@contextmanager
def _store(settings: Settings) -> Iterator[Sink]:
    with closing(open_store(settings.store_address)) as store:
        yield lambda batch: [_fault(m.routing_key, m.reason) for m in ingest(store, batch, settings)]


@contextmanager
def _broker(settings: Settings) -> Iterator[Sink]:
    with Publisher(settings.require_broker(), settings.broker_timeout) as publisher:
        yield partial(_publish, publisher)


def _publish(publisher: Publisher, batch: Messages) -> list[str]:
    if any(isinstance(item, Facts) for item in batch):
        raise BadFile("Only messages can be published. Import this file without --publish.")
    envelopes = [item for item in batch if isinstance(item, Envelope)]
    refusals = zip(envelopes, publisher.send(envelopes), strict=True)
    unreadable = [item.reason for item in batch if isinstance(item, Unreadable)]
    return unreadable + [_fault(envelope.routing_key, reason) for envelope, reason in refusals if reason]


def _fault(routing_key: str, reason: str) -> str:
    return f"{routing_key[:255]}: {reason}" if routing_key else reason


@contextmanager
def _progress(name: str, file: IO[bytes]) -> Iterator[Callable[[int], None]]:
    console = Console(stderr=True)
    size = Path(name).stat().st_size if name != "-" and file.seekable() else None
    label = TextColumn("{task.description}", markup=False)
    count = TextColumn("{task.fields[messages]:,} messages")
    columns = label, BarColumn(), TaskProgressColumn(), count, TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(printable(Path(name).name), total=size, messages=0)

        def advance(messages: int) -> None:
            so_far = progress.tasks[task].fields["messages"] + messages
            progress.update(task, completed=file.tell() if size else 0, messages=so_far)

        yield advance
