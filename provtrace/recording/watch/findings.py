"""Works out from the survey of a job which versions of which files it read and made."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from provtrace.recording.watch import events
from provtrace.recording.watch.contents import Contents
from provtrace.recording.watch.events import Event
from provtrace.recording.watch.history import MOST_RECEIPTS, version
from provtrace.recording.watch.ledger import Found, Read
from provtrace.recording.watch.products import Products
from provtrace.recording.watch.shelf import Shelf
from provtrace.recording.watch.survey import Survey
from provtrace.schema.files import Version

_MOST_DOUBTS = 5


class Findings:
    def __init__(self, survey: Survey, outputs: Iterable[Found] = ()) -> None:
        """The `outputs` have been read already."""
        self.survey, self._history, self._began_ns = survey, survey.history, survey.baseline.began_ns
        self._contents = Contents(survey, outputs)
        products = Products(survey, self._contents)
        self.made, self.handed, self.earliest_end = products.made, products.handed, products.earliest_end
        self.reads: Shelf[Read] = Shelf()
        for key, read in survey.ledger.reads.items():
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
        for made in islice((made for made in self.made if not made.is_appended), MOST_RECEIPTS):
            self._history.note_written(made.file)

    def _found(self) -> Iterator[Found]:
        return chain(
            (read.file for read in self.reads), (file for made in self.made for file in made.earlier)
        )

    def _read(self, read: Read) -> Read | None:
        made = self.made.get(read.file.path)
        if made and made.file.stamp == read.file.stamp and read.file.stamp.mtime_ns > self._began_ns:
            return None  # another host wrote it, whose clock puts that after the read
        return (file := self._contents.as_found(read.file)) and Read(file, read.time_ns, read.is_code)


def how_sure(doubts: Iterable[str]) -> dict[str, Any]:
    """The attributes that say whether a step was watched in full."""
    reasons = sorted(doubts)
    more = [f"and {len(reasons) - _MOST_DOUBTS:,} more"] * (len(reasons) > _MOST_DOUBTS)
    return {"watched": False, "notWatched": reasons[:_MOST_DOUBTS] + more} if reasons else {"watched": True}
