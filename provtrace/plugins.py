"""Finds the readers, writers and stores that packages register as entry points. Ours register there too."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple, TypeVar

from provtrace.errors import ProvtraceError
from provtrace.extras import how_to_install

T = TypeVar("T")


class BrokenPlugin(ProvtraceError):
    """Another package's reader, writer or store failed."""


class Plugin(NamedTuple):
    """An entry point. Nothing of it is imported until it is loaded."""

    entry: EntryPoint

    @property
    def is_ours(self) -> bool:
        return self.entry.module.startswith("provtrace.")

    def load(self, expected: type = object) -> Any:
        with self.blamed("does not load"):
            loaded = self.entry.load()
            if not isinstance(loaded, expected):
                raise TypeError(f"{self.entry.value} is no {expected.__name__}")
            return loaded

    @contextmanager
    def blamed(self, failure: str) -> Iterator[None]:
        """Turn an unexpected exception in another package's code into a `BrokenPlugin` that names it."""
        try:
            yield
        except (Exception, SystemExit) as error:
            if self.is_ours or isinstance(error, ProvtraceError | MemoryError | BrokenPipeError):
                raise
            raise BrokenPlugin(
                f"{self} {failure} ({type(error).__name__}: {error!s:.300}). Repair or uninstall that package."
            ) from error

    def __str__(self) -> str:
        entry = self.entry
        kind = entry.group.removeprefix("provtrace.").removesuffix("s")
        return f"The {kind} {entry.name!r} of {entry.dist.name if entry.dist else entry.module}"


@cache
def installed(group: str) -> dict[str, Plugin]:
    """The group's plugins by name, ours first. A name that is taken cannot be registered again."""
    found = sorted(map(Plugin, entry_points(group=group)), key=lambda it: (not it.is_ours, it.entry.name))
    if not (found and found[0].is_ours):
        raise ProvtraceError(f"provtrace's installation is incomplete or out of date. {how_to_install()}")
    plugins: dict[str, Plugin] = {}
    for plugin in found:
        if plugins.setdefault(plugin.entry.name, plugin) is not plugin:
            warn(f"{plugin} is ignored, because another package has that name. Rename it.")
    return plugins


def working(group: str, expected: type[T]) -> Iterator[tuple[Plugin, T]]:
    """Load the group's plugins one by one. Warn of any that is broken, and go on."""
    for plugin in installed(group).values():
        try:
            yield plugin, plugin.load(expected)
        except ProvtraceError as error:
            warn(str(error))


@cache
def warn(text: str) -> None:
    """Log a warning, once in a process."""
    logging.getLogger(__name__).warning(text)
