"""Works out from the survey of a job which versions of which files it read and made."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from provtrace.recording.receipts import Receipt, Receipts
from provtrace.recording.watch import contents, events
from provtrace.recording.watch.contents import WORTH_A_THREAD_BYTES, Contents, Private
from provtrace.recording.watch.events import Event
from provtrace.recording.watch.ledger import Found, Read, Write
from provtrace.recording.watch.shelf import Shelf
from provtrace.recording.watch.survey import Survey
from provtrace.schema.files import LARGE_BYTES, Stamp, Version

_MOST_DOUBTS = 5
_MOST_RECEIPTS = 2000  # each is a file, and clusters ration those
_SLACK_NS = (
    10 * 10**9
)  # the shell empties a stream's file before we start, and a file server has its own clock


class Made(NamedTuple):
    file: Found
    earlier: tuple[Found, ...] = ()
    """The versions that it was added to, which the step's other outputs do not derive from."""


class Findings:
    def __init__(
        self, survey: Survey, receipts: Receipts, outputs: Iterable[Found] = (), killed_ns: int | None = None
    ) -> None:
        """The `outputs` have been read already. `killed_ns` is given if other steps may have run since."""
        self.survey, self._receipts, self._killed_ns = survey, receipts, killed_ns
        self._began_ns, ledger = survey.baseline.began_ns, survey.ledger
        self._contents = Contents(ledger, receipts, survey.baseline.known, outputs)
        larger = (read.file.path for read in ledger.reads if read.file.stamp.size > WORTH_A_THREAD_BYTES)
        self._contents.read_ahead(
            filter(survey.is_own, chain(larger, (path for path, _ in ledger.writes.items())))
        )
        self.made: Shelf[Made] = Shelf()
        for path, write in ledger.writes.items():
            self.made.put(path, self._made(path, write))
        self.reads: Shelf[Read] = Shelf()
        for key, read in ledger.reads.items():
            self.reads.put(key, self._read(read))
        self.pipes: dict[str, list[dict[str, Any]]] = {}
        self.redirections: dict[str, Any] = {}
        self.handed = [read for read in ledger.handed if survey.is_own(read.file.path)]

    def attributes(self) -> dict[str, Any]:
        survey = self.survey
        facts = {
            **self.redirections,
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
        return first and contents.version(first.file)

    def for_caller(self, printed_to_it: bool) -> Iterator[Event]:
        """Tell the step around this one which files are not its own."""
        for file in chain(
            (read.file for read in self.reads), (file for made in self.made for file in made.earlier)
        ):
            event = Event.here(events.CALLEE_READ, file.path, file.stamp, file.checksum or "", printed_to_it)
            yield event._replace(time_ns=self._began_ns)
        for file, _ in self.made:
            yield Event.here(events.CALLEE_WROTE, file.path, file.stamp, file.checksum or "")

    def leave_receipts(self, callers: tuple[str, ...]) -> None:
        """With them, a later step that changes one of these files knows what it had been."""
        found = chain(
            (read.file for read in self.reads), (file for made in self.made for file in made.earlier)
        )
        for file in islice((file for file in found if self.made.get(file.path)), _MOST_RECEIPTS):
            if not ((receipt := self._contents.receipt(file.path)) and receipt.is_of(file.stamp)):
                self._receipts.put(_unclaimed(file.path), Receipt.of(contents.version(file)))
        for file, _ in islice(self.made, _MOST_RECEIPTS):
            if not self._was_written_since(file.path):
                version = contents.version(file)
                self._receipts.put(version.uri, Receipt.of(version, None, callers))

    def _read(self, read: Read) -> Read | None:
        made = self.made.get(read.file.path)
        if made and made.file.stamp == read.file.stamp and read.file.stamp.mtime_ns > self._began_ns:
            return None  # another host wrote it, whose clock puts that after the read
        return (file := self._as_found(read.file)) and Read(file, read.time_ns, read.is_code)

    def _made(self, path: str, write: Write) -> Made | None:
        kept = write.kept
        if kept and write.how == "updated":
            self.survey.ledger.add_read(Read(kept, 0))
        if not ((stamp := contents.stamp_of(path)) and self.survey.is_own(path)):
            return None
        is_old = stamp.mtime_ns < self._began_ns - _SLACK_NS
        if is_old and (kept[:2] == (path, stamp) if kept else not stamp.size):
            return None
        file = (
            self._left_for_the_next_step(path)
            if self._was_written_since(path)
            else self._as_it_is(path, stamp)
        )
        earlier = kept and file and self._as_found(kept)
        if not file or (earlier and contents.version(earlier).id == contents.version(file).id):
            return None
        return Made(file, tuple(filter(None, (earlier, self._last_recorded(file, write, earlier)))))

    def _was_written_since(self, path: str) -> bool:
        receipt = self._contents.receipt(path) if self._killed_ns else None
        return bool(receipt and self._killed_ns and 1000 * receipt.time > self._killed_ns)

    def _left_for_the_next_step(self, path: str) -> Found | None:
        """What a later step found at the path, and changed. No step had claimed it, as this one was killed."""
        if (receipt := self._receipts.get(_unclaimed(path))) and receipt.mtime_ns > self._began_ns:
            self._receipts.take(_unclaimed(path))
            return Found(path, Stamp(0, receipt.size, receipt.mtime_ns), receipt.checksum)
        self.survey.doubt(f"{os.path.basename(path)} has been written over since")
        return None

    def _last_recorded(self, file: Found, write: Write, earlier: Found | None) -> Found | None:
        """The version that a step last left at the path, if others have only added to it since."""
        if write.how == "replaced" or not (receipt := self._contents.receipt(file.path)):
            return None
        is_news = not receipt.is_of(earlier.stamp) if earlier else 1000 * receipt.time > self._began_ns
        if not (
            is_news and 0 < receipt.size < file.stamp.size and (receipt.checksum or write.how == "appended")
        ):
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


def _unclaimed(path: str) -> str:
    return f"unclaimed:{Path(path).as_uri()}"
