"""Follows the programs that a job starts, to tell whether each of them was watched."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from provtrace.recording import calls, surroundings
from provtrace.recording.code import INTERPRETER, PARALLEL_LAUNCHER
from provtrace.recording.preload import VARIABLE, unseen
from provtrace.recording.watch import events
from provtrace.recording.watch.events import Event

VARIABLES = (*surroundings.LAUNCH_VARIABLES, surroundings.MODULES, calls.VARIABLE)
"""What each program logs of its environment as it starts."""

_WORKS_ELSEWHERE = re.compile(r"ssh|rsh|scp|sftp|sbatch|qsub|bsub|systemd-run|at")
_ALSO_INTERPRETS = re.compile(r"g?make|R|[gm]?awk|gnuplot.*|tclsh.*|php.*|MATLAB|perl[\d.]+")
_READS_NO_DATA = ("ldconfig", "ldconfig.real")  # Python asks it for libraries, and it is static

Process = tuple[str, int]


class Processes:
    def __init__(self, launch: str | None) -> None:
        """`launch` is the one that the step itself is a rank of."""
        self.modules: dict[str, None] = {}
        self.interpreters: dict[Process, str] = {}
        self.first_parent: int | None = None
        self._first: Process | None = None
        self._parents: dict[Process, Process] = {}
        self._own_launch = launch
        self._announced: Counter[tuple[Process, str]] = Counter()
        self._elsewhere: set[str] = set()
        self._launchers: dict[Process, str] = {}
        self._launches = 0
        self._ranks: dict[tuple[str, int], set[str]] = defaultdict(set)

    def take(self, event: Event) -> None:
        name = os.path.basename(event.name)
        process = event.host, (event.kind == events.STARTING and event.detail) or event.process
        self._announced[process, name] += 1 if event.kind == events.STARTING else -1
        if not self._announced[process, name]:
            del self._announced[process, name]
        if event.kind == events.STARTED:
            self._started(event, process, name)

    def met(self, event: Event) -> None:
        """Note a process, which may be a fork."""
        if event.process != event.image:
            self._parents[event.host, event.process] = event.host, event.image

    def ancestry(self, process: Process) -> list[Process]:
        """It and those that led to it, as far as they are known. The job's first process is always among them."""
        line = {process: None}
        while (parent := self._parents.get(process)) and parent not in line:
            line[process := parent] = None
        return [*line, *([self._first] if self._first and self._first not in line else [])]

    @property
    def ranks(self) -> int:
        """The size of the largest parallel launch."""
        return max((max(size, len(seen)) for (_, size), seen in self._ranks.items()), default=0)

    def doubts(self) -> Iterator[str]:
        # A script with no `#!`, or a program that was started by its descriptor, reports under another name.
        renamed = {
            process
            for (process, name), n in self._announced.items()
            if n < 0 and (name == "sh" or name.isdigit())
        }
        for (process, name), count in self._announced.items():
            if count > 0 and process not in renamed and name not in _READS_NO_DATA:
                yield unseen(name)
        yield from (f"what {name} did elsewhere was not seen" for name in self._elsewhere)
        for (_, size), seen in self._ranks.items():
            if len(seen) < size:
                yield f"only {len(seen):,} of {size:,} ranks were seen"
        if self._launches > len(self._ranks):
            yield f"what {min(self._launchers.values())} started was not seen"

    def _started(self, event: Event, process: Process, name: str) -> None:
        self._first, self.first_parent = self._first or process, self.first_parent or event.detail
        self._parents.setdefault(process, (event.host, event.detail))
        variables = dict(each.partition("=")[::2] for each in event.variables)
        self.modules |= dict.fromkeys(surroundings.modules(variables))
        self.interpreters.pop(process, None)
        if INTERPRETER.fullmatch(program := os.path.basename(event.path)) or _ALSO_INTERPRETS.fullmatch(
            program
        ):
            self.interpreters[process] = program
        is_launchers = not self._launchers.keys().isdisjoint([process, (event.host, event.detail)])
        rank = surroundings.rank_in(variables, str(self._launches))
        if PARALLEL_LAUNCHER.fullmatch(name):
            self._launches += not is_launchers
            self._launchers[process] = name
        elif _WORKS_ELSEWHERE.fullmatch(name) and not is_launchers:  # a launcher's ranks are counted
            self._elsewhere.add(name)
        elif self._launches and rank and rank.launch != self._own_launch:
            self._ranks[rank.launch, rank.size].add(rank.number)


def running(folder: Path, among: Iterable[int] | None = None) -> list[int]:
    """The processes on this host that log to a folder."""
    sign, found = os.fsencode(f"{VARIABLE}={folder}\0"), []
    for process in all_processes() if among is None else among:
        with suppress(OSError), open(f"/proc/{process}/environ", "rb") as environment:
            found += [process] * (sign in environment.read())
    return found


def all_processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def start_ticks(process: int) -> int | None:
    """When a process began, counted from the host's start. None if it has ended."""
    with suppress(OSError):
        state, *fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
        return None if state == b"Z" else int(fields[18])
    return None


def kernel() -> str:
    """Names this run of this host's kernel."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def place() -> str:
    """The same wherever process ids mean the same."""
    return f"{kernel()} {os.readlink('/proc/self/ns/pid')}"
