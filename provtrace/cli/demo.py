"""The command `demo`."""

import io
import shlex
import shutil
import sys
from pathlib import Path

import click
from msgspec.structs import replace

from provtrace.cli.connecting import store_flag
from provtrace.cli.listing import print_found
from provtrace.cli.options import command
from provtrace.cli.output import note
from provtrace.connection import open_library
from provtrace.demo import CORRUPTED, PLANS, campaign
from provtrace.schema.access import TOKEN_PREFIX
from provtrace.service import run_service
from provtrace.settings import Settings, without_password
from provtrace.wording import counted


@command("host", "port", "allow_anonymous")
@click.option("--serve/--no-serve", default=True, help="Serve the API afterwards, which is the default.")
def demo(settings: Settings, serve: bool) -> None:
    """Record a small lattice-QCD campaign, ask about it and serve it.

    History is never erased, so the campaign goes to a database of its own unless --store is passed.
    """
    address = store_flag() or f"sqlite://{Path(settings.home, 'demo.db').expanduser().absolute()}"
    # With a spool of its own, so that the user's waiting messages are neither taken nor mentioned.
    spool = Path(settings.home, "demo-spool").expanduser().absolute()
    settings = replace(
        settings, store=address, server=None, broker=None, require_token=False, spool=str(spool)
    )
    if (settings.token or "").startswith(TOKEN_PREFIX):  # it is for the team's server
        settings = replace(settings, token=None)
    shown = without_password(address)
    with open_library(settings, True, note) as lab:
        messages = io.BytesIO(b"\n".join(message.to_json() for message in campaign()))
        recorded = lab.import_files(messages).accepted
        lab.import_files(*PLANS)
        click.echo(f"Recorded {counted(recorded, 'message')} in {shown}\n")
        click.echo(f"The configuration {CORRUPTED} turns out to be corrupted. What did it touch?\n")
        print_found(f"Downstream of {CORRUPTED}", lab.downstream(CORRUPTED))
    click.echo("\nAsk more in another shell, as docs/tutorial.md does:")
    click.echo(f"  export PROVTRACE_STORE={shlex.quote(shown)} PROVTRACE_SPOOL={shlex.quote(str(spool))}")
    click.echo(f"  {'provtrace' if shutil.which('provtrace') else shlex.quote(sys.argv[0])} who {CORRUPTED}")
    if serve:
        query = f'{{entity(id:"{CORRUPTED}"){{id,wasGeneratedBy{{id,parameters}}}}}}'
        click.echo(f"  curl -g 'http://localhost:{settings.port}/graphql?query={query}'")
        click.echo(f"Or look at it: http://localhost:{settings.port}/\n")
        run_service(settings, collect=False, api=True)
