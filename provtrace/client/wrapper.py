"""`provtrace run`: a recording around a command."""

import os
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from provtrace.client import report
from provtrace.client.calls import Callers
from provtrace.client.outbox import outbox_for
from provtrace.client.process import Process, become, end_like, inherited_environment
from provtrace.client.recording import Plan, Recording
from provtrace.client.warn import tolerated, warn
from provtrace.settings import Settings

_STOPPING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGXCPU}


def wrap(command: Sequence[str], plan: Plan, settings: Settings) -> NoReturn:
    command = plan.attributes["command"] = _with_paths(command, plan)
    recording = Recording(plan, settings, Callers.from_environment())
    environment = {report.VARIABLE: os.devnull, **inherited_environment(), **_handed_down(settings)}
    environment |= recording.callers_inside.environment()
    if not recording.is_recorded:
        become(command, environment)

    with Process() as process, _report_file() as report_file:
        recording.start()
        status = process.run(command, environment | {report.VARIABLE: str(report_file)})
        _note_end(recording, status, process.signals)
        _take_report(recording, report_file)
        with tolerated("the step's end is not recorded"):
            if fault := recording.finish(succeeded=status == 0):
                warn(fault)
                status = 1

    for number in _STOPPING:  # the step is safe now, and the rest can be cut short
        signal.signal(number, lambda *_: end_like(status))
    if _STOPPING.isdisjoint(process.signals):
        recording.add_large_checksums()
    outbox_for(settings).wait()
    end_like(status)


def _handed_down(settings: Settings) -> dict[str, str]:
    """Calls inside the command belong where it does."""
    flags = {key: getattr(settings, key) for key in settings.overridden & {"broker", "scenario", "person"}}
    if settings.config:
        flags["config"] = os.path.abspath(os.path.expanduser(settings.config))
    return {f"PROVTRACE_{key.upper()}": value for key, value in flags.items()}


def _with_paths(command: Sequence[str], plan: Plan) -> list[str]:
    """An argument that is just `{NAME}` becomes that input's or output's paths, one argument each."""

    def expand(word: str) -> list[str]:
        name = word[1:-1] if word.startswith("{") and word.endswith("}") else ""
        inputs = [slot for slot in plan.inputs if name in (slot.name, "inputs")]
        outputs = [slot for slot in plan.outputs if name in (slot.name, "outputs")]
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
    with tolerated(f"${report.VARIABLE} is not read"):
        results, outputs = report.read_report(path)
        recording.results |= results
        for slot in outputs:
            recording.add_output(slot, reported=True)


@contextmanager
def _report_file() -> Iterator[Path]:
    folder = None
    with tolerated("the command cannot report results"):
        folder = tempfile.TemporaryDirectory(prefix="provtrace-", ignore_cleanup_errors=True)
    if folder is None:
        yield Path(os.devnull)
        return
    with folder:
        (path := Path(folder.name, "report")).touch()
        yield path
