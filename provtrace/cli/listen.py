"""The command `listen`."""

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.output import note
from provtrace.library.provenance import Provenance


@library_command()
@click.argument("names", metavar="SCENARIO...", nargs=-1, required=True)
@click.option("--stop", is_flag=True, help="Stop collecting them. What is stored stays.")
def listen(lab: Provenance, names: tuple[str, ...], stop: bool) -> None:
    """Collect more scenarios from now on, without a restart.

    A SCENARIO is the name of an exchange, or a pattern such as 'scn-*'.
    """
    for name in names:
        if stop:
            lab.stop_listening(name)
            note(f"No longer listening to {name}.")
        else:
            standing = lab.listen(name)
            verb = "Listening to" if standing.state == "listening" else "Waiting for the exchange"
            note(f"{verb} {name}. {standing.cause or ''}".rstrip())
