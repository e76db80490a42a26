"""The command `who`."""

from typing import Any

import click

from provtrace.cli.connecting import library_command, which_options
from provtrace.cli.listing import labels
from provtrace.cli.options import all_versions_option, json_option, order_option
from provtrace.cli.output import heading, note, print_json, table
from provtrace.library.provenance import Provenance
from provtrace.questions.answers import Node


@library_command()
@click.argument("id", metavar="ID|PATH")
@all_versions_option
@order_option
@json_option
@which_options
def who(lab: Provenance, id: str, as_json: bool, **which: Any) -> None:
    """List who was involved in a result, and how."""
    answer = lab.who(id, **which)
    if as_json:
        print_json(answer)
        return
    if not answer.contributors:
        note(f"No agent or author is recorded for {id}.")
    for title, group in answer.by_group().items():
        heading(title)
        table(
            (
                None if place else each.agent.id,
                f"{deed.role} {deed.what}",
                f"{len(deed.nodes):,}x",
                labels(deed.nodes, 2),
                _doubt(deed.nodes),
            )
            for each in group
            for place, deed in enumerate(each.deeds)
        )


def _doubt(nodes: list[Node]) -> str | None:
    doubts = [node.uncertain for node in nodes if node.uncertain]
    share = "" if len(doubts) == len(nodes) else f"{len(doubts):,} "
    return f"{share}uncertain: {doubts[0]}" if doubts else None
