"""demo."""

import shlex
import shutil
import sys
from contextlib import closing
from pathlib import Path

import click
from msgspec.structs import replace

from provtrace.cli.listing import print_parts
from provtrace.cli.options import command
from provtrace.cli.output import counted
from provtrace.cli.reading import store_flag
from provtrace.demo import CORRUPTED, campaign, layers
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.ingest.messages import ingest
from provtrace.schema.identity import Kind
from provtrace.service import run_service
from provtrace.settings import Settings, without_password
from provtrace.store import open_store


@command("host", "port", "allow_anonymous")
@click.option("--serve/--no-serve", default=True, help="Serve the API afterwards, which is the default.")
def demo(settings: Settings, serve: bool) -> None:
    """Record a small lattice-QCD campaign, ask about it and serve it.

    History is never erased, so the campaign goes to a database of its own unless --store is passed.
    """
    address = store_flag() or f"sqlite://{Path(settings.home, 'demo.db').expanduser().absolute()}"
    settings, shown = replace(settings, store=address, broker=None), without_password(address)
    with closing(open_store(address)) as store:
        messages = list(campaign())
        ingest(store, [*messages, *layers()], settings)
        click.echo(f"Recorded {counted(len(messages), 'message')} in {shown}\n")
        click.echo(f"The configuration {CORRUPTED} turns out to be corrupted. What did it touch?\n")
        graph = Graph(store)
        print_parts(graph, f"Downstream of {CORRUPTED}", Walk(True)(graph, [Kind.ENTITY.uid(CORRUPTED)]))
    # With a spool of its own, so that the user's waiting messages are neither taken nor mentioned.
    spool = Path(settings.home, "demo-spool").expanduser().absolute()
    click.echo("\nAsk more in another shell, as docs/tutorial.md does:")
    click.echo(f"  export PROVTRACE_STORE={shlex.quote(shown)} PROVTRACE_SPOOL={shlex.quote(str(spool))}")
    click.echo(f"  {'provtrace' if shutil.which('provtrace') else shlex.quote(sys.argv[0])} who {CORRUPTED}")
    if serve:
        query = f'{{entity(id:"{CORRUPTED}"){{id,wasGeneratedBy{{id,parameters}}}}}}'
        click.echo(f"  curl -g 'http://localhost:{settings.port}/graphql?query={query}'")
        click.echo(f"Or look at it: http://localhost:{settings.port}/\n")
        run_service(settings, collect=False, api=True)
