"""The `provtrace` program: argument parsing and printing, and no logic."""

from importlib import import_module
from typing import Any

import click

from provtrace.cli.options import shared_flag_options
from provtrace.cli.output import note
from provtrace.errors import ProvtraceError, UsageError
from provtrace.schema.controls import escape_controls

# Each command's module is imported only when it is called, so that jobs start quickly.
_COMMANDS = {
    "Run the service": {
        "serve": "service",
        "collect": "service",
        "api": "service",
        "demo": "demo",
        "listen": "listen",
        "status": "status",
        "rejected": "rejected",
        "token": "token",
        "migrate": "migrate",
    },
    "Record": {"run": "run", "emit": "send", "flush": "send"},
    "Bring in, take out": {"import": "importing", "harvest": "harvest", "export": "export"},
    "Ask": {
        "show": "show",
        "find": "find",
        "search": "find",
        "count": "count",
        "table": "table",
        "versions": "versions",
        "upstream": "walks",
        "downstream": "walks",
        "who": "who",
        "recipe": "recipe",
        "diff": "recipe",
        "template": "template",
        "query": "query",
    },
    "Keep it true": {
        "verify": "verify",
        "moved": "moved",
        "invalidate": "invalidate",
        "retract": "removing",
        "prune": "removing",
        "redact": "removing",
        "removals": "removing",
    },
}
_MODULES = {name: module for section in _COMMANDS.values() for name, module in section.items()}


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"provtrace.cli.{_MODULES[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _COMMANDS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:<10}", c.get_short_help_str(66)) for c in commands])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UnicodeEncodeError as error:
            raise click.UsageError(f"{error.object!a:.100} is not UTF-8 text.") from error
        except click.UsageError as error:
            raise click.UsageError(escape_controls(error.format_message()), error.ctx) from error
        except ProvtraceError as error:
            for line in f"Error: {error}".split("\n"):
                note(line)
            ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group(
    cls=_Program,
    params=shared_flag_options(),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="provtrace")
@click.pass_context
def main(ctx: click.Context, /, **flags: str | None) -> None:
    """Where did this come from, and what depends on it?"""
    ctx.obj = flags
