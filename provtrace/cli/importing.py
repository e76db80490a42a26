"""import."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

import click

from provtrace.cli.options import command, json_option
from provtrace.cli.output import counted, note, print_json
from provtrace.cli.progress import progress_of
from provtrace.errors import BadFile
from provtrace.ingest.messages import Prepared, commit
from provtrace.ingest.pipeline import Pipeline
from provtrace.ingest.reader import tune_interpreter
from provtrace.readers.recognise import read
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.items import Facts, Item, weight
from provtrace.schema.masking import mask
from provtrace.schema.rejection import rejection
from provtrace.settings import Settings
from provtrace.store import open_store
from provtrace.transport.batch import batched

_FAULTS_SHOWN = 10


class _Tally(Counter[str]):
    def add(self, batch: Sequence[Item], faults: list[str]) -> None:
        """`faults` has a line on each that did not make it."""
        for fault in faults[: max(0, _FAULTS_SHOWN - self["rejected"])]:
            note(fault)
        self.update(accepted=len(batch) - len(faults), rejected=len(faults))


Sink = Callable[[Sequence[Item]], None]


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
    tally = _Tally(accepted=0, rejected=0, unreadableFiles=0)
    with (_broker if publish else _store)(settings, tally) as sink:
        for name in files:
            try:
                _import_file(name, sink, settings)
            except BadFile as error:
                note(mask(str(error), settings.not_secret))
                tally["unreadableFiles"] += 1
    if as_json:
        print_json(dict(tally))
    else:
        done, failed = ("published", "not sent") if publish else ("stored", "rejected")
        click.echo(f"{counted(tally['accepted'], 'record')} {done}, {tally['rejected']:,} {failed}.")
        if tally["rejected"] and not publish:
            note("See: provtrace rejected")
    sys.exit(tally["rejected"] + tally["unreadableFiles"] > 0)


def _import_file(name: str, sink: Sink, settings: Settings) -> None:
    """What was read before a fault of the whole file is kept."""
    faults: list[BadFile] = []

    def until_a_fault(items: Iterator[Item]) -> Iterator[Item]:
        try:
            yield from items
        except BadFile as error:
            faults.append(error)

    with click.open_file(name, "rb") as file, progress_of(name, file) as advance:
        for batch in batched(until_a_fault(read(file, name, settings)), settings.batch_size, weight):
            sink(batch)
            advance(len(batch))
    if faults:
        raise faults[0]


@contextmanager
def _store(settings: Settings, tally: _Tally) -> Iterator[Sink]:
    def commit_one(batch: Sequence[Item], prepared: Prepared) -> None:
        tally.add(batch, [_fault(m.routing_key, m.reason) for m in commit(store, batch, prepared, settings)])

    tune_interpreter()
    with closing(open_store(settings.store_address)) as store, Pipeline(settings) as pipeline:
        yield lambda batch: pipeline.submit(batch, partial(commit_one, batch))


@contextmanager
def _broker(settings: Settings, tally: _Tally) -> Iterator[Sink]:
    def publish(batch: Sequence[Item]) -> None:
        if any(isinstance(item, Facts) for item in batch):
            raise BadFile("Only messages can be published. Import this file without --publish.")
        envelopes = [item.masked(settings.not_secret) for item in batch if isinstance(item, Envelope)]
        refusals = zip(envelopes, publisher.send(envelopes), strict=True)
        unreadable = [rejection(u, u.reason, settings).reason for u in batch if isinstance(u, Unreadable)]
        tally.add(
            batch, unreadable + [_fault(sent.routing_key, reason) for sent, reason in refusals if reason]
        )

    from provtrace.transport.publisher import Publisher  # slow to import, and seldom needed here

    with Publisher(settings.require_broker(), settings.broker_timeout) as publisher:
        yield publish


def _fault(routing_key: str, reason: str) -> str:
    return f"{routing_key[:255]}: {reason}" if routing_key else reason
