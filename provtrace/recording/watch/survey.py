"""Sorts a job's events into its own files, its processes and its software."""

import os
import re
from collections.abc import Callable, Iterable

import msgspec

from provtrace.recording.watch import events
from provtrace.recording.watch.context import Context
from provtrace.recording.watch.events import Event, Log
from provtrace.recording.watch.history import History
from provtrace.recording.watch.ledger import Found, Ledger, stamp_of
from provtrace.recording.watch.paths import Paths
from provtrace.recording.watch.processes import Process, Processes
from provtrace.recording.watch.scope import PACKAGE, Bounds, Scope
from provtrace.recording.watch.software import Software
from provtrace.schema.files import as_text

_SCRIPT = re.compile(
    r"\.(pyc?|(ba|z|k|c)?sh|[Rr]|jl|p[lm]|rb|lua|m|[cm]?js|tcl|awk|mk|smk|jar|class)$|[Mm]akefile$"
)
_COMPILED = re.compile(r"(.*?)(/__pycache__)?(/[^/.]+)\.[^/]+\.pyc")
_EXCHANGE = 2  # a flag of renameat2
_MOST_SCRIPTS = 1000


class Baseline(msgspec.Struct):
    """What is known before the job starts."""

    bounds: Bounds
    began_ns: int
    launch: str | None = None
    """The parallel launch that the step is a rank of."""
    known: list[Found] = []
    """Files whose checksums are taken already."""
    events: list[Event] = []
    """For what it was started with: its code, and its open files."""
    ignored: list[str] = []
    """Open files that are not its own, such as the scheduler's log."""
    own_pipes: list[str] = []
    doubts: list[str] = []


class Survey:
    def __init__(self, baseline: Baseline, history: History) -> None:
        self.history = history
        self.baseline, self.scope = baseline, Scope(baseline.bounds)
        self.ledger, self.processes, self.software = Ledger(), Processes(baseline.launch), Software()
        self.paths = Paths(self.scope, baseline.bounds.directory, baseline.began_ns)
        self.context = Context(self.processes, baseline.own_pipes)
        self.private: set[str] = set()
        self.own_programs: set[str] = set()
        """The user's programs and scripts that ran."""
        self.process_ids: set[int] = set()
        self._doubts = set(baseline.doubts)
        self._fifos: dict[str, set[bool]] = {}
        self._wrappers: set[Process] = set()
        self._last_read: tuple[object, ...] = ()
        ledger = self.ledger
        self._handlers: dict[str, Callable[[Event], None]] = {
            events.OPENED: self._opened,
            events.READ: self._read,
            events.LOADED: self._read,
            events.TRUNCATED: ledger.truncate,
            events.OVERWRITTEN: ledger.overwrite,
            events.RESOLVED: self.paths.resolved,
            events.ENTERED: self.paths.entered,
            events.MADE_FOLDER: self.paths.made,
            events.CALLED: self.context.called,
            events.MOVED: self._moved,
            events.LINKED: ledger.move,
            events.MOVED_FOLDER: self._moved_folder,
            events.STARTING: self.processes.take,
            events.NOT_STARTED: self.processes.take,
            events.STARTED: self._started,
            events.OPENED_PIPE: self._opened_pipe,
            events.CALLEE_READ: self._callee_read,
            events.CALLEE_WROTE: ledger.callee_wrote,
        }
        self.take(baseline.events)

    def take(self, happened: Iterable[Event]) -> None:
        for event in happened:
            self.process_ids.add(event.process)
            self.processes.met(event)
            if event.path not in self.baseline.ignored and (handle := self._handlers.get(event.kind)):
                handle(event)

    def read(self, log: Log, is_own: Callable[[Event], bool] | None = None) -> None:
        self.take(filter(is_own, log.events()))
        if not log.is_whole:
            self.doubt("part of its log could not be written")

    def doubt(self, reason: str) -> None:
        self._doubts.add(as_text(reason))

    def doubts(self) -> set[str]:
        """Why some of what the job read or wrote may not have been seen."""
        fed = [path for path, writes in self._fifos.items() if True not in writes]
        found = [
            *self.processes.doubts(),
            *(f"what came through {os.path.basename(path)} was not seen" for path in fed),
        ]
        return self._doubts | {*map(as_text, found)}

    def is_own(self, path: str) -> bool:
        if (owner := self.scope.owner(path)) == "private":
            self.private.add(path)
        return owner == "user"

    def _opened(self, event: Event) -> None:
        if event.detail & os.O_ACCMODE == os.O_RDONLY:
            self._read(event)
            return
        self.ledger.write(event)
        self.paths.resolved(event)

    def _read(self, event: Event) -> None:
        if (read := event[1:8]) == self._last_read:
            return
        self._last_read, process = read, (event.host, event.image)
        if (source := _source_of(event.path)) and self.is_own(source):
            self._read_source(event, source)
        elif event.path.startswith(PACKAGE):
            if event.path.startswith(f"{PACKAGE}/cli/"):
                self._wrappers.add(process)
        elif not (self.is_own(event.path) or self.ledger.writes.get(event.path)):
            if process not in self._wrappers:
                self.software.take(event.path)
        else:
            is_script = process in self.processes.interpreters and _SCRIPT.search(event.path) is not None
            is_code = event.kind == events.LOADED or is_script or event.path in self.own_programs
            if key := self.ledger.read(event, is_code):
                self.context.read(event, key, is_code)
            if event.kind == events.LOADED:
                self.software.note_library(event.path)
            self.paths.resolved(event)

    def _read_source(self, event: Event, source: str) -> None:
        """Python reads a module's cached form alone, if that is up to date."""
        if stamp := stamp_of(source := os.path.realpath(source)):
            if stamp.mtime_ns > event.time_ns and not self.ledger.writes.get(source):
                self.doubt(f"{os.path.basename(source)} was edited after it was loaded")
            else:
                self._read(event._replace(kind=events.LOADED, path=source, stamp=stamp, name=""))

    def _moved(self, event: Event) -> None:
        if event.detail & _EXCHANGE:
            self.doubt(f"{os.path.basename(event.path)} was swapped with another file")
        self.ledger.move(event)

    def _moved_folder(self, event: Event) -> None:
        self.ledger.move_folder(event, self.history.recorded)
        self.paths.made(event)

    def _callee_read(self, event: Event) -> None:
        self.ledger.callee_read(event)
        self.context.callee_read(event)

    def _started(self, event: Event) -> None:
        self.processes.take(event)
        self.context.started(event)
        self._wrappers.discard((event.host, event.image))
        script = os.path.realpath(event.name) if event.name != event.path else event.path
        for path in dict.fromkeys([script, event.path]):
            if self.is_own(path) and len(self.own_programs) < _MOST_SCRIPTS:
                self.own_programs.add(path)
        if script not in self.own_programs:
            self.software.programs.add(as_text(os.path.basename(event.name)))
        self._read(event._replace(kind=events.LOADED, name=event.name if script == event.path else ""))

    def _opened_pipe(self, event: Event) -> None:
        self.context.opened_pipe(event)
        if event.path.startswith("/") and self.is_own(event.path):
            self._fifos.setdefault(event.path, set()).add(event.detail & os.O_ACCMODE != os.O_RDONLY)


def _source_of(compiled: str) -> str | None:
    if not compiled.endswith(".pyc") or "-packages/" in compiled:
        return None
    prefix = os.environ.get("PYTHONPYCACHEPREFIX", "").rstrip("/")
    found = _COMPILED.fullmatch(compiled.removeprefix(prefix))
    return f"{found[1]}{found[3]}.py" if found else None
