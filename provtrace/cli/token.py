"""The `token` command: add, list and revoke."""

from typing import get_args

import click

from provtrace.cli.options import command, command_group, json_option
from provtrace.cli.output import note, print_json, table
from provtrace.library.tokens import open_tokens
from provtrace.schema.access import Role
from provtrace.schema.times import Time, iso
from provtrace.settings import Settings, without_password

token = command_group("token", "Add, list or revoke the tokens that a server accepts.")


@command(group=token)
@click.argument("name")
@click.option(
    "--role",
    "roles",
    type=click.Choice(get_args(Role)),
    multiple=True,
    required=True,
    help="May be repeated.",
)
def add(settings: Settings, name: str, roles: tuple[Role, ...]) -> None:
    """Make a token, and print its secret.

    \b
    read    ask questions, and use the explorer and /metrics
    send    report provenance
    curate  both, and recall, redact and remove

    From the first token on, a server on this store refuses requests that have none.
    """
    with open_tokens(settings, create=True) as tokens:
        click.echo(tokens.add(name, roles))
    store = without_password(settings.store_address)
    note(f"Added {name} to {store}. The secret cannot be shown again. Its user sets it as PROVTRACE_TOKEN.")
    if settings.allow_anonymous and not settings.token:
        note("allow_anonymous is set, so the server still lets anyone read and send without a token.")


@command(group=token, name="list")
@json_option
def list_(settings: Settings, as_json: bool) -> None:
    """List them, oldest first."""
    with open_tokens(settings) as tokens:
        found = tokens.all()
    if as_json:
        print_json(
            [
                {"name": t.name, "roles": t.roles, "made": iso(t.made), "revoked": iso(t.revoked)}
                for t in found
            ]
        )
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


@command(group=token)
@click.argument("name")
def revoke(settings: Settings, name: str) -> None:
    """Revoke a token. Running servers refuse it at once."""
    with open_tokens(settings) as tokens:
        tokens.revoke(name)
    click.echo(f"Revoked {name}.")


def _dated(event: str, time: Time | None) -> str | None:
    return None if time is None else f"{event} {iso(time):.19}Z"
