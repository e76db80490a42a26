"""Runs a command so that it cannot tell that it is wrapped: same streams, same signals, same end."""

import errno
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Self

from provtrace.client.warn import warn

_NAMES = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGURG")
_FORWARDED = [signal.Signals[name] for name in _NAMES]
_GROUP_SIGNAL_SECONDS = 0.05


class Process:
    """Within its block no signal ends this process, so the command's end can still be recorded."""

    def __init__(self) -> None:
        self.signals: list[signal.Signals] = []
        self._child: subprocess.Popen[bytes] | None = None
        self._witness = _Witness()

    def __enter__(self) -> Self:
        for number in _FORWARDED:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup, which the command must inherit
                signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        self._witness.dismiss()

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Its exit code, or minus the signal that ended it."""
        try:
            self._child = _spawn(command, environment)
        except OSError as error:
            return _cannot_run(command, error)
        for early in list(self.signals):
            self._child.send_signal(early)
        self._witness.summon()
        # It is reaped only afterwards, so that no signal can go to another process with its pid.
        os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOWAIT)
        child, self._child = self._child, None
        return child.wait()

    def _receive(self, number: int, _frame: object) -> None:
        self.signals.append(signal.Signals(number))
        if self._child and not self._witness.also_got(number):
            os.kill(self._child.pid, number)


class _Witness:
    """Tells a signal for this process alone from one for its whole group, which the command has had too.

    A terminal and a scheduler send the second kind, and `mpirun` takes a repeat as an order to abort.
    The witness is an idle member of the group with those signals blocked, so Linux lists them as pending.
    """

    def __init__(self) -> None:
        self._idler: subprocess.Popen[bytes] | None = None

    def summon(self) -> None:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _FORWARDED)
        with suppress(OSError):
            quiet = subprocess.DEVNULL
            self._idler = subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def also_got(self, number: int) -> bool:
        if self._idler is None:
            return False
        time.sleep(_GROUP_SIGNAL_SECONDS)  # a scheduler goes through the processes one by one
        with suppress(OSError):
            status = Path(f"/proc/{self._idler.pid}/status").read_text()
            if (pending := re.search(r"ShdPnd:\s*(\w+)", status)) and int(pending[1], 16) >> number - 1 & 1:
                self.dismiss()
                self.summon()
                return True
        return False

    def dismiss(self) -> None:
        idler, self._idler = self._idler, None
        if idler:
            idler.communicate()


def inherited_environment() -> dict[str, str]:
    """In the C locale Python sets LC_CTYPE as it starts, which would change how the command reads text."""
    with suppress(OSError):
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
        return dict(os.fsdecode(entry).split("=", 1) for entry in entries if entry.find(b"=") > 0)
    return dict(os.environ)


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replaces this process with the command."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # the command would inherit Python's ignoring of these
        signal.signal(number, signal.SIG_DFL)
    os.execve("/usr/bin/env", ["env", "--", *command], environment)  # it finds and reports as a shell does


def _cannot_run(command: Sequence[str], error: OSError) -> int:
    warn(f"cannot run {command[0]}: {error.strerror}")
    return 127 if error.errno == errno.ENOENT else 126


def end_like(status: int) -> NoReturn:
    """Ends this process as the command ended, so that a shell sees no difference."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would overwrite the command's
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)


def _spawn(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Open files stay open, for make's jobserver. A script with no `#!` goes to sh, as it does in shells."""
    try:
        return subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    return _spawn(["/bin/sh", shutil.which(command[0]) or command[0], *command[1:]], environment)
