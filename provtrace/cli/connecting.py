"""Gives a command the library, and the options that name a node."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import click

from provtrace.cli.options import as_of_option, command
from provtrace.cli.output import note
from provtrace.connection import open_library
from provtrace.settings import Settings
from provtrace.tuning import tune_interpreter


def library_command(*flags: str, **details: Any) -> Callable[..., click.Command]:
    """Like `command`, for a function whose first argument is the `Provenance`."""

    def decorate(function: Callable[..., None]) -> click.Command:
        @wraps(function)
        def call(settings: Settings, /, **arguments: Any) -> None:
            tune_interpreter()
            note_once = cache(note)
            with open_library(settings, bool(store_flag()), note_once) as lab:
                function(lab, **arguments)

        return command(*flags, **details)(call)

    return decorate


def store_flag() -> str | None:
    """What was passed as --store, before the command or after it."""
    context = click.get_current_context()
    flag: str | None = context.params.get("store") or context.obj["store"]
    return flag


kind_option = click.option(
    "--kind", type=click.Choice(["entity", "activity", "agent"]), help="Only nodes of this kind."
)


def which_options(function: Callable[..., None]) -> Callable[..., None]:
    """The options that settle which node an id means."""
    return kind_option(run_options(function))


def run_options(function: Callable[..., None]) -> Callable[..., None]:
    """Those of them that tell runs, and versions, apart."""
    scenario = click.option("--scenario", metavar="NAME", help="The scenario of the activity that is meant.")
    service = click.option("--service", metavar="NAME", help="The service of the activity that is meant.")
    return scenario(service(as_of_option(function)))
