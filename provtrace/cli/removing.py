"""The commands `retract`, `prune`, `redact` and `removals`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.options import json_option, order_option
from provtrace.cli.output import heading, note, print_json, table
from provtrace.library.operations.redacting import Redacted
from provtrace.library.operations.removing import Removed
from provtrace.library.options import Order
from provtrace.library.provenance import Provenance
from provtrace.wording import counted, some

A = TypeVar("A")


def removal_options(function: Callable[..., None]) -> Callable[..., None]:
    reason = click.option("--reason", help="Why, for the list of removals.")
    return reason(click.option("--yes", is_flag=True, help="Do not ask.")(json_option(function)))


@library_command("person")
@click.argument("id", metavar="[MESSAGE|ACTIVITY|FILE]", required=False)
@click.option(
    "--scenario", metavar="NAME", help="Alone, the scenario to retract. Otherwise, the one that is meant."
)
@click.option("--service", metavar="NAME", help="The service of the activity that is meant.")
@click.option("--readmit", metavar="UID", help="Let the records of this retraction be sent again.")
@removal_options
def retract(
    lab: Provenance, id: str | None, readmit: str | None, yes: bool, as_json: bool, **given: Any
) -> None:
    """Remove a message, an activity, an imported file's records or a scenario.

    The graph becomes what the remaining records give, and the removed ones stay out if they are delivered again.
    It first lists the messages, each with the uid that retracts it alone.
    """
    if readmit is None:
        _confirmed(partial(lab.retract, id, **given), _print_removed, yes, as_json)
    elif id is not None or any(given.values()):
        raise click.UsageError("--readmit takes nothing but the uid of a retraction.")
    else:
        note(f"{counted(lab.readmit(readmit), 'record')} can be sent again.")


@library_command("person")
@click.option("--before", metavar="TIME", required=True, help="Remove what ended before this.")
@removal_options
def prune(lab: Provenance, before: str, reason: str | None, yes: bool, as_json: bool) -> None:
    """Remove old history that no kept result or standing recall rests on."""
    _confirmed(partial(lab.prune, before, reason=reason), _print_removed, yes, as_json)


@library_command("person")
@click.argument("value", required=False)
@removal_options
def redact(lab: Provenance, value: str | None, reason: str | None, yes: bool, as_json: bool) -> None:
    """Remove a leaked value or a person's id from everything stored.

    Without VALUE it is read from standard input, which keeps it out of the shell's history.
    """
    if value in (None, "-"):
        typed = click.prompt("Value", hide_input=True, err=True) if sys.stdin.isatty() else None
        value = typed or sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    done = _confirmed(partial(lab.redact, str(value), reason=reason), _print_redacted, yes, as_json)
    if not as_json:
        click.echo(f"Redacted{f': ids now have {done.pseudonym}' if done.pseudonym else ''}.", nl=False)
        click.echo(" Revoke a secret too: backups, logs and the broker are beyond this command.")


@library_command()
@order_option
@json_option
def removals(lab: Provenance, order: Order, as_json: bool) -> None:
    """List who retracted, pruned or redacted what."""
    found = lab.removals(order=order)
    if as_json:
        print_json(found)
        return
    for each in found:
        state = "" if each.is_finished else " NOT FINISHED: run it again."
        state += f" Readmitted by {each.readmitted_by}." if each.readmitted else ""
        heading(f"{each.action} {each.subject}: {counted(each.records, 'record')}.{state}")
        table([(each.uid, each.time, f"by {each.by}", each.reason)])
    if not found:
        note("Nothing has been removed.")


def _confirmed(change: Callable[..., A], describe: Callable[[A, bool], None], yes: bool, as_json: bool) -> A:
    """Say what the change would do and ask, unless the user has agreed already. Then make it."""

    def report(answer: A, is_done: bool) -> None:
        print_json(answer) if as_json else describe(answer, is_done)

    if not yes:
        report(change(dry_run=True), False)
        if not (sys.stdin.isatty() and click.confirm("This cannot be undone. Go on?", err=True)):
            note("Nothing was changed. To go ahead, pass --yes.")
            sys.exit(1)
    report(answer := change(), True)
    return answer


def _print_removed(removed: Removed, is_done: bool) -> None:
    parts = [f"{counted(removed.messages, 'message')} of {counted(removed.activities, 'activity')}"]
    parts += [counted(removed.other_records, "other record")] * bool(removed.other_records)
    parts += [f"{'' if is_done else 'up to '}{counted(removed.receipts, 'receipt')}"] * bool(removed.receipts)
    heading(f"{'Removed' if is_done else 'This removes'} {removed.subject}: {', '.join(parts)}.")
    table(
        (
            each.uid,
            each.time,
            each.activity,
            each.status,
            f"{some(each.inputs, 2)} -> {some(each.outputs, 2)}",
        )
        for each in removed.first_messages
    )
    if more := removed.messages - len(removed.first_messages):
        click.echo(f"  ... and {more:,} more.")


def _print_redacted(found: Redacted, is_done: bool) -> None:
    heading(f"The value {'was' if is_done else 'is'} in {counted(found.records, 'record')}.")
    table((f"{place.count:>7,}", place.kind, place.field) for place in found.places)
