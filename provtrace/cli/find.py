"""The commands `find` and `search`."""

from typing import Any

import click

from provtrace.cli.connecting import kind_option, library_command
from provtrace.cli.criteria import criteria_options
from provtrace.cli.listing import print_found, print_nodes
from provtrace.cli.options import json_option, limit_option, order_option
from provtrace.cli.output import note, print_json
from provtrace.library.options import Order
from provtrace.library.provenance import Provenance
from provtrace.schema.files import as_text


@library_command()
@click.argument("id", required=False)
@kind_option
@criteria_options
@order_option
@limit_option
@json_option
def find(lab: Provenance, as_json: bool, **where: Any) -> None:
    """Find entities, activities and agents.

    An entity is found by a parameter, scenario, agent or status if the step that generated it has that.
    """
    found = lab.find(**where)
    print_json(found) if as_json else print_found("Found", found, where["limit"])


@library_command()
@click.argument("text")
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=50,
    help="The most matches by each of id, name, type, path and parameter.  [default: 50]",
)
@order_option
@json_option
def search(lab: Provenance, text: str, limit: int, order: Order, as_json: bool) -> None:
    """Search ids, names, types, paths and parameters by their start."""
    matches = lab.search(as_text(text), limit=limit, order=order)
    if as_json:
        print_json(matches)
        return
    print_nodes(f"{len(matches.nodes):,} found", matches.nodes)
    if not (matches.nodes and matches.is_complete):
        note(
            "There are more. Type more of it, or raise --limit."
            if matches.nodes
            else "Nothing starts like this."
        )
