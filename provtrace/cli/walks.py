"""The commands `upstream` and `downstream`."""

from collections.abc import Callable
from typing import Any

import click

from provtrace.cli.connecting import kind_option, library_command
from provtrace.cli.criteria import criteria_options
from provtrace.cli.listing import SHOWN, print_columns, print_found
from provtrace.cli.options import (
    all_versions_option,
    as_of_option,
    column_option,
    json_option,
    limit_option,
    order_option,
)
from provtrace.cli.output import heading, note, print_json, table
from provtrace.library.provenance import Provenance
from provtrace.questions.walks import Lineage


def _walk_options(function: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.argument("ids", metavar="[ID|PATH]...", nargs=-1),
        click.option("--depth", type=click.IntRange(0), help="Follow this many derivations.  [default: all]"),
        click.option(
            "--why",
            is_flag=False,
            flag_value="",
            metavar="[ID]",
            help="Show the path to this entity or, with no ID, to each.",
        ),
        as_of_option,
        all_versions_option,
        column_option,
        order_option,
        limit_option,
        json_option,
        kind_option,
        criteria_options,
    )
    for option in reversed(options):
        function = option(function)
    return function


@library_command()
@click.option("--any", is_flag=True, help="With several results, list the ancestors of any of them.")
@_walk_options
def upstream(lab: Provenance, ids: tuple[str, ...], why: str | None, as_json: bool, **arguments: Any) -> None:
    """List all that a result came from.

    With several results, it lists the ancestors that they share. With no ID, it starts from the steps that
    the options select.
    """
    lineage = lab.upstream(*ids, why=why or why == "", **arguments)
    in_common = ", in common" if len(ids) > 1 and not arguments["any"] else ""
    print_json(lineage) if as_json else _print(
        f"Upstream of {_start(ids)}{in_common}", lineage, " <- ", arguments["limit"]
    )


@library_command()
@_walk_options
def downstream(
    lab: Provenance, ids: tuple[str, ...], why: str | None, as_json: bool, **arguments: Any
) -> None:
    """List all that depends on data, a step or a parameter.

    An ID stands for every version so far. Options such as --code 2.0, --host n042 or --parameter beta=3.4
    select steps to start from: with an ID, those that read it.
    """
    lineage = lab.downstream(*ids, why=why or why == "", **arguments)
    print_json(lineage) if as_json else _print(
        f"Downstream of {_start(ids)}", lineage, " -> ", arguments["limit"]
    )


def _start(ids: tuple[str, ...]) -> str:
    return ", ".join(ids) or "the selected steps"


def _print(title: str, lineage: Lineage, arrow: str, limit: int | None) -> None:
    print_found(title, lineage, limit)
    print_columns("Columns", lineage.columns or [], limit)
    if changes := lineage.changes:
        for name, tallies in {"Steps": changes.steps, "Kinds of data": changes.kinds}.items():
            heading(f"{name} that would change")
            table((f"{tally.count:>7,}", tally.name) for tally in tallies)
    if paths := lineage.paths:
        heading("Why")
        table([arrow.join(node.label for node in path)] for path in paths[:SHOWN])
        if len(paths) > SHOWN:
            note(f"... and {len(paths) - SHOWN:,} more. Name one after --why, or use --json.")
