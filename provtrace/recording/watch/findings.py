"""Works out from the survey of a job which versions of which files it read and made."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from provtrace.recording.watch import contents, events
from provtrace.recording.watch.contents import WORTH_A_THREAD_BYTES, Contents, Private
from provtrace.recording.watch.events import Event
from provtrace.recording.watch.history import version
from provtrace.recording.watch.ledger import Found, Read, Write
from provtrace.recording.watch.shelf import Shelf
from provtrace.recording.watch.survey import Survey
from provtrace.schema.files import LARGE_BYTES, Stamp, Version
from provtrace.schema.times import Time

_MOST_DOUBTS = 5
_MOST_RECEIPTS = 2000  # each is a file, and clusters ration those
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


class Findings:
    def __init__(self, survey: Survey, outputs: Iterable[Found] = ()) -> None:
        """The `outputs` have been read already."""
        self.survey, self._history = survey, survey.history
        self._began_ns, ledger = survey.baseline.began_ns, survey.ledger
        self.earliest_end: Time = 0
        """The step must end after those with which it has joint outputs."""
        self._contents = Contents(ledger, survey.history, survey.baseline.known, outputs)
        larger = (read.file.path for read in ledger.reads if read.file.stamp.size > WORTH_A_THREAD_BYTES)
        written = (path for path, write in ledger.writes.items() if not write.kept)
        self._contents.read_ahead(filter(survey.is_own, chain(larger, written)))
        self.made: Shelf[Made] = Shelf()
        self.handed = [read for read in ledger.handed if survey.is_own(read.file.path)]
        """The versions that other steps read while this one ran, each with the time by which it was written."""
        self._receipts_left = _MOST_RECEIPTS
        for path, write in ledger.writes.items():
            self.made.put(path, (self._appended if write.how == "appended" else self._made)(path, write))
        for path, _ in islice(ledger.writes.items(), _MOST_RECEIPTS):
            self._claim(path)
        self.reads: Shelf[Read] = Shelf()
        for key, read in ledger.reads.items():
            self.reads.put(key, self._read(read))
        self.pipes: dict[str, list[dict[str, Any]]] = {}
        self.of_command: dict[str, Any] = {}
        """Attributes that say how a command was started."""

    def attributes(self) -> dict[str, Any]:
        survey = self.survey
        facts = {
            **self.of_command,
            **survey.paths.attributes(),
            "software": survey.software.summary(),
            "modules": list(survey.processes.modules),
            "ranks": survey.processes.ranks,
            "privateFiles": len(survey.private),
        }
        return how_sure(survey.doubts()) | {key: value for key, value in facts.items() if value}

    def program(self, guess: Path | None, command: Iterable[str]) -> Version | None:
        """The first program of the user's that ran and that the command names, unless the guess is one already."""
        if guess and self.survey.is_own(str(guess.resolve())):
            return None
        words = {word for each in command for word in re.findall(r"[^\s/=;&|()'\"]+", each)}
        named = (read for read in self.reads if read.is_code and os.path.basename(read.file.path) in words)
        first = min(named, key=lambda read: read.time_ns, default=None)
        return first and version(first.file)

    def for_caller(self, came_back: bool) -> Iterator[Event]:
        """Tell the step around this one which files are not its own, and whether what this one read came back to it."""
        for file in self._found():
            event = Event.here(events.CALLEE_READ, file.path, file.stamp, file.checksum or "", came_back)
            yield event._replace(time_ns=self._began_ns)
        for file, *_ in self.made:
            yield Event.here(events.CALLEE_WROTE, file.path, file.stamp, file.checksum or "")

    def leave_receipts(self) -> None:
        """With them, a later step that changes one of these files knows what it had been."""
        self._history.note_unclaimed(self._found())
        for made in islice((made for made in self.made if not made.is_appended), _MOST_RECEIPTS):
            self._history.note_written(made.file)

    def _found(self) -> Iterator[Found]:
        return chain(
            (read.file for read in self.reads), (file for made in self.made for file in made.earlier)
        )

    def _read(self, read: Read) -> Read | None:
        made = self.made.get(read.file.path)
        if made and made.file.stamp == read.file.stamp and read.file.stamp.mtime_ns > self._began_ns:
            return None  # another host wrote it, whose clock puts that after the read
        return (file := self._as_found(read.file)) and Read(file, read.time_ns, read.is_code)

    def _made(self, path: str, write: Write) -> Made | None:
        kept, stamp = write.kept, contents.stamp_of(path)
        is_untouched = bool(kept and kept[:2] == (path, stamp))
        if (
            kept and write.how == "updated" and is_untouched
        ):  # it may have been read in a way that is not seen
            self.survey.ledger.add_read(Read(kept, 0))
        if not stamp:
            self.survey.paths.used(os.path.dirname(path))
        if not (stamp and self.survey.is_own(path)):
            return None
        if stamp.mtime_ns < self._began_ns - _SLACK_NS and (is_untouched if kept else not stamp.size):
            return None
        if self._history.was_written_since(path):
            *passing, file = self._history.claim(path, self._began_ns) or [None]
            self.handed += [Read(each, each.stamp.mtime_ns + _TICK_NS) for each in passing if each]
            if not file:
                self.survey.doubt(f"{os.path.basename(path)} has been written over since")
        elif kept and kept.checksum and kept.path != path and kept.stamp == stamp:
            file = kept._replace(path=path)
        else:
            file = self._as_it_is(path, stamp)
        earlier = kept and file and self._as_found(kept)
        if not file or (earlier and version(earlier).id == version(file).id):
            return None
        return Made(file, tuple(filter(None, (earlier, self._last_recorded(file, write, earlier)))))

    def _appended(self, path: str, write: Write) -> Made | None:
        """Steps that append to one file at the same time record it in turn, so that each version leads to the last."""
        if not (self._receipts_left and self.survey.is_own(path)):
            return self._made(path, write)
        self._receipts_left -= 1
        with self._history.in_turn(path):
            if not (made := self._made(path, write)):
                return None
            last = self._history.receipt(path)
            is_joint = bool(last and last.id == version(made.file).id and 1000 * last.time > self._began_ns)
            self.earliest_end = max(self.earliest_end, last.time + 1 if last and is_joint else 0)
            self._history.note_written(made.file)
        return made._replace(is_appended=True, is_joint=is_joint)

    def _claim(self, path: str) -> None:
        """Add the states in which other steps found a file while the job was writing it."""
        made = self.made.get(path)
        ours = {version(file).id for file in (made.file, *made.earlier)} if made else set()
        has_changed = made or not contents.stamp_of(path)
        for file in (
            self._history.claim(path, self._began_ns) if has_changed and self.survey.is_own(path) else ()
        ):
            if version(file).id not in ours and not self.survey.ledger.handed.get(f"{path}\0{file.checksum}"):
                self.handed.append(Read(file, file.stamp.mtime_ns + _TICK_NS))

    def _last_recorded(self, file: Found, write: Write, earlier: Found | None) -> Found | None:
        """The version that a step last left at the path, if others have only added to it since."""
        if write.how == "replaced" or not (receipt := self._history.receipt(file.path)):
            return None
        is_news = not receipt.is_of(earlier.stamp) if earlier else 1000 * receipt.time > self._began_ns
        can_tell = receipt.checksum or write.how == "appended"
        if not (is_news and can_tell and 0 < receipt.size < file.stamp.size):
            return None
        start = self._contents.now(file.path, Stamp(0, receipt.size, receipt.mtime_ns))
        return start if start.checksum == receipt.checksum else None

    def _as_found(self, file: Found) -> Found | None:
        try:
            found = self._contents.as_found(file) if self.survey.is_own(file.path) else None
        except Private:
            self.survey.private.add(file.path)
            return None
        if (
            found
            and not found.checksum
            and file.stamp.size <= LARGE_BYTES
            and contents.stamp_of(file.path) != file.stamp
        ):
            if self.survey.baseline.launch and file.stamp.mtime_ns > self._began_ns:
                return None  # another rank of this step was writing it
            self.survey.doubt(f"{os.path.basename(file.path)} changed before its checksum was taken")
        return found

    def _as_it_is(self, path: str, stamp: Stamp) -> Found | None:
        try:
            return self._contents.now(path, stamp)
        except Private:
            self.survey.private.add(path)
            return None


def how_sure(doubts: Iterable[str]) -> dict[str, Any]:
    """The attributes that say whether a step was watched in full."""
    reasons = sorted(doubts)
    more = [f"and {len(reasons) - _MOST_DOUBTS:,} more"] * (len(reasons) > _MOST_DOUBTS)
    return {"watched": False, "notWatched": reasons[:_MOST_DOUBTS] + more} if reasons else {"watched": True}
