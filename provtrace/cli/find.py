"""The commands `find` and `search`."""

from typing import Any

import click

from provtrace.cli.connecting import kind_option, library_command
from provtrace.cli.criteria import criteria_options
from provtrace.cli.listing import print_found, print_nodes
from provtrace.cli.options import json_option, limit_option, order_option
from provtrace.cli.output import heading, note, print_json, table
from provtrace.library.provenance import Provenance
from provtrace.questions.search import KIND_NAMES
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
@click.argument("words", nargs=-1, required=True)
@click.option(
    "--kind", type=click.Choice([*KIND_NAMES], case_sensitive=False), help="Only things of this kind."
)
@criteria_options
@click.option("--limit", type=click.IntRange(1), default=50, help="The size of a page.  [default: 50]")
@click.option("--after", metavar="CURSOR", help="Go on from the page that gave this.")
@order_option
@json_option
def search(lab: Provenance, words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Search ids, names, paths, types and commands for words, or for their starts."""
    matches = lab.search(as_text(" ".join(words)), **options)
    if as_json:
        print_json(matches)
        return
    for title, names in {"Scenarios": matches.scenarios, "Templates": matches.templates}.items():
        if names:
            heading(title)
            table([name] for name in names)
    print_nodes(f"{len(matches.nodes):,} found", matches.nodes, limit=options["limit"])
    if matches.cursor:
        note(f"There may be more. Add a word, raise --limit, or go on with: --after {matches.cursor}")
    elif not matches.size:
        note("Nothing has these words.")
