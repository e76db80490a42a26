"""Runs a command and records it, for `provtrace run`."""

import gc
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NoReturn

from provtrace.errors import Refused
from provtrace.recording import report, slurm
from provtrace.recording.calls import Callers
from provtrace.recording.code import code_version
from provtrace.recording.declaration import Declaration
from provtrace.recording.job_settings import job_settings
from provtrace.recording.killed import Begun
from provtrace.recording.lifecycle import Recording
from provtrace.recording.outbox import outbox_for
from provtrace.recording.preload import not_watching, own_log_folder, paused
from provtrace.recording.process import Process, inherited_environment
from provtrace.recording.warn import tolerated, warn
from provtrace.recording.watch.command import CommandWatcher
from provtrace.recording.watch.events import STARTING, Event, Log
from provtrace.schema.masking import mask
from provtrace.settings import Settings

_STOPPING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGXCPU}
_HANDED_DOWN = {"broker", "store", "server", "scenario", "person"}


def wrap(command: Sequence[str], declare: Callable[[], Declaration], flags: Mapping[str, Any]) -> NoReturn:
    """Record the command, and exit as it does. A failure other than `Refused` only costs a warning."""
    process = Process(command)
    with tolerated("the step is not recorded in full", unless=Refused):
        process.environment.setdefault(report.VARIABLE, os.devnull)
        with tolerated("the command may get another locale"):
            process.environment = {report.VARIABLE: os.devnull, **inherited_environment()}
        declaration = declare()
        process.command = declaration.attributes["command"] = _with_paths(command, declaration)
        with paused():
            _record(process, declaration, job_settings(flags))
    process.end()


def _record(process: Process, declaration: Declaration, settings: Settings) -> None:
    with tolerated("calls inside the command get default settings"):
        process.environment |= _handed_down(settings)
    recording = Recording(declaration, settings, Callers.from_environment())
    process.environment |= recording.callers_inside.environment()
    if recording.is_recorded:
        process.hold_signals()
        with ExitStack() as stack:
            watcher = _watcher(process, recording, settings, stack)
            recording.start()
            with tolerated("the step's end is not recorded"):  # from here on, nothing may refuse
                if watcher:
                    _begin_watching(process, recording, watcher, settings)
                _run(process, recording, watcher)
        with tolerated("the record may still wait in the spool"):
            _see_off(process, recording, settings)


def _watcher(
    process: Process, recording: Recording, settings: Settings, stack: ExitStack
) -> CommandWatcher | None:
    with recording.gaps.tolerating("what was seen"):
        process.environment = not_watching(process.environment)
        if _submits(process):  # the job would inherit the watch, and begin long after it has ended
            recording.unwatched = None
            recording.add_code(code_version(slurm.script_in(process.command)))
        elif recording.is_watched and sys.platform == "linux":
            watcher = stack.enter_context(
                closing(CommandWatcher(process.command, recording.frame, recording.history, settings))
            )
            recording.watch_with(watcher)
            return watcher
        elif folder := own_log_folder():  # the job around this one will not see what the command does
            Log(folder).append([Event.here(STARTING, name=process.command[0])])
    return None


def _begin_watching(
    process: Process, recording: Recording, watcher: CommandWatcher, settings: Settings
) -> None:
    with tolerated("the command is not watched"):
        watcher.read_named_files()
        process.environment = watcher.environment(process.environment)
    with tolerated("the step cannot be finished if it is killed"):
        body, address = mask(recording.opening(), settings.not_secret), outbox_for(settings).address()
        step = Begun(
            recording.frame,
            recording.started,
            body,
            watcher.baseline,
            address,
            recording.is_shared or watcher.is_announced,
        )
        step.save(watcher.log.folder)


def _submits(process: Process) -> bool:
    return os.path.basename(process.command[0]) == "sbatch"


def _run(process: Process, recording: Recording, watcher: CommandWatcher | None) -> None:
    answer = bytearray() if _submits(process) else None
    with _report_file() as report_file:
        process.environment[report.VARIABLE] = str(report_file) if answer is None else os.devnull
        try:
            status = process.run(answer)
        finally:  # if starting failed, `Process.end` runs the command after this file is deleted
            process.environment[report.VARIABLE] = os.devnull
        with recording.gaps.tolerating("the exit code"):
            _note_end(recording, status, process.signals)
        with recording.gaps.tolerating(f"what ${report.VARIABLE} holds"):
            _take_report(recording, report_file)
    gc.disable()  # a job's many files make many objects, and no cycles
    if answer and (job := slurm.submitted(bytes(answer))):
        recording.attributes["submitted"] = job
    was_cut_off = watcher and watcher.streams.piped and status in (-signal.SIGPIPE, 128 + signal.SIGPIPE)
    if fault := recording.finish(succeeded=status == 0 or bool(was_cut_off)):
        process.status = 1
        warn(fault)


def _see_off(process: Process, recording: Recording, settings: Settings) -> None:
    """Checksum large files and wait for delivery. A stop signal now ends the wrapper at once."""
    for number in _STOPPING:  # the step is in the spool, so the rest may be cut short
        signal.signal(number, lambda *_: process.end())
    if _STOPPING.isdisjoint(process.signals):
        recording.add_large_checksums()
    outbox_for(settings).wait()


def _handed_down(settings: Settings) -> dict[str, str]:
    """The variables that make nested calls record to the same place, in whatever folder they run."""
    # A server that --store has overridden is handed down as empty, which unsets it.
    flags = {key: getattr(settings, key) or "" for key in settings.overridden & _HANDED_DOWN}
    if "store" in flags:
        scheme, separator, path = flags["store"].rpartition("://")
        if scheme in ("", "sqlite"):
            flags["store"] = f"{scheme}{separator}{_absolute(path)}"
    if settings.config:
        flags["config"] = _absolute(settings.config)
    return {f"PROVTRACE_{key.upper()}": value for key, value in flags.items()}


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _with_paths(command: Sequence[str], declaration: Declaration) -> list[str]:
    """Replace each argument that is just `{NAME}` with that input's or output's paths, one argument each."""

    def expand(word: str) -> list[str]:
        name = word[1:-1] if word.startswith("{") and word.endswith("}") else ""
        inputs = [slot for slot in declaration.inputs if name in (slot.name, "inputs")]
        outputs = [slot for slot in declaration.outputs if name in (slot.name, "outputs")]
        if not (inputs or outputs):
            return [word]
        paths = [member.spelling for slot in inputs for member in slot.members()]
        paths += [path for slot in outputs for path in slot.named_paths()]
        return [f"./{path}" if path.startswith("-") else path for path in paths]

    return [argument for word in command for argument in expand(word)] or [""]


def _note_end(recording: Recording, status: int, signals: list[signal.Signals]) -> None:
    recording.attributes["exitCode"] = status if status >= 0 else 128 - status
    stops = [number for number in signals if number in _STOPPING]
    if ending := -status if status < 0 else next(reversed(stops), None):
        recording.attributes["signal"] = {number.value: number.name for number in signal.Signals}.get(
            ending, ending
        )


def _take_report(recording: Recording, path: Path) -> None:
    results, outputs = report.read_report(path)
    recording.results |= results
    for slot in outputs:
        recording.add_output(slot, reported=True)


@contextmanager
def _report_file() -> Iterator[Path]:
    path = Path(os.devnull)
    with ExitStack() as stack:
        with tolerated("the command cannot report results"):
            folder = tempfile.TemporaryDirectory(prefix="provtrace-", ignore_cleanup_errors=True)
            (empty := Path(stack.enter_context(folder), "report")).touch()
            path = empty
        yield path
