"""The options that select steps and data."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from provtrace.graph.selection import Criteria
from provtrace.settings import Settings

_ONCE = {
    "type": ("TYPE", "The type, or a namespace: qcd:*."),
    "name": ("NAME", "The name. Any text here may end in * to match a prefix."),
    "scenario": ("NAME", "The activity's scenario."),
    "service": ("NAME", "The activity's service."),
    "status": ("STATUS", "running, succeeded or failed."),
    "agent": ("ID", "Who ran it, or had it run."),
    "host": ("NAME", "Where it ran."),
    "since": ("TIME", "Not over before this."),
    "until": ("TIME", "Begun by this."),
}
_REPEATED = {
    "parameter": ("CONDITION", "beta, beta=3.4, beta=3..4 or 'beta<4'."),
    "attribute": ("CONDITION", "The same, for an attribute."),
    "result": ("CONDITION", "The same, for a reported result."),
    "code": ("TEXT", "The code's name, version, path, checksum or commit."),
}


def criteria_options(function: Callable[..., None]) -> Callable[..., None]:
    @wraps(function)
    def call(settings: Settings, /, **arguments: Any) -> None:
        stated = {name: arguments.pop(name) for name in _ONCE | _REPEATED}
        if host := stated.pop("host"):
            stated["attribute"] += (f"host={host}",)
        function(settings, criteria=Criteria.parse(settings.zone, **stated), **arguments)

    decorated: Callable[..., None] = call
    for name, (metavar, help) in reversed((_ONCE | _REPEATED).items()):
        decorated = click.option(f"--{name}", metavar=metavar, help=help, multiple=name in _REPEATED)(
            decorated
        )
    return decorated
