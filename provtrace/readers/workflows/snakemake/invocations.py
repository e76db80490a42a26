"""Tells from Snakemake's logs when it was run, by whom, and which jobs failed. Its metadata does not say."""

import re
from bisect import bisect_left, bisect_right
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from provtrace.readers.workflows.steps import modified
from provtrace.schema.times import Time, to_time

_HEADER_CHARACTERS = 8192
_FACT = re.compile(r"^  (Host|User|Snakemake version|Snakefile|Command): (.+)$", re.MULTILINE)
_ERROR_OR_RETRY = re.compile(
    r"^ *Error in rule .+:\n(?:.*\n){0,20}? +jobid: (\d+)\n(?: +input: .*\n)?(?: +output: (.*))?"
    r"|^Trying to restart job (\d+)",
    re.MULTILINE,
)
_NOTE = re.compile(
    r" \((pipe|service|nodelocal|update|before update|cached|access: [^()]*|[a-z, ]*storage[a-z ]*)\)"
)


class Invocation:
    def __init__(self, log: str = "") -> None:
        self.facts: dict[str, str] = dict(_FACT.findall(log[:_HEADER_CHARACTERS]))
        """From the log's header. Older versions write none."""
        errors = {}
        for job, outputs, retried in _ERROR_OR_RETRY.findall(log):
            errors[job or retried] = unannotated(outputs).split(", ") if job else []
        self.failed_outputs = {name for names in errors.values() for name in names}
        self.has_unnamed_failures = "RuleException" in log and "Error in rule" not in log
        """With --quiet, it names at most the commands of the jobs that failed."""
        has_given_up = self.has_unnamed_failures and "job execution failed" in log
        self.failed_commands = (
            "".join(re.findall(r"(?ms)^Command '.*?' returned", log)) if has_given_up else ""
        )

    @property
    def only_touched(self) -> bool:
        return is_touching(self.facts.get("Command", ""))


class Invocations:
    def __init__(self, logs: Path) -> None:
        self._logs: dict[Time, Path] = {}
        self._read: dict[Time | None, Invocation] = {None: Invocation()}
        ends = []
        for log in logs.glob("*.snakemake.log"):
            with suppress(OSError, ValueError):
                ends.append(modified(log.stat()))
                start = datetime.strptime(log.name, "%Y-%m-%dT%H%M%S.%f.snakemake.log").astimezone()
                self._logs[to_time(start)] = log
        self._starts, self._bounds = sorted(self._logs), sorted([*self._logs, *ends])

    def start_before(self, time: Time) -> Time | None:
        return self._starts[place - 1] if (place := bisect_right(self._starts, time)) else None

    def at(self, time: Time) -> Invocation:
        if (start := self.start_before(time)) and start not in self._read:
            self._read[start] = Invocation()
            with suppress(OSError):
                self._read[start] = Invocation(self._logs[start].read_text(errors="replace"))
        return self._read[start]

    def ran_throughout(self, since: Time, until: Time) -> bool:
        """Whether one invocation was running, and none began or ended, from the one time to the other."""
        is_unbroken = bisect_right(self._bounds, since) >= bisect_left(self._bounds, until)
        return is_unbroken and self.start_before(since) is not None


def is_touching(command: str) -> bool:
    """Whether Snakemake was told to mark outputs as up to date, and to run nothing."""
    return bool(re.search(r" (--touch|-[FfkRnpq]*t[Ffkpq]*|(--executor|-e)[ =]touch)( |$)", command))


def unannotated(names: str) -> str:
    """Without what Snakemake adds to a file's name when it logs it."""
    return _NOTE.sub("", names)
