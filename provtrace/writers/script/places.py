"""Decides where each recorded path lies when the script runs, so that nothing is written where it once was."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from provtrace.graph.moves import Move, carried
from provtrace.schema.files import path_of
from provtrace.schema.times import to_time
from provtrace.writers.script.recorded import path_in
from provtrace.writers.script.runs import Run
from provtrace.writers.script.shell import quote

_ROOT = Path("/")
_DEVICES = Path("/dev")
_BEFORE, _AFTER = r"(?<![\w./-])", r"(?![\w.-])"
_PATH = re.compile(rf"{_BEFORE}/[\w./-]*")


class Places:
    """The folders that the steps worked or wrote in lie below the new one.

    A source elsewhere is read where it is. If a command names it, its folder is a variable of the script, which
    is pointed at a restored copy should any of its files have changed.
    """

    def __init__(self, runs: list[Run], copies: Iterable[Path], sources: Collection[Path], moves: list[Move]):
        self._moves = moves
        self.folders = _worked_in(runs, copies)
        self._roots = self._below_here(runs)
        named = _named_by(runs)
        outside = [path for path in sources if not self.root_of(path)]
        links = [link for run in runs for link in run.links if not self.root_of(link)]
        folders = sorted({folder for path in outside if (folder := _named_folder(path, named))})
        self.variables = {folder: f"folder{number}" for number, folder in enumerate(folders, 1)}
        self._roots |= {folder: (f'"${name}"', Path()) for folder, name in self.variables.items()}
        on_the_way = named.union(*(path.parents for path in named))
        self._roots |= {link: ('"$here"', restored(link)) for link in on_the_way.intersection(links)}
        # A program that is installed there, as in a virtual environment, stays where it is, unless it is recorded.
        known = [*sources, *(path for run in runs for each in run.outputs if (path := path_in(each)))]
        mentioned = {*self._roots, *(path for path in known if "bin" in path.parts and self.root_of(path))}
        alternatives = "|".join(re.escape(str(path)) for path in sorted(mentioned, reverse=True))
        self._mention = re.compile(rf"{_BEFORE}({alternatives or '(?!)'}){_AFTER}(?![\w./-]*/bin/)")

    def root_of(self, path: Path) -> Path | None:
        """The nearest folder above it that lies elsewhere in the script."""
        return next((each for each in (path, *path.parents) if each in self._roots), None)

    def of(self, path: Path) -> str:
        """As a word of the script."""
        if not (root := self.root_of(path)):
            return quote(path)
        start, below = self._roots[root]
        rest = below / path.relative_to(root)
        return start if rest == Path() else f"{start}/{quote(rest)}"

    def word(self, word: str) -> str:
        """A word of a command, with each path in it at its new place."""
        parts = enumerate(self._mention.split(word))
        return (
            "".join(self.of(Path(part)) if place % 2 else quote(part) for place, part in parts if part)
            or "''"
        )

    def is_in_a_script(self, word: str) -> bool:
        """Whether a path goes into a script within a command, where it would be parsed again."""
        return bool(self._mention.search(word) and re.search(r"\s", word))

    def now(self, path: Path, run: Run) -> Path:
        """Where what a run had at this path has been moved since."""
        began = run.steps[0].activity.time
        return path_of(carried(path.as_uri(), to_time(began) if began else None, self._moves)) or path

    def _below_here(self, runs: list[Run]) -> dict[Path, tuple[str, Path]]:
        """A project that was moved between two steps is one folder."""
        homes = {folder: folder for folder in self.folders}
        for run in runs if self._moves else ():
            for folder in self.folders.intersection([run.directory, *(run.directory or _ROOT).parents]):
                if any(map((now := self.now(folder, run)).is_relative_to, self.folders)):
                    homes[folder] = now
        base = os.path.commonpath([*homes.values()] or [_ROOT])
        return {folder: ('"$here"', home.relative_to(base)) for folder, home in homes.items()}


def restored(path: Path) -> Path:
    """Where a path from outside the folders of the steps goes, below the new one."""
    return ".outside" / path.relative_to(_ROOT)


def _worked_in(runs: list[Run], copies: Iterable[Path]) -> set[Path]:
    """Wherever the steps worked or wrote, and what they reached by `..` or by a link that leads there."""
    written = [*copies, *(path for run in runs for each in run.outputs if (path := path_in(each)))]
    written += (path for run in runs for name, path in run.streams.items() if name != "stdin")
    folders = {path.parent for path in written}
    for run in runs:
        if run.directory:
            climbs = re.findall(r"(?:\.\./)+", " ".join(run.command))
            folders |= {Path(os.path.normpath(run.directory / climb)) for climb in ("", *climbs)}
    above = {parent for folder in folders for parent in folder.parents}
    folders |= above.intersection(target for run in runs for target in run.links.values())
    folders -= {_ROOT, _DEVICES}
    return {folder for folder in folders if folders.isdisjoint(folder.parents)}


def _named_by(runs: list[Run]) -> set[Path]:
    """The absolute paths that are words of the commands or parts of one, or that redirections and links lead to."""
    words = {word for run in runs for word in run.command}
    parts = (part for word in words for part in (word, word.partition("=")[2], *_PATH.findall(word)))
    named = {Path(part) for part in parts if part.startswith("/")}
    return named.union(*((*run.streams.values(), *run.links.values()) for run in runs))


def _named_folder(file: Path, named: set[Path]) -> Path | None:
    """The file's folder if the file is named, or else the nearest folder above it that is."""
    folder = file.parent if file in named else next((each for each in file.parents if each in named), None)
    return None if folder == _ROOT else folder
