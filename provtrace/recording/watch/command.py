"""Watches the command of `provtrace run`."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from provtrace.disk import make_folder_within
from provtrace.recording import preload
from provtrace.recording.calls import Frame
from provtrace.recording.watch import contents, events, processes
from provtrace.recording.watch.events import NO_STAMP, Event, Log
from provtrace.recording.watch.findings import Findings
from provtrace.recording.watch.history import History
from provtrace.recording.watch.ledger import stamp_of
from provtrace.recording.watch.streams import Streams
from provtrace.recording.watch.survey import Survey
from provtrace.recording.watch.watcher import Watcher
from provtrace.schema.files import LARGE_BYTES, UNRECORDED_PIPE, as_text
from provtrace.settings import Settings
from provtrace.transport.spool import WATCHING

_STREAMS = "streams"
_LINGER_SECONDS = 0.5
_RELAY_SECONDS = 0.2
_MOST_WORDS = 2000


class CommandWatcher(Watcher):
    def __init__(self, command: Sequence[str], frame: Frame, history: History, settings: Settings) -> None:
        super().__init__(frame, history, settings)
        self._command, self._is_preloaded = command, False
        self.streams = Streams(command, frame, settings.spool_folder, self._callers_streams())
        baseline = self.baseline
        baseline.events += [stream.opening() for stream in self.streams.files]
        baseline.ignored += self.streams.others_files
        self._named = {
            path: stamp_of(path) for path in _paths_in(command) if self.scope.owner(path) == "user"
        }
        baseline.own_pipes += self.streams.pipes
        self.log = _new_log(settings.spool_folder)
        self._announce()

    def read_named_files(self) -> None:
        """Take the checksums of the files that the command names, which it may change in place."""
        room, known = LARGE_BYTES, {file[:2] for file in self.baseline.known}
        stdin = {each.path: stamp_of(each.path) for each in self.streams.files if each.is_read}
        for path, stamp in (stdin | self._named).items():
            if (
                stamp
                and (path, stamp) not in known
                and stamp.size <= room
                and self.scope.owner(path) == "user"
            ):
                room -= stamp.size
                self.baseline.known += filter(None, [contents.read(path, stamp)])
        self.history.note_unclaimed(self.baseline.known)

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        program = shutil.which(self._command[0]) or self._command[0]
        try:
            watching = preload.watching(inherited, self.log.folder, program)
        except preload.NotWatched as reason:
            self.baseline.doubts.append(str(reason))
            return preload.not_watching(inherited)
        self._is_preloaded = os.access(program, os.X_OK)
        (self.log.folder / _STREAMS).write_bytes(msgspec.json.encode(self.streams.for_callees()))
        return watching | {f"{preload.VARIABLE}_VARIABLES": ",".join(processes.VARIABLES)}

    def survey(self) -> Survey:
        survey = Survey(self.baseline, self.history)
        survey.read(self.log)
        if self._is_preloaded and survey.processes.first_parent != os.getpid():
            survey.doubt(preload.unseen(self._command[0]))
        # Helpers, such as the `tee` in `> >(tee log)`, end a moment after the command.
        deadline, left = time.monotonic() + _LINGER_SECONDS, list(survey.process_ids)
        while (left := processes.running(self.log.folder, left)) and time.monotonic() < deadline:
            time.sleep(0.005)
        if left:
            survey.doubt("a process that it started was still running")
        survey.read(self.log)
        if relayed := self.streams.relayed:
            _wait_until_still(relayed.path)
            survey.doubt(f"the launcher may have added to {os.path.basename(relayed.path)} after it was read")
        if survey.doubts():
            survey.take(self._guesses(survey))
        return survey

    def add_streams(self, findings: Findings) -> None:
        survey, piped_in = findings.survey, list(self.streams.piped_in())
        if None in piped_in:
            survey.doubt(UNRECORDED_PIPE)
        if self.streams.shares_pipe:
            survey.doubt("other commands may have written to its pipe")
        findings.pipes = {
            "inputs": [*filter(None, piped_in)],
            "outputs": [*filter(None, [self.streams.piped])],
        }
        used = (each.path for each in self.streams.files if each.is_read or findings.made.get(each.path))
        findings.of_command = self.streams.redirections({*filter(survey.is_own, used)} - survey.private)
        searched = [*map(os.path.realpath, os.get_exec_path())]
        own = {os.path.dirname(program) for program in survey.own_programs}
        findings.of_command["ownPath"] = [
            as_text(folder) for folder in dict.fromkeys(searched) if folder in own
        ]

    def report_to_caller(self, findings: Findings) -> None:
        self._tell_caller(findings.for_caller(self.streams.printed_to_caller()))
        calls = findings.survey.context.calls.values()
        frames = ((call.time_ns, msgspec.json.encode(call.frame).decode()) for call in calls)
        self._tell_caller(
            Event(time_ns, events.CALLED, self.frame.id, name=frame) for time_ns, frame in frames
        )

    def close(self) -> None:
        shutil.rmtree(self.log.folder, ignore_errors=True)

    def _guesses(self, survey: Survey) -> Iterator[Event]:
        """For want of more, a file that the command names is an output if it changed, and otherwise an input."""
        for path, before in self._named.items():
            if (stamp := stamp_of(path)) and not survey.ledger.writes.get(path):
                is_new = stamp != before
                yield Event.here(
                    events.OPENED, path, NO_STAMP if is_new else stamp, detail=os.O_WRONLY * is_new
                )

    def _callers_streams(self) -> dict[str, bool]:
        with suppress(OSError, ValueError):
            if self._callers_log:
                return msgspec.json.decode(
                    (self._callers_log.folder / _STREAMS).read_bytes(), type=dict[str, bool]
                )
        return {}


def _wait_until_still(path: str) -> None:
    """A launcher takes a moment to pass on what a rank has printed."""
    deadline, before = time.monotonic() + 10 * _RELAY_SECONDS, None
    while (stamp := stamp_of(path)) != before and time.monotonic() < deadline:
        before = stamp
        time.sleep(_RELAY_SECONDS)


def _new_log(spool: Path) -> Log:
    """In the spool, which the job's other nodes may see too."""
    try:
        make_folder_within(spool, spool / WATCHING)
        return Log.create(spool / WATCHING / f"{time.time_ns()}-{os.getpid()}-{os.urandom(4).hex()}")
    except OSError:
        return Log.create(Path(tempfile.gettempdir(), f"provtrace-watching-{os.urandom(8).hex()}"))


def _paths_in(command: Sequence[str]) -> set[str]:
    """What may be paths: the arguments, the values of options, and the words of a shell's command."""
    parts = (part for word in command[1:] for part in (word, *re.findall(r"[^\s=<>|;&()'\",]+", word)))
    words = [word for word in dict.fromkeys(parts) if word and not word.startswith("-")][:_MOST_WORDS]
    with suppress(OSError):  # the working folder may be gone
        return set(map(os.path.realpath, words))
    return set()
