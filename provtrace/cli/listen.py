"""listen."""

from contextlib import closing

import click

from provtrace.cli.options import command
from provtrace.cli.output import note
from provtrace.collector.scenarios import subscribe, unsubscribe
from provtrace.settings import Settings
from provtrace.store import open_store


@command()
@click.argument("names", metavar="SCENARIO...", nargs=-1, required=True)
@click.option("--stop", is_flag=True, help="Stop collecting them. What is stored stays.")
def listen(settings: Settings, names: tuple[str, ...], stop: bool) -> None:
    """Collect more scenarios from now on, without a restart."""
    with closing(open_store(settings.store_address)) as store:
        for name in names:
            (unsubscribe if stop else subscribe)(store, settings, name)
            note(f"{'No longer listening' if stop else 'Listening'} to {name}.")
