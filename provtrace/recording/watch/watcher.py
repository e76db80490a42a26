"""What the wrapper's and the Python recorder's ways of watching have in common."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable

from provtrace.recording import preload, surroundings
from provtrace.recording.watch import scope
from provtrace.recording.watch.events import Event, Log
from provtrace.recording.watch.findings import Findings
from provtrace.recording.watch.survey import Baseline, Survey
from provtrace.settings import Settings


class Watcher(ABC):
    def __init__(self, settings: Settings) -> None:
        rank, bounds = surroundings.rank(), scope.bounds(settings)
        self.baseline = Baseline(bounds, time.time_ns(), rank and rank.launch)
        self.scope = scope.Scope(bounds)
        self._callers_log = Log(folder) if (folder := preload.own_log_folder()) else None

    @abstractmethod
    def survey(self) -> Survey:
        """Call this once, when the step's work is done."""

    def add_streams(self, findings: Findings) -> None:
        """Add the pipes and redirections that the step was started with, if it is a command."""
        return

    def report_to_caller(self, findings: Findings) -> None:
        self._tell_caller(findings.for_caller(printed_to_it=False))

    def _tell_caller(self, events: Iterable[Event]) -> None:
        if self._callers_log and os.path.isdir(self._callers_log.folder):
            self._callers_log.append(events)
