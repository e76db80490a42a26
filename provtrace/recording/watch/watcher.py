"""What the wrapper's and the Python recorder's ways of watching have in common."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable

import msgspec

from provtrace.recording import preload, surroundings
from provtrace.recording.calls import Frame
from provtrace.recording.watch import events, scope
from provtrace.recording.watch.events import Event, Log
from provtrace.recording.watch.findings import Findings
from provtrace.recording.watch.history import History
from provtrace.recording.watch.survey import Baseline, Survey
from provtrace.settings import Settings


class Watcher(ABC):
    def __init__(self, frame: Frame, history: History, settings: Settings) -> None:
        rank, bounds = surroundings.rank(), scope.bounds(settings)
        self.frame, self.scope = frame, scope.Scope(bounds)
        self.baseline = Baseline(bounds, time.time_ns(), rank and rank.launch)
        self.history = history
        self.is_announced = False
        """Whether the job around it knows of it, and may later add to its inputs."""
        self._callers_log = Log(folder) if (folder := preload.own_log_folder()) else None

    @abstractmethod
    def survey(self) -> Survey:
        """Call this once, when the step's work is done."""

    def add_streams(self, findings: Findings) -> None:
        """Add the pipes and redirections that the step was started with, if it is a command."""
        return

    @abstractmethod
    def report_to_caller(self, findings: Findings) -> None:
        """Tell the watched step around this one, if there is one, what this one read and wrote."""

    def _announce(self) -> None:
        self._tell_caller([Event.here(events.CALLED, name=msgspec.json.encode(self.frame).decode())])
        self.is_announced = self._callers_log is not None

    def _tell_caller(self, told: Iterable[Event]) -> None:
        if self._callers_log and os.path.isdir(self._callers_log.folder):
            self._callers_log.append(told)
