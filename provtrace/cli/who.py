"""who."""

import click

from provtrace.cli import listing
from provtrace.cli.options import command, json_option
from provtrace.cli.output import heading, note, print_json, table
from provtrace.cli.reading import Naming, naming_options, open_graph
from provtrace.questions import who as question
from provtrace.schema.identity import Kind
from provtrace.settings import Settings


@command()
@click.argument("id", metavar="ID|PATH")
@json_option
@naming_options
def who(settings: Settings, id: str, as_json: bool, naming: Naming) -> None:
    """List who was involved in a result, and how."""
    with open_graph(settings) as graph:
        contributors = question.who(graph, naming.find(graph, id, (Kind.ENTITY, Kind.ACTIVITY)).uids)
    if as_json:
        print_json({"contributors": listing.as_json(contributors)})
        return
    if not contributors:
        note(f"No step or author is recorded for {id}.")
    for title, group in question.by_group(contributors).items():
        heading(title)
        table(
            (
                None if place else each.agent.id,
                f"{deed.role} {deed.what}",
                f"{len(deed.nodes):,}x",
                listing.some([*map(listing.label, deed.nodes)], 2),
            )
            for each in group
            for place, deed in enumerate(each.deeds)
        )
