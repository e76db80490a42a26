"""Flags that stand for settings, and other options that commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from provtrace.schema.values import from_text
from provtrace.settings import Settings, load_settings

_SHARED_FLAGS = ("config", "store", "server", "broker")

_FLAGS: dict[str, dict[str, Any]] = {
    "config": {"metavar": "FILE", "help": "A YAML file of settings."},
    "store": {"metavar": "URL", "help": "sqlite:///path, dgraph://host or neo4j://host."},
    "server": {"metavar": "URL", "help": "A provtrace server to use in place of a store: https://host."},
    "broker": {"metavar": "URL", "help": "amqp://user:password@host."},
    "scenario": {"metavar": "NAME", "help": "The scenario to record in. On a broker, it is the exchange."},
    "scenarios": {"metavar": "A,B", "help": "The exchanges to collect, or patterns such as 'scn-*'."},
    "rules": {"metavar": "FILE", "help": "Rules for the lines of system logs."},
    "syslog_port": {"metavar": "PORT", "help": "Listen for system log messages too."},
    "person": {"metavar": "NAME", "help": "The person to record.  [default: the login name]"},
    "host": {"metavar": "ADDRESS", "help": "The address to listen on.  [default: 127.0.0.1]"},
    "port": {"metavar": "PORT", "help": "The port to listen on.  [default: 8000]"},
    "allow_anonymous": {"is_flag": True, "help": "Ask for no token, though the address is not loopback."},
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print the whole answer as JSON.")
order_option = click.option(
    "--oldest-first",
    "order",
    is_flag=True,
    callback=lambda context, option, is_given: "oldest" if is_given else "newest",
    help="List the oldest first, and not the newest.",
)
as_of_option = click.option("--as-of", metavar="TIME", help="Take the version of that moment.")
all_versions_option = click.option(
    "--all-versions", is_flag=True, help="Give the union of all history, whichever version each step read."
)
column_option = click.option("--column", metavar="NAME", help="Follow only this column of the table.")
limit_option = click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="Give only the first N of each list, and print them all.",
)


def shared_flag_options() -> list[click.Parameter]:
    return [_flag_option(name) for name in _SHARED_FLAGS]


def _flag_option(name: str) -> click.Option:
    return click.Option([f"--{name.replace('_', '-')}"], default=None, **_FLAGS[name])


def command(
    *flags: str,
    group: click.Group | None = None,
    load: Callable[[Any], Settings] = load_settings,
    **details: Any,
) -> Callable[..., click.Command]:
    """Make a command of a function whose first argument is the `Settings`, with these among its flags."""
    names = (*flags, *_SHARED_FLAGS)

    def decorate(function: Callable[..., None]) -> click.Command:
        @wraps(function)
        def call(**arguments: Any) -> None:
            given = {name: value for name in names if (value := arguments.pop(name)) is not None}
            function(load(click.get_current_context().obj | given), **arguments)

        made: click.Command = (group.command if group else click.command)(**details)(call)
        made.params += map(_flag_option, names)
        return made

    return decorate


def command_group(name: str, help: str, *list_options: Callable[[Any], Any]) -> click.Group:
    """A command with subcommands. On its own it runs the one named `list`, and takes that one's options."""

    @click.group(name, help=help, invoke_without_command=True, params=shared_flag_options())
    @click.pass_context
    def group(ctx: click.Context, /, **options: Any) -> None:
        ctx.obj |= {key: value for key in _SHARED_FLAGS if (value := options.pop(key))}
        if ctx.invoked_subcommand is None:
            ctx.invoke(group.commands["list"], **options)

    for option in (json_option, *list_options):
        option(group)
    return group


def split_assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise click.UsageError(f"{text!r} is not of the form NAME=VALUE.")
    return key, value


def assignments(texts: tuple[str, ...]) -> dict[str, Any]:
    return {key: from_text(value, key) for key, value in map(split_assignment, texts)}
