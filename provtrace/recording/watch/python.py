"""Watches a step of a Python program: by the log of the watched job that it runs in, or else by an audit hook."""

import os
import stat
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

from provtrace.recording import calls, preload
from provtrace.recording.calls import Frame
from provtrace.recording.watch import contents, descriptors, events
from provtrace.recording.watch.events import NO_STAMP, Event, Log
from provtrace.recording.watch.findings import Findings
from provtrace.recording.watch.history import History
from provtrace.recording.watch.ledger import Found, stamp_of
from provtrace.recording.watch.processes import Process
from provtrace.recording.watch.scope import Bounds, Scope
from provtrace.recording.watch.software import Software
from provtrace.recording.watch.survey import Survey
from provtrace.recording.watch.watcher import Watcher
from provtrace.settings import Settings

_BACKLOG = 1000

_in_context: ContextVar[tuple["PythonWatcher", ...]] = ContextVar("provtrace.watchers", default=())
_in_main_thread: list["PythonWatcher"] = []


class PythonWatcher(Watcher):
    def __init__(self, frame: Frame, history: History, settings: Settings, runs_alone: bool) -> None:
        """Only if no other step can interleave with it is all that this process does its own."""
        super().__init__(frame, history, settings)
        self._runs_alone = runs_alone
        self._log = Log(self._callers_log.folder) if self._callers_log and runs_alone else None
        if self._log:
            self._announce()
            self._log.skip_to_end()
            self.baseline.ignored += [each.path for each in descriptors.inherited() if each.descriptor < 3]
        else:
            self.baseline.doubts.append("only the files that Python itself opened were seen")
        self._survey = Survey(self.baseline, history)
        self._host, self._children = os.uname().nodename, set[Process]()
        self._heard: deque[Event] = deque()
        self._taking = threading.Lock()
        self._note_modules()

    @contextmanager
    def listening(self) -> Iterator[None]:
        if self._log:
            yield
            return
        _add_hook()
        token = _in_context.set((*_in_context.get(), self))
        _in_main_thread.extend([self] * self._runs_alone)
        try:
            yield
        finally:
            _in_main_thread[:] = [each for each in _in_main_thread if each is not self]
            _in_context.reset(token)

    def hear(self, heard: Iterable[Event]) -> None:
        self._heard.extend(heard)
        if len(self._heard) > _BACKLOG and self._taking.acquire(blocking=False):
            try:
                self._take_heard()
            finally:
                self._taking.release()

    def survey(self) -> Survey:
        with self._taking:
            self._take_heard()
        if self._log:
            self._survey.read(self._log, self._is_own)
        self._note_modules()
        return self._survey

    def report_to_caller(self, findings: Findings) -> None:
        """A step that writes no file leaves what it read in the program's memory."""
        came_back = not any(findings.made)
        self._tell_caller(findings.for_caller(came_back))
        for watcher in _listeners():
            watcher.hear(findings.for_caller(came_back))

    def _take_heard(self) -> None:
        self._survey.take(self._heard.popleft() for _ in range(len(self._heard)))

    def _is_own(self, event: Event) -> bool:
        """Whether it is of this process, of its forks, or of a program that was started inside this step."""
        here = os.getpid() if event.host == self._host else None
        if event.kind == events.CALLED:  # the wrapper sees to these
            return False
        if event.kind == events.STARTED and (
            event.detail == here
            or any(
                each.startswith(calls.VARIABLE) and self.frame.id[-16:] in each for each in event.variables
            )
        ):
            self._children.add((event.host, event.image))
        return here in (event.process, event.image) or (event.host, event.image) in self._children

    def _note_modules(self) -> None:
        """All that the program has imported counts, also from before the step."""
        baseline = self.baseline
        own, software = _modules(len(sys.modules), baseline.bounds)
        self._survey.software.update(software)
        for name, path in own:
            if file := _as_imported(path, id(getattr(sys.modules.get(name), "__spec__", None))):
                baseline.known.append(file)
                self._survey.take([Event(0, events.LOADED, file.path, file.stamp)])


@lru_cache(4)
def _modules(count: int, bounds: Bounds) -> tuple[list[tuple[str, str]], Software]:
    """The user's modules with their paths, and the installed ones."""
    scope, own, software = Scope(bounds), [], Software()
    for name, module in list(sys.modules.items()):
        with suppress(AttributeError):  # asked the usual way, a lazy module would be loaded
            if isinstance(path := object.__getattribute__(module, "__dict__").get("__file__"), str):
                if scope.owner(path := _real(path)) == "user":
                    own.append((name, path))
                else:
                    software.take(path)
    return own, software


@cache
def _real(path: str) -> str:
    return path if "-packages/" in path else os.path.realpath(path)


@cache
def _as_imported(path: str, loading: int) -> Found | None:
    """A running program keeps the code that it loaded, so a later edit counts only once it is reloaded."""
    return (stamp := stamp_of(path)) and contents.read(path, stamp)


def _listeners() -> tuple[PythonWatcher, ...]:
    return (*dict.fromkeys((*_in_main_thread, *_in_context.get())),)


@cache
def _add_hook() -> None:
    def hook(name: str, arguments: tuple[Any, ...]) -> None:
        if name == "open" or name == "os.rename":  # it is called for every audited act, so this must be quick
            with suppress(Exception):
                if (listeners := _listeners()) and not preload.is_paused():
                    with preload.paused():
                        heard = list(_opening(*arguments) if name == "open" else _renaming(*arguments))
                        for watcher in listeners:
                            watcher.hear(heard)

    sys.addaudithook(hook)


def _opening(file: Any, mode: object, flags: int) -> Iterator[Event]:
    """The hook is called before the file is opened, so what is about to fail is left out."""
    if isinstance(file, int):
        return
    path = os.path.realpath(name := os.path.abspath(os.fsdecode(file)))
    stamp, access = stamp_of(path), flags & os.O_ACCMODE
    if stamp is None and flags & os.O_CREAT:
        yield Event.here(events.OPENED, path, NO_STAMP, name, flags)
    elif stamp and not flags & os.O_EXCL and os.access(path, os.R_OK if access == os.O_RDONLY else os.W_OK):
        yield Event.here(events.OPENED, path, stamp, name, flags)
        if access == os.O_RDWR:
            yield Event.here(events.READ, path, stamp)


def _renaming(old: Any, new: Any, *folders: int) -> Iterator[Event]:
    old, new = (os.path.abspath(os.fsdecode(path)) for path in (old, new))
    status, folder = os.lstat(old), os.path.realpath(os.path.dirname(new))
    if status.st_dev == os.stat(folder).st_dev:
        kind = events.MOVED_FOLDER if stat.S_ISDIR(status.st_mode) else events.MOVED
        yield Event.here(kind, os.path.join(folder, os.path.basename(new)), stamp_of(old) or NO_STAMP, old)
