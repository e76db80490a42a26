"""query."""

import sys
from typing import Any

import click
import msgspec

from provtrace.cli.options import command, json_option, split_assignment
from provtrace.cli.output import print_json, table
from provtrace.cli.reading import open_graph
from provtrace.errors import UsageError
from provtrace.settings import Settings


@command()
@click.argument("text", metavar="QUERY")
@click.option("--sparql", "language", flag_value="sparql", help="It is SPARQL, over the PROV-O view.")
@click.option("--sql", "language", flag_value="sql", help="It is SQL, over the views of an SQLite store.")
@click.option("--cypher", "language", flag_value="cypher", help="It is Cypher, over a Neo4j store.")
@click.option(
    "--variable", "-v", "texts", multiple=True, metavar="NAME=TEXT", help="A variable that is text."
)
@click.option("--variables", default="{}", metavar="JSON", help="Variables of any type.")
@json_option
def query(
    settings: Settings, text: str, language: str | None, texts: tuple[str, ...], variables: str, as_json: bool
) -> None:
    """Print the answer to a query in GraphQL, SPARQL, SQL or Cypher.

    With - for QUERY, it is read from standard input. Nothing can be changed by a query.
    """
    try:
        values = msgspec.json.decode(variables, type=dict) | dict(map(split_assignment, texts))
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"--variables is not a JSON object: {error}") from error
    if text == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    with open_graph(settings) as graph:  # each language's library is slow to import, so only one is
        if language == "sql":
            from provtrace.questions import sql
            from provtrace.store.sqlite import SqliteStore

            if not isinstance(graph.store, SqliteStore):
                raise UsageError("--sql needs an SQLite store. `export --format dump` and `import` make one.")
            _print_rows(*sql.ask(graph.store.path, text), as_json)
        elif language == "cypher":
            if not hasattr(graph.store, "cypher"):
                raise UsageError("--cypher needs a Neo4j store.")
            columns, rows = graph.store.cypher(text, values)
            _print_rows(columns, rows, as_json)
        elif language == "sparql":
            from provtrace.graph import extract
            from provtrace.questions import sparql
            from provtrace.writers import prov

            answer = sparql.ask(lambda: prov.write(graph, extract.everything(graph), "turtle"), text)
            if as_json or "results" not in answer:
                print_json(answer)
            else:
                names = answer["head"]["vars"]
                _print_rows(
                    names,
                    [[row.get(n, {}).get("value") for n in names] for row in answer["results"]["bindings"]],
                )
        else:
            from provtrace.api.executor import Executor

            print_json(response := Executor(graph.store, settings)(text, values))
            sys.exit("errors" in response)


def _print_rows(columns: list[str], rows: list[Any], as_json: bool = False) -> None:
    if as_json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        table([columns, *rows], 0)
