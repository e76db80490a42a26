"""Runs a command transparently: its streams, signals and exit status pass through the wrapper."""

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
from functools import partial
from pathlib import Path
from typing import NoReturn

from provtrace.recording.preload import not_watching
from provtrace.recording.warn import tolerated, warn

_NAMES = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGURG")
_FORWARDED = [signal.Signals[name] for name in _NAMES]
_GROUP_SIGNAL_SECONDS = 0.05
_CONSULTING_SECONDS = 2
_OUT_OF_RESOURCES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)


class Process:
    """A command that runs exactly once, whatever fails in recording. The wrapper exits as the command did."""

    def __init__(self, command: Sequence[str]) -> None:
        self.command, self.environment = list(command), dict(os.environ)
        self.signals: list[signal.Signals] = []
        self.status: int | None = None
        """Its exit code, or minus the signal that ended it."""
        self._child: subprocess.Popen[bytes] | None = None
        self._witness: _Witness | None = None

    def hold_signals(self) -> None:
        """Forward signals to the command instead of dying of them, so that its end can still be recorded."""
        for number in _FORWARDED:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup, which the command must inherit
                signal.signal(number, self._receive)

    def run(self, overheard: bytearray | None = None) -> int:
        """What the command prints is added to `overheard` too."""
        try:
            self._child = _spawn(
                self.command, self.environment, None if overheard is None else subprocess.PIPE
            )
        except OSError as error:
            if error.errno in _OUT_OF_RESOURCES:  # `end` then execs it, which needs no new process
                raise
            self.status = 127 if error.errno == errno.ENOENT else 126
            warn(f"cannot run {self.command[0]}: {error.strerror}")
            return self.status
        for early in list(self.signals):
            os.kill(self._child.pid, early)  # `send_signal` would reap it, if it has ended
        with tolerated("a signal may reach the command twice"):
            self._witness = _Witness()
        while overheard is not None and self._child.stdout and (line := self._child.stdout.readline()):
            overheard += line
            with suppress(OSError):
                os.write(1, line)
        if hasattr(os, "waitid"):  # it is reaped only afterwards, so no signal goes to a new owner of its pid
            os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOWAIT)
        self.status = self._child.wait()
        with tolerated("a helper process is left to end by itself"):
            if self._witness:
                self._witness.dismiss()
        return self.status

    def end(self) -> NoReturn:
        """Exit as the command did. If it has not been started, replace this process with it."""
        if self.status is not None:
            _end_like(self.status)
        if self._child:
            _end_like(self._child.wait())
        _become(self.command, self.environment)

    def _receive(self, number: int, _frame: object) -> None:
        self.signals.append(signal.Signals(number))
        if self._child and self._child.returncode is None:
            has_it = False
            with tolerated("a signal may reach the command twice"):
                has_it = self._witness is not None and self._witness.also_got(number)
            if not has_it:
                with suppress(OSError):
                    os.kill(self._child.pid, number)


class _Witness:
    """Tells whether a signal went to the whole process group, in which case it must not be forwarded.

    Terminals and schedulers signal the group, and `mpirun` takes a repeated signal as an order to abort. The
    witness is an idle process in the group with those signals blocked, so Linux lists them as pending.
    """

    def __init__(self) -> None:
        self._idler: subprocess.Popen[bytes] | None = None
        self._summon()

    def _summon(self) -> None:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _FORWARDED)
        try:
            with suppress(OSError):
                quiet = subprocess.DEVNULL
                self._idler = subprocess.Popen(
                    ["/bin/cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}
                )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def also_got(self, number: int) -> bool:
        if self._idler is None:
            return False
        time.sleep(_GROUP_SIGNAL_SECONDS)  # a scheduler goes through the processes one by one
        with suppress(OSError):
            status = Path(f"/proc/{self._idler.pid}/status").read_text()
            if (pending := re.search(r"ShdPnd:\s*(\w+)", status)) and int(pending[1], 16) >> number - 1 & 1:
                self.dismiss()
                self._summon()
                return True
        return False

    def dismiss(self) -> None:
        idler, self._idler = self._idler, None
        if idler:
            idler.communicate()


def output_of(command: Sequence[str]) -> bytes | None:
    """What a program that we consult prints, or None if it fails or is slow. It is no part of the job."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            command,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=not_watching(os.environ),
            timeout=_CONSULTING_SECONDS,
        )
    return None


def inherited_environment() -> dict[str, str]:
    """Return the environment that this process was started with.

    In the C locale, Python adds LC_CTYPE to `os.environ`, which would change how the command reads text.
    """
    with suppress(OSError):
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
        return dict(os.fsdecode(entry).split("=", 1) for entry in entries if entry.find(b"=") > 0)
    return dict(os.environ)


def _become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replaces this process with the command."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # the command would inherit Python's ignoring of these
        signal.signal(number, signal.SIG_DFL)
    os.execve("/usr/bin/env", ["env", "--", *command], environment)  # it finds and reports as a shell does


def _end_like(status: int) -> NoReturn:
    """Ends this process as the command ended, so that a shell sees no difference."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would overwrite the command's
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)


def _spawn(
    command: Sequence[str], environment: Mapping[str, str], stdout: int | None
) -> subprocess.Popen[bytes]:
    """Start the command as a shell would: open files are inherited, and a script with no `#!` is run by sh.

    make's jobserver relies on the open files.
    """
    # If it stayed ignored here, the system would discard the command's status.
    was_ignored = signal.signal(signal.SIGCHLD, signal.SIG_DFL) == signal.SIG_IGN
    restore = partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN) if was_ignored else None

    def start(words: Sequence[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(words, stdout=stdout, env=environment, close_fds=False, preexec_fn=restore)

    try:
        return start(command)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    return start(["/bin/sh", shutil.which(command[0]) or command[0], *command[1:]])
