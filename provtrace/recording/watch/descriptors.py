"""Looks at the files and pipes that this process, or the launcher that started it, has open."""

import fcntl
import os
import select
import stat
import termios
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from provtrace.recording import surroundings
from provtrace.recording.code import PARALLEL_LAUNCHER
from provtrace.recording.watch import events
from provtrace.recording.watch.events import Event
from provtrace.recording.watch.processes import all_processes
from provtrace.schema.files import Stamp


class Stream(NamedTuple):
    descriptor: int
    path: str
    status: os.stat_result
    flags: int

    @property
    def identity(self) -> str:
        return f"{self.status.st_dev}:{self.status.st_ino}"

    @property
    def is_read(self) -> bool:
        return self.flags & os.O_ACCMODE == os.O_RDONLY

    @property
    def is_pipe(self) -> bool:
        return stat.S_ISFIFO(self.status.st_mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode) and self.status.st_nlink > 0

    @property
    def appends(self) -> bool:
        """As `>>` does, or the second command in `{ a; b; } >file`."""
        return not self.is_read and (self.flags & os.O_APPEND > 0 or self.status.st_size > 0)

    def opening(self) -> Event:
        stamp = Stamp.from_status(self.status)
        may_be_at_end = self.appends and not self.flags & os.O_APPEND
        is_at_end = may_be_at_end and stamp.size == os.lseek(self.descriptor, 0, os.SEEK_CUR)
        return Event.here(events.OPENED, self.path, stamp, detail=self.flags | os.O_APPEND * is_at_end)

    def state(self) -> object:
        """Something that changes as data passes through."""
        if not self.is_pipe:
            return os.lseek(self.descriptor, 0, os.SEEK_CUR)
        poll = select.poll()
        poll.register(self.descriptor, select.POLLIN)
        return poll.poll(0), fcntl.ioctl(self.descriptor, termios.FIONREAD, bytes(4))


def inherited() -> list[Stream]:
    streams = []
    for descriptor in sorted(map(int, os.listdir("/proc/self/fd"))):
        with suppress(OSError):
            if os.get_inheritable(descriptor):
                path, flags = (
                    os.readlink(f"/proc/self/fd/{descriptor}"),
                    fcntl.fcntl(descriptor, fcntl.F_GETFL),
                )
                streams.append(Stream(descriptor, path, os.fstat(descriptor), flags))
    return streams


def launchers_output() -> Stream | None:
    """For a launch's first rank, the file that its `srun` or `mpirun` prints to, if that runs on this host."""
    if not ((rank := surroundings.rank_in(os.environ, "")) and rank.number == "0"):
        return None
    ours = Path("/proc/self/cmdline").read_bytes().partition(b"\0run\0")[2]
    job = os.fsencode(f"SLURM_JOB_ID={os.environ.get('SLURM_JOB_ID')}\0")
    for process in (Path(f"/proc/{each}") for each in (os.getppid(), *reversed(all_processes()))):
        with suppress(OSError):
            words = (process / "cmdline").read_bytes()
            program = os.path.basename(os.fsdecode(words.partition(b"\0")[0]))
            if not (words.endswith(ours) and PARALLEL_LAUNCHER.fullmatch(program)):
                continue
            variables, status = (process / "environ").read_bytes(), (process / "fd/1").stat()
            if stat.S_ISREG(status.st_mode) and (job in variables or b"SLURM_JOB_ID=" not in variables):
                flags = int((process / "fdinfo/1").read_text().partition("flags:")[2].split()[0], 8)
                return Stream(
                    1, os.readlink(process / "fd/1"), status, flags | os.O_APPEND * (status.st_size > 0)
                )
    return None
