"""The `token` command: add, list and revoke."""

from datetime import datetime
from typing import get_args

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.options import command_group, json_option
from provtrace.cli.output import note, print_json, table
from provtrace.library.provenance import Provenance
from provtrace.schema.access import Role
from provtrace.settings import without_password

token = command_group("token", "Add, list or revoke the tokens that a server accepts.")


@library_command(group=token)
@click.argument("name")
@click.option(
    "--role",
    "roles",
    type=click.Choice(get_args(Role)),
    multiple=True,
    required=True,
    help="May be repeated.",
)
def add(lab: Provenance, name: str, roles: tuple[Role, ...]) -> None:
    """Make a token, and print its secret.

    \b
    read    ask questions, and use the explorer and /metrics
    send    report provenance
    curate  both, and recall, redact and remove

    From the first token on, a server on this store refuses requests that have none.
    """
    click.echo(lab.add_token(name, *roles))
    settings = lab.settings
    store = without_password(settings.store_address)
    note(f"Added {name} to {store}. The secret cannot be shown again. Its user sets it as PROVTRACE_TOKEN.")
    if settings.allow_anonymous and not settings.token:
        note("allow_anonymous is set, so the server still lets anyone read and send without a token.")


@library_command(group=token, name="list")
@json_option
def list_(lab: Provenance, as_json: bool) -> None:
    """List them, oldest first."""
    found = lab.tokens()
    if as_json:
        print_json(found)
    elif found:
        table(
            (
                (t.name, ",".join(t.roles), _dated("made", t.made), _dated("revoked", t.revoked))
                for t in found
            ),
            0,
        )
    else:
        note("No tokens. Make one with: provtrace token add NAME --role ROLE")


@library_command(group=token)
@click.argument("name")
def revoke(lab: Provenance, name: str) -> None:
    """Revoke a token. Running servers refuse it at once."""
    lab.revoke_token(name)
    click.echo(f"Revoked {name}.")


def _dated(event: str, time: datetime | None) -> str | None:
    return None if time is None else f"{event} {time:%Y-%m-%dT%H:%M:%SZ}"
