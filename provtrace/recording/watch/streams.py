"""The files and pipes that a command is started with, which its words do not show."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from provtrace.disk import make_folder_within, write_atomically
from provtrace.recording import slurm
from provtrace.recording.calls import Frame
from provtrace.recording.receipts import Receipts, file_name
from provtrace.recording.watch.descriptors import Stream, inherited, launchers_output
from provtrace.recording.watch.processes import all_processes, kernel
from provtrace.schema.files import PIPE_TYPE, as_text

_NAMES = {0: "stdin", 1: "stdout", 2: "stderr"}
_JOB_IDS = ("SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID", "PBS_JOBID")


class Streams:
    def __init__(self, command: Sequence[str], frame: Frame, spool: Path, callers: dict[str, bool]) -> None:
        """`callers` are the streams of the step around this one, and whether it records each."""
        self._spool, self._callers, self._all = spool, callers, inherited()
        launched = launchers_output()
        files = [each for each in (*self._all, launched) if each and each.is_file]
        logs = slurm.job_files(Receipts(spool)).logs if files else ()
        self.files = [
            each
            for each in files
            if each.is_read or not (each.identity in callers or _is_job_log(each, logs))
        ]
        self.relayed = launched if launched in self.files else None
        """The file to which the launcher passes what this rank prints."""
        self.others_files = [each.path for each in files if each not in self.files]
        named = {0, *map(int, re.findall(r"/fd/(\d{1,9})\b", " ".join(command)))}
        # A long here-document is a file that has no name.
        feeds = (
            each
            for each in self._all
            if each.is_pipe or (stat.S_ISREG(each.status.st_mode) and not each.is_file)
        )
        self._feeds = {each: each.state() for each in feeds if each.descriptor in named and each.is_read}
        self._stdout = next((each for each in self._all if each.descriptor == 1), None)
        self.piped = self._announce_pipe(frame)
        """The entity for what it prints, if another wrapped command reads that."""
        self.shares_pipe = bool(self.piped and self._stdout and _is_a_shells_too(self._stdout))
        self.pipes = [each.path for each in self._all if each.is_pipe]

    def for_callees(self) -> dict[str, bool]:
        recorded = {
            each.identity for each in (*self.files, *([self._stdout] if self.piped and self._stdout else []))
        }
        return {
            each.identity: each.identity in recorded or self._callers.get(each.identity, False)
            for each in self._all
        }

    def printed_to_caller(self) -> bool:
        if (stdout := self._stdout) is None or self.piped:
            return False
        has_grown = stdout.is_pipe or os.fstat(1).st_size != stdout.status.st_size
        return has_grown and self._callers.get(stdout.identity, stdout.is_pipe)

    def piped_in(self) -> Iterator[dict[str, Any] | None]:
        """The entity for what each wrapped command has piped to it. None stands for data from anything else."""
        for stream, before in self._feeds.items():
            notes = sorted(self._notes_on(stream).glob("[!.]*"))
            yield from (msgspec.json.decode(note.read_bytes()) for note in notes)
            if not notes and stream.state() != before:
                yield None
            if notes and stream.identity not in self._callers:
                with suppress(OSError):
                    for note in notes:
                        note.unlink()
                    notes[0].parent.rmdir()

    def redirections(self, recorded: set[str]) -> dict[str, Any]:
        """The attributes that tell how those of the standard streams were redirected whose files are recorded."""
        standard = [each for each in self.files if each.descriptor in _NAMES and each.path in recorded]
        appended = sorted({as_text(each.path) for each in standard if each.appends})
        paths = {_NAMES[each.descriptor]: as_text(each.path) for each in standard}
        return paths | ({"appendsTo": appended} if appended else {})

    def _announce_pipe(self, frame: Frame) -> dict[str, Any] | None:
        stdout = self._stdout
        if not (
            stdout and stdout.is_pipe and stdout.identity not in self._callers and _has_wrapped_reader(stdout)
        ):
            return None
        entity = {"id": f"pipe:{frame.id}", "name": f"pipe from {frame.name}", "type": PIPE_TYPE}
        make_folder_within(self._spool, folder := self._notes_on(stdout))
        write_atomically(folder / file_name(frame.id), msgspec.json.encode(entity), durable=False)
        return entity

    def _notes_on(self, pipe: Stream) -> Path:
        return self._spool / "pipes" / file_name(f"{kernel()} {pipe.identity}")


def _is_job_log(stream: Stream, logs: tuple[str, ...]) -> bool:
    """Whether it is the scheduler's log of the whole job, which goes on growing after each step."""
    ids = (os.environ[name].partition(".")[0] for name in _JOB_IDS if os.environ.get(name))
    numbers = re.findall(r"\d+", os.path.basename(stream.path))
    return stream.path in logs or (stream.flags & os.O_APPEND > 0 and any(id in numbers for id in ids))


def _is_a_shells_too(pipe: Stream) -> bool:
    """As in `{ a; b; } | c`, where the other commands may not be wrapped."""
    with suppress(OSError):
        parent = f"/proc/{os.getppid()}"
        return os.readlink(f"{parent}/fd/1") == pipe.path and os.readlink(f"{parent}/exe").endswith("sh")
    return False


def _has_wrapped_reader(pipe: Stream) -> bool:
    for process in reversed(all_processes()):
        with suppress(OSError):
            if process != os.getpid() and _reads(process, pipe):
                return True
    return False


def _reads(process: int, pipe: Stream) -> bool:
    if os.getpgid(process) != os.getpgrp() and os.readlink(f"/proc/{process}/fd/0") != pipe.path:
        return False
    if not re.search(rb"provtrace\0.*run\0", Path(f"/proc/{process}/cmdline").read_bytes(), re.DOTALL):
        return False
    # The mode of a descriptor's link says which way it is open.
    descriptors = Path(f"/proc/{process}/fd").iterdir()
    return any(os.readlink(each) == pipe.path and each.lstat().st_mode & stat.S_IRUSR for each in descriptors)
