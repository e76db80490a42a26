"""Tells from Snakemake's logs when it was run, by whom, and in which version."""

import re
from bisect import bisect_left, bisect_right
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from provtrace.readers.workflows.steps import modified
from provtrace.schema.times import Time, to_time

_HEADER_BYTES = 4096
_FACT = re.compile(r"^  (Host|User|Snakemake version|Snakefile): (.+)$", re.MULTILINE)


class Invocations:
    def __init__(self, logs: Path) -> None:
        self._logs: dict[Time, Path] = {}
        self._facts: dict[Time, dict[str, str]] = {}
        ends = []
        for log in logs.glob("*.snakemake.log"):
            with suppress(OSError, ValueError):
                ends.append(modified(log.stat()))
                start = datetime.strptime(log.name, "%Y-%m-%dT%H%M%S.%f.snakemake.log").astimezone()
                self._logs[to_time(start)] = log
        self._starts, self._bounds = sorted(self._logs), sorted([*self._logs, *ends])

    def at(self, time: Time) -> Time | None:
        """When the last invocation before that time began."""
        return self._starts[place - 1] if (place := bisect_right(self._starts, time)) else None

    def ran_throughout(self, since: Time, until: Time) -> bool:
        """Whether one invocation was running, and none began or ended, from the one time to the other."""
        is_unbroken = bisect_right(self._bounds, since) >= bisect_left(self._bounds, until)
        return is_unbroken and self.at(since) is not None

    def facts(self, time: Time) -> dict[str, str]:
        """From the header of the log. Older versions write none."""
        if (start := self.at(time)) is None:
            return {}
        if start not in self._facts:
            self._facts[start] = {}
            with suppress(OSError), self._logs[start].open(errors="replace") as log:
                self._facts[start] = dict(_FACT.findall(log.read(_HEADER_BYTES)))
        return self._facts[start]
