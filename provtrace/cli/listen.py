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
    """Collect more scenarios from now on, without a restart.

    A SCENARIO is the name of an exchange, or a pattern such as 'scn-*'.
    """
    with closing(open_store(settings.store_address)) as store:
        for name in names:
            if stop:
                unsubscribe(store, settings, name)
                note(f"No longer listening to {name}.")
            else:
                standing = subscribe(store, settings, name)
                verb = "Listening to" if standing.state == "listening" else "Waiting for the exchange"
                note(f"{verb} {name}. {standing.cause or ''}".rstrip())
