"""query."""

import sys

import click
import msgspec

from provtrace.cli.options import command, split_assignment
from provtrace.cli.output import print_json
from provtrace.cli.reading import open_graph
from provtrace.settings import Settings


@command()
@click.argument("graphql")
@click.option(
    "--variable", "-v", "texts", multiple=True, metavar="NAME=TEXT", help="A variable that is text."
)
@click.option("--variables", default="{}", metavar="JSON", help="Variables of any type.")
@click.option("--json", is_flag=True, expose_value=False, help="The response is JSON anyway.")
def query(settings: Settings, graphql: str, texts: tuple[str, ...], variables: str) -> None:
    """Print the response to a GraphQL query.

    With - for GRAPHQL, the query is read from standard input.
    """
    from provtrace.api.executor import Executor  # slow to import, and --help does not need it

    try:
        values = msgspec.json.decode(variables, type=dict) | dict(map(split_assignment, texts))
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"--variables is not a JSON object: {error}") from error
    if graphql == "-":
        graphql = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    with open_graph(settings) as graph:
        response = Executor(graph.store, settings)(graphql, values)
    print_json(response)
    sys.exit("errors" in response)
