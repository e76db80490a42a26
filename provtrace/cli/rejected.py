"""The command `rejected`, with `list`, `show`, `retry` and `drop`."""

import sys

import click
import msgspec

from provtrace.cli.connecting import library_command
from provtrace.cli.options import command_group, json_option, limit_option, order_option
from provtrace.cli.output import for_output, note, print_json, printable, table
from provtrace.library.options import Order
from provtrace.library.provenance import Provenance
from provtrace.wording import counted

_SHORT_UID = 13
_uids = click.argument("uids", metavar="[UID]...", nargs=-1)
_all = click.option("--all", "everything", is_flag=True, help="Every rejected message.")


rejected = command_group(
    "rejected", "List, show, retry or drop the messages that were rejected.", order_option, limit_option
)


@library_command(group=rejected, name="list")
@order_option
@limit_option
@json_option
def list_(lab: Provenance, order: Order, limit: int | None, as_json: bool) -> None:
    """List them, newest first."""
    found = lab.rejected(order=order, limit=limit)
    if as_json:
        print_json(found)
    elif found:
        table(
            (
                (m.uid[:_SHORT_UID], f"{m.received:%Y-%m-%dT%H:%M:%SZ}", m.routing_key, m.reason)
                for m in found
            ),
            0,
        )
    else:
        note("No rejected messages.")


@library_command(group=rejected)
@click.argument("uid")
@click.option("--raw", is_flag=True, help="Write the body alone, byte for byte.")
@json_option
def show(lab: Provenance, uid: str, raw: bool, as_json: bool) -> None:
    """Show one, with its body. The start of a uid is enough."""
    message = lab.rejected_message(uid)
    facts, body = msgspec.to_builtins(message), message.body.decode(errors="backslashreplace")
    if raw:
        sys.stdout.buffer.write(for_output(message.body, sys.stdout.buffer))
    elif as_json:
        print_json(facts | {"body": body})
    else:
        table((fact for fact in facts.items() if fact[0] != "body"), 0)
        click.echo(f"\n{printable(body[:2000])}{' ... (--raw gives all of it)' if len(body) > 2000 else ''}")


@library_command(group=rejected)
@_uids
@_all
def retry(lab: Provenance, uids: tuple[str, ...], everything: bool) -> None:
    """Read them again, as after a change of settings or an upgrade."""
    outcome = lab.retry_rejected(*uids, all=everything)
    for again in outcome.still_rejected:
        note(f"{again.uid[:_SHORT_UID]}: {again.reason}")
    click.echo(
        f"{counted(outcome.stored, 'message')} stored, {len(outcome.still_rejected):,} still rejected."
    )
    sys.exit(bool(outcome.still_rejected))


@library_command(group=rejected)
@_uids
@_all
def drop(lab: Provenance, uids: tuple[str, ...], everything: bool) -> None:
    """Delete them for good."""
    click.echo(f"{counted(lab.drop_rejected(*uids, all=everything), 'message')} dropped.")
