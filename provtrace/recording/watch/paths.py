"""Notes the symbolic links and the folders by which a job reached its files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from provtrace.recording.watch.events import Event
from provtrace.recording.watch.scope import Scope
from provtrace.recording.watch.shelf import Shelf
from provtrace.schema.files import as_text, link_entity

_MOST_FOLDERS = 200


class Paths:
    def __init__(self, scope: Scope, directory: str, began_ns: int) -> None:
        self.links: Shelf[dict[str, Any]] = Shelf()
        self._scope, self._directory, self._began_ns = scope, Path(directory), began_ns
        self._last_folder = ""
        self._made: set[Path] = set()
        self._used: set[Path] = set()

    def resolved(self, event: Event) -> None:
        """Note the user's links on the way to what the job named, unless the job made them."""
        name, folder = event.name, os.path.dirname(event.name)
        if name in ("", event.path) or (folder == self._last_folder and not os.path.islink(name)):
            return
        self._last_folder = folder
        is_unchanged = os.path.realpath(name) == event.path if event.path else os.path.exists(name)
        if not (is_unchanged and self._is_own(os.path.realpath(name))):
            return
        for link in _links_in(name):
            leads_here = self._directory.is_relative_to(os.path.realpath(link))
            with suppress(OSError):
                is_older = os.lstat(link).st_ctime_ns < self._began_ns
                if is_older and link.count("/") > 1 and not leads_here and self._scope.owner(link) == "user":
                    self.links.put(link, link_entity(Path(link)))

    def made(self, event: Event) -> None:
        self._note(self._made, event.path or event.name)

    def entered(self, event: Event) -> None:
        self.resolved(event)
        self.used(event.name)

    def used(self, folder: str) -> None:
        self._note(self._used, folder)

    def attributes(self) -> dict[str, list[str]]:
        """The folders that it made, and those below its working folder that it entered or kept passing files in."""
        used = (each for each in self._used if self._directory in each.parents and not self._is_new(each))
        return {"newFolders": _listed(self._made), "usedFolders": _listed(used)}

    def _note(self, folders: set[Path], name: str) -> None:
        if len(folders) < _MOST_FOLDERS and os.path.isdir(name):
            real = os.path.realpath(name)
            if self._is_own(real) and not self._is_new(Path(real)):
                folders.add(Path(real))

    def _is_new(self, folder: Path) -> bool:
        return not self._made.isdisjoint([folder, *folder.parents])

    def _is_own(self, path: str) -> bool:
        return self._scope.owner(f"{path}/" if os.path.isdir(path) else path) == "user"


def _listed(folders: Iterable[Path]) -> list[str]:
    return sorted(map(as_text, folders))


def _links_in(path: str) -> Iterator[str]:
    """Each link that is followed in resolving a path, which must have no loop."""
    real = "/"
    for part in path.split("/"):
        if os.path.islink(step := os.path.join(real, part)):
            yield step
            yield from _links_in(os.path.join(real, os.readlink(step)))
        real = os.path.realpath(step)
