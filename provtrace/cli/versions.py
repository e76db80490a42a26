"""The command `versions`."""

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.listing import SHOWN, print_omitted, when
from provtrace.cli.options import json_option, limit_option, order_option
from provtrace.cli.output import heading, print_json, printable, table
from provtrace.library.options import Order
from provtrace.library.provenance import Provenance
from provtrace.questions.versions import Change, VersionReport
from provtrace.wording import counted, some


@library_command()
@click.argument("id", metavar="ID|PATH")
@order_option
@limit_option
@json_option
def versions(lab: Provenance, id: str, order: Order, limit: int | None, as_json: bool) -> None:
    """List an entity's versions: when, by which run, how many read it, and what changed.

    What stands in the first column can be asked about like any id.
    """
    answer = lab.versions(id, order=order, limit=limit)
    if as_json:
        print_json(answer)
        return
    also = f", also known as {some(answer.other_names)}" if answer.other_names else ""
    heading(f"Versions of {id}{also}")
    table(map(_row, answer.versions[: limit or SHOWN]))
    print_omitted(len(answer.versions) - (limit or SHOWN))


def _row(version: VersionReport) -> tuple[object, ...]:
    entity, run = version.entity, version.activity
    name = entity.version.ref if entity.version else entity.id
    return (
        entity.key if entity.path else name,
        when(entity.time),
        f"{version.how} by {run.id}" if run else version.how,
        counted(version.readers, "reader"),
        "; ".join(
            [
                *map(_change, version.changes[:3]),
                *_more(version.changes[3:]),
                *(each.warning for each in entity.recalls),
            ]
        ),
    )


def _change(change: Change) -> str:
    before, after = (f"{printable(value):.24}" for value in (change.before, change.after))
    if change.before is None or change.after is None:
        return f"-{change.name}" if change.after is None else f"+{change.name} {after}"
    return (
        f"{change.name} changed"
        if isinstance(change.after, list | dict)
        else f"{change.name} {before} -> {after}"
    )


def _more(changes: list[Change]) -> list[str]:
    return [counted(len(changes), "more change")] if changes else []
