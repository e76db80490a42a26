"""Tracks which step called which, across processes and hosts, with a variable and marker files in the spool."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from provtrace.disk import make_folder_within
from provtrace.errors import Refused
from provtrace.recording.receipts import file_name
from provtrace.settings import Settings

VARIABLE = "PROVTRACE_CALLERS"


class Frame(msgspec.Struct, frozen=True, array_like=True):
    """One recorded activity in a chain of calls."""

    scenario: str
    service: str
    id: str
    name: str


class Callers(msgspec.Struct, frozen=True, omit_defaults=True):
    """The calls that led to this process, as `PROVTRACE_CALLERS` hands them down."""

    frames: tuple[Frame, ...] = ()
    """The recorded ancestors, outermost first."""
    marks: dict[str, bool] = {}
    """The names of callers that had --with-provenance (True) or --without-provenance (False)."""

    @classmethod
    def from_environment(cls) -> "Callers":
        with suppress(ValueError):
            return msgspec.json.decode(os.environ.get(VARIABLE, "{}"), type=cls)
        return cls()

    def environment(self) -> dict[str, str]:
        return {VARIABLE: msgspec.json.encode(self).decode()}

    def inside(self, name: str, mark: bool | None, frame: Frame | None) -> "Callers":
        """The callers that this command's own calls will see. `frame` is None if it is not recorded."""
        marks = self.marks if mark is None else self.marks | {name: mark}
        return Callers((*self.frames, frame) if frame else self.frames, marks)


def is_recorded(name: str, mark: bool | None, callers: Callers, settings: Settings) -> bool:
    """Decide whether a command is recorded.

    Its own --with-provenance or --without-provenance wins. Next comes a mark on its name, then one on each
    prefix: for `a:b:c`, on `a:b` and then on `a`.
    """
    if mark is not None:
        return mark
    configured = dict.fromkeys(settings.without_provenance, False) | dict.fromkeys(
        settings.with_provenance, True
    )
    # A caller's flag on `a` governs `a:b`, but not another call that is also named `a`.
    marks: Mapping[str, bool] = configured | {key: flag for key, flag in callers.marks.items() if key != name}
    while name and name not in marks:
        name = name.rpartition(":")[0]
    return marks.get(name, True)


class CallTree:
    """The state that all calls under one root share: the names and aliases in use, and the running ranks.

    Each fact is a symbolic link in the spool, since making one is atomic.
    """

    def __init__(self, spool: Path, frames: tuple[Frame, ...]) -> None:
        """`frames` ends with this call's own."""
        self._spool, self._frames = spool, frames
        self._folder = spool / "calls" / file_name(frames[0].id)
        self._ranks = self._folder / f"ranks-{file_name(frames[-1].id)}"

    def join(self, alias: str | None, rank: str | None) -> None:
        """Register this call. Raises `Refused` if its alias is taken."""
        *callers, own = self._frames
        named = self._folder / f"name-{file_name(alias or '')}"
        if alias and (alias in {frame.name for frame in self._frames} or named.is_symlink()):
            raise Refused(f"The alias {alias!r} is the name of a command in this call tree. Choose another.")
        if callers:
            self._note(self._folder / f"name-{file_name(own.name)}")
        if (
            callers
            and alias
            and not self._note(self._folder / f"alias-{file_name(callers[-1].id)}-{file_name(alias)}")
        ):
            raise Refused(f"{callers[-1].name} has already used the alias {alias!r}. Choose another.")
        if rank is not None:
            self._note(self._ranks / file_name(rank))

    def leave(self, rank: str | None) -> bool:
        """Unregister this call, and return whether it was its activity's last rank. The root deletes the markers."""
        is_last = True
        if rank is not None:
            with suppress(OSError):
                (self._ranks / file_name(rank)).unlink()
                is_last = not any(self._ranks.iterdir())
        if is_last and len(self._frames) == 1:
            shutil.rmtree(self._folder, ignore_errors=True)
        return is_last

    def _note(self, path: Path) -> bool:
        """Make a marker unless it exists, and return whether it is this activity's."""
        signature = file_name(self._frames[-1].id)
        for _ in range(3):  # a rank that finishes early may take the folder away
            with suppress(FileNotFoundError):
                make_folder_within(self._spool, path.parent)
                with suppress(FileExistsError):
                    path.symlink_to(signature)
                return path.readlink().name == signature
        raise FileNotFoundError(path)
