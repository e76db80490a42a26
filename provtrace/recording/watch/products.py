"""Works out which versions a job made, and which earlier ones each of them derives from."""

import os
from typing import NamedTuple

from provtrace.recording.watch.contents import Contents
from provtrace.recording.watch.history import MOST_RECEIPTS, version
from provtrace.recording.watch.ledger import Found, Read, Write, stamp_of
from provtrace.recording.watch.shelf import Shelf
from provtrace.recording.watch.survey import Survey
from provtrace.schema.files import Stamp
from provtrace.schema.times import Time

# The shell empties a stream's file before we start, and a file server has its own clock.
_SLACK_NS = 10 * 10**9
_TICK_NS = 2 * 10**7  # files are stamped by a coarser clock than events


class Made(NamedTuple):
    file: Found
    earlier: tuple[Found, ...] = ()
    """The versions that it was added to, which the step's other outputs do not derive from."""
    is_appended: bool = False
    is_joint: bool = False
    """Whether a step that appended at the same time has recorded this very content."""


class Products:
    def __init__(self, survey: Survey, contents: Contents) -> None:
        self._survey, self._contents, self._history = survey, contents, survey.history
        self._began_ns = survey.baseline.began_ns
        self.made: Shelf[Made] = Shelf()
        self.handed = [read for read in survey.ledger.handed if survey.is_own(read.file.path)]
        """The versions that other steps read while this one ran, each with the time by which it was written."""
        self.earliest_end: Time = 0
        """The step must end after those with which it has joint outputs."""
        room = MOST_RECEIPTS
        for path, write in survey.ledger.writes.items():
            if room and survey.is_own(path):
                room -= 1
                self._add_with_history(path, write)
            else:
                self.made.put(path, self._made(path, write))

    def _add_with_history(self, path: str, write: Write) -> None:
        if write.how == "appended":
            # Steps that append to one file at the same time record it in turn, so each version leads to the last.
            with self._history.in_turn(path):
                is_alone = not self._history.has_receipt_since(path, self._began_ns)
                made = self._appended(path, write, is_alone)
        else:
            is_alone, made = (
                not self._history.has_receipt_since(path, self._began_ns),
                self._made(path, write),
            )
        self.made.put(path, made)
        if is_alone and (made or not stamp_of(path)):
            ours = {version(file).id for file in (made.file, *made.earlier)} if made else set()
            self._hand(
                [file for file in self._history.claim(path, self._began_ns) if version(file).id not in ours]
            )

    def _hand(self, files: list[Found]) -> None:
        new = (file for file in files if not self._survey.ledger.was_handed(file))
        self.handed += [Read(file, file.stamp.mtime_ns + _TICK_NS) for file in new]

    def _appended(self, path: str, write: Write, is_alone: bool) -> Made | None:
        if not (made := self._made(path, write)):
            return None
        last = None if is_alone else self._history.receipt(path)
        if last and last.id == version(made.file).id:
            made, self.earliest_end = made._replace(is_joint=True), max(self.earliest_end, last.time + 1)
        self._history.note_written(made.file)
        return made._replace(is_appended=True)

    def _made(self, path: str, write: Write) -> Made | None:
        kept, stamp = write.kept, stamp_of(path)
        is_untouched = kept is not None and kept[:2] == (path, stamp)
        if (
            kept and is_untouched and write.how == "updated"
        ):  # it may have been read in a way that is not seen
            self._survey.ledger.add_read(Read(kept, 0))
        if not stamp:
            self._survey.paths.used(os.path.dirname(path))
        if not (stamp and self._survey.is_own(path)):
            return None
        if stamp.mtime_ns < self._began_ns - _SLACK_NS and (is_untouched if kept else not stamp.size):
            return None
        file = self._as_left(path, stamp, kept)
        earlier = kept and file and self._contents.as_found(kept)
        if not file or (earlier and version(earlier).id == version(file).id):
            return None
        return Made(file, tuple(filter(None, (earlier, self._last_recorded(file, write, earlier)))))

    def _as_left(self, path: str, stamp: Stamp, kept: Found | None) -> Found | None:
        if self._history.was_written_since(path):
            if states := self._history.claim(path, self._began_ns):
                self._hand(states[:-1])
                return states[-1]
            self._survey.doubt(f"{os.path.basename(path)} has been written over since")
            return None
        if kept and kept.checksum and kept.path != path and kept.stamp == stamp:  # it was only renamed
            return kept._replace(path=path)
        return self._contents.now(path, stamp)

    def _last_recorded(self, file: Found, write: Write, earlier: Found | None) -> Found | None:
        """The version that a step last left at the path, if others have only added to it since."""
        if write.how == "replaced" or not (receipt := self._history.receipt(file.path)):
            return None
        is_news = not receipt.is_of(earlier.stamp) if earlier else 1000 * receipt.time > self._began_ns
        can_tell = receipt.checksum or write.how == "appended"
        if not (is_news and can_tell and 0 < receipt.size < file.stamp.size):
            return None
        start = self._contents.now(file.path, Stamp(0, receipt.size, receipt.mtime_ns))
        return start if start and start.checksum == receipt.checksum else None
