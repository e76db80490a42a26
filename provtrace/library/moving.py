"""Telling the record that files have moved."""

import os
from pathlib import Path

from provtrace.errors import NotFound, UsageError
from provtrace.graph.moves import MOVE_TYPE
from provtrace.library.options import Moment
from provtrace.library.sending import Sending
from provtrace.questions.answers import Report
from provtrace.questions.paths import recorded_under
from provtrace.recording.surroundings import person
from provtrace.schema.files import as_text, path_of, unfollowed
from provtrace.schema.times import iso, now, time_given_as


class Moved(Report):
    """A move that has been recorded."""

    id: str
    """That of its activity. To undo it, retract that."""
    old: str
    new: str
    files: int
    """How many recorded paths were at or under the old one."""


class Moving(Sending):
    def moved(self, old: str | os.PathLike[str], new: str | os.PathLike[str], *, at: Moment = None) -> Moved:
        """Record that a file or folder has been moved, so that its files are found by their new paths.

        It covers what was recorded until now or, if the old path has been used again since, until the time `at`.
        """
        named = Path(os.path.abspath(os.path.expanduser(old)))
        source = unfollowed(named)  # a link may have been left in its place
        target = Path(new).expanduser().resolve()
        if not target.exists():
            raise UsageError(f"There is nothing at {as_text(target)}. Move the files first.")
        if source == target:
            raise UsageError("The old path and the new one are the same.")
        recorded = self._ask(recorded_under, source.as_uri())
        if not recorded.count:
            raise NotFound(f"Nothing is recorded at or under {as_text(source)}. Give the old path first.")
        names = [path.relative_to(source) for path in map(path_of, recorded.sample) if path]
        is_file = recorded.sample == [source.as_uri()]
        if target.is_dir() and (is_file or not _has_any(target, names)):
            target /= source.name  # as `mv` does, given a folder that exists
        if not _has_any(target, names):
            raise UsageError(f"{as_text(Path(new))} has none of the files recorded at {as_text(source)}.")
        if at is None and source.resolve() != target and _has_any(source, names):
            raise UsageError(
                f"{as_text(source)} still has recorded files. A copy needs no telling. If they were made after "
                "the move, give its time with --at."
            )
        # Another host's clock may be ahead.
        time = time_given_as("at", str(at), self.settings.zone) if at else max(now(), recorded.last_seen + 1)
        id, places = f"moved-{os.urandom(8).hex()}", {"from": source.as_uri(), "to": target.as_uri()}
        activity = {"name": "moved", "type": MOVE_TYPE, "status": "succeeded", "attributes": places}
        agent = {"id": as_text(person(self.settings)), "type": "Person"}
        self.emit(f"moved.{id}", {"timestamp": iso(time), "activity": activity, "agent": agent})
        return Moved(id, as_text(source), as_text(target), recorded.count, remarks=self._catch_up())


def _has_any(place: Path, names: list[Path]) -> bool:
    return any(os.path.lexists(place / name) for name in names)
