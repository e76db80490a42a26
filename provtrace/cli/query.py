"""query."""

import sys

import click

from provtrace.cli.options import assignments, command
from provtrace.cli.output import print_json
from provtrace.cli.reading import open_graph
from provtrace.settings import Settings


@command()
@click.argument("graphql")
@click.option("--variable", "-v", "variables", multiple=True, metavar="NAME=VALUE", help="A query variable.")
@click.option("--json", is_flag=True, expose_value=False, help="The response is JSON anyway.")
def query(settings: Settings, graphql: str, variables: tuple[str, ...]) -> None:
    """Print the response to a GraphQL query.

    With - for GRAPHQL, the query is read from standard input.
    """
    from provtrace.api.executor import Executor  # slow to import, and --help does not need it

    if graphql == "-":
        graphql = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    with open_graph(settings) as graph:
        response = Executor(graph.store, settings)(graphql, assignments(variables))
    print_json(response)
    sys.exit("errors" in response)
