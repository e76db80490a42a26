"""The command `invalidate`."""

from typing import Any

import click

from provtrace.cli.connecting import library_command, which_options
from provtrace.cli.listing import labels, print_nodes, when
from provtrace.cli.options import json_option, limit_option, order_option
from provtrace.cli.output import heading, note, print_json
from provtrace.library.options import Order
from provtrace.library.provenance import Provenance
from provtrace.wording import counted


@library_command("person")
@click.argument("id", metavar="[ID|PATH]", required=False)
@click.option("--reason", help="Why it is bad.")
@click.option("--withdraw", is_flag=True, help="Withdraw its recalls, or the recall with this uid.")
@order_option
@limit_option
@json_option
@which_options
def invalidate(
    lab: Provenance,
    id: str | None,
    reason: str | None,
    withdraw: bool,
    order: Order,
    limit: int | None,
    as_json: bool,
    **which: Any,
) -> None:
    """Recall data or an activity, and with it everything downstream.

    The recall stands until it is withdrawn, so it covers results that are recorded later. With no ID,
    this lists the standing recalls.
    """
    if bool(reason) + withdraw != (id is not None):
        raise click.UsageError("Give an ID with either --reason or --withdraw, or nothing at all.")
    recalls = []
    if id is not None and reason:
        recalls = [lab.invalidate(id, reason, **which)]
    elif id is not None:
        note(f"{counted(len(lab.withdraw(id, **which)), 'recall')} withdrawn.")
    elif not (recalls := lab.recalls(order=order, limit=limit)):
        note("No standing recalls.")
    if as_json:
        print_json({"recalls": recalls})
        return
    for recall in recalls:
        targets = labels(recall.targets) or "something that has been removed"
        heading(f"Recall of {targets}, by {recall.by} at {when(recall.time)}: {recall.reason}")
        print_nodes("Affected", recall.affected, mark_recalls=False)
        print_nodes("To run again, in order", recall.rerun, mark_recalls=False)
