"""The command `query`."""

import sys

import click
import msgspec

from provtrace.cli.connecting import library_command
from provtrace.cli.options import json_option, split_assignment
from provtrace.cli.output import print_json, table
from provtrace.library.provenance import Provenance


@library_command()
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
    lab: Provenance, text: str, language: str | None, texts: tuple[str, ...], variables: str, as_json: bool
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
    if language in ("sql", "cypher"):
        rows = lab.sql(text) if language == "sql" else lab.cypher(text, values)
        print_json(list(rows)) if as_json else table([rows.columns, *rows.rows], 0)
    elif language == "sparql":
        answer = lab.sparql(text)
        if as_json or "results" not in answer:
            print_json(answer)
        else:
            names, bindings = answer["head"]["vars"], answer["results"]["bindings"]
            table([names, *([row.get(name, {}).get("value") for name in names] for row in bindings)], 0)
    else:
        print_json(response := lab.query(text, values))
        sys.exit("errors" in response)
