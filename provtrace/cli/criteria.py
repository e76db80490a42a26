"""The options that select steps and data."""

from collections.abc import Callable

import click

_ONCE = {
    "type": ("TYPE", "The type, or a namespace: qcd:*."),
    "name": ("NAME", "The name. Any text here but a time may end in * to match a prefix."),
    "scenario": ("NAME", "The activity's scenario."),
    "service": ("NAME", "The activity's service."),
    "status": ("STATUS", "running, succeeded or failed."),
    "agent": ("ID", "Who ran it, or had it run."),
    "host": ("NAME", "Where it ran."),
    "since": ("TIME", "Only what was running, or was created, at or after this time."),
    "until": ("TIME", "Only what began at or before this time."),
}
_REPEATED = {
    "parameter": ("CONDITION", "beta, beta=3.4, beta=3..4 or 'beta<4'."),
    "attribute": ("CONDITION", "The same, for an attribute."),
    "result": ("CONDITION", "The same, for a reported result."),
    "code": ("TEXT", "A source file, or the code's name, version, checksum or commit."),
}


def criteria_options(function: Callable[..., None]) -> Callable[..., None]:
    """They reach the command as the keywords that the library's methods take."""
    for name, (metavar, help) in reversed((_ONCE | _REPEATED).items()):
        callback = _once if name in _ONCE else None
        option = click.option(f"--{name}", metavar=metavar, help=help, multiple=True, callback=callback)
        function = option(function)
    return function


def _once(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> str | None:
    """click itself would keep the last value, and say nothing."""
    if len(set(values)) > 1:
        raise click.BadParameter("It takes one value. End that in * to match a prefix.")
    return values[0] if values else None
