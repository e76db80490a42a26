"""Who called whom, across processes and hosts: by the environment, and by notes beside the spool."""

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
    scenario: str
    service: str
    id: str
    name: str


class Callers(msgspec.Struct, frozen=True, omit_defaults=True):
    frames: tuple[Frame, ...] = ()
    """The recorded ancestors, outermost first."""
    marks: dict[str, bool] = {}
    """The names that ancestors opted in or out by a flag."""

    @classmethod
    def from_environment(cls) -> "Callers":
        with suppress(ValueError):
            return msgspec.json.decode(os.environ.get(VARIABLE, "{}"), type=cls)
        return cls()

    def environment(self) -> dict[str, str]:
        return {VARIABLE: msgspec.json.encode(self).decode()}

    def inside(self, name: str, mark: bool | None, frame: Frame | None) -> "Callers":
        """As the calls of this command will see them. A transparent command has no frame."""
        marks = self.marks if mark is None else self.marks | {name: mark}
        return Callers((*self.frames, frame) if frame else self.frames, marks)


def is_recorded(name: str, mark: bool | None, callers: Callers, settings: Settings) -> bool:
    """The nearest mark decides: on the call, on its name, then on `a:b` and `a` for `a:b:c`."""
    if mark is not None:
        return mark
    configured = dict.fromkeys(settings.without_provenance, False) | dict.fromkeys(
        settings.with_provenance, True
    )
    # A caller's flag reaches the names below its own, and not a call that merely has the same name.
    marks: Mapping[str, bool] = configured | {key: flag for key, flag in callers.marks.items() if key != name}
    while name and name not in marks:
        name = name.rpartition(":")[0]
    return marks.get(name, True)


class CallTree:
    """What the calls under one root have to agree on. Each note is a link, since making one is atomic."""

    def __init__(self, spool: Path, frames: tuple[Frame, ...]) -> None:
        """`frames` ends with this call's own."""
        self._spool, self._frames = spool, frames
        self._folder = spool / "calls" / file_name(frames[0].id)
        self._ranks = self._folder / f"ranks-{file_name(frames[-1].id)}"

    def join(self, alias: str | None, rank: str | None) -> None:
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
        """Whether this was the last of the activity's ranks to finish. The root takes the notes away."""
        is_last = True
        if rank is not None:
            with suppress(OSError):
                (self._ranks / file_name(rank)).unlink()
                is_last = not any(self._ranks.iterdir())
        if is_last and len(self._frames) == 1:
            shutil.rmtree(self._folder, ignore_errors=True)
        return is_last

    def _note(self, path: Path) -> bool:
        """Whether this activity was the first to make the note."""
        signature = file_name(self._frames[-1].id)
        for _ in range(3):  # a rank that finishes early may take the folder away
            with suppress(FileNotFoundError):
                make_folder_within(self._spool, path.parent)
                with suppress(FileExistsError):
                    path.symlink_to(signature)
                return path.readlink().name == signature
        raise FileNotFoundError(path)
