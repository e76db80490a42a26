"""Identifies the code behind a command: the real program, its checksum and its commit."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from provtrace.recording.process import output_of
from provtrace.recording.surroundings import working_folder
from provtrace.schema.files import Stamp, Version, file_version

PARALLEL_LAUNCHER = re.compile(r"(mpirun|mpiexec|orterun|prterun)(\.\w+)?|srun|aprun|jsrun|ibrun")
INTERPRETER = re.compile(
    r"(python|pypy)[\d.]*|(ba|da|z|k|t?c)?sh|perl|ruby|node|julia|Rscript|lua|octave|java"
)
_PREFIX = re.compile(
    r"env|time|nice|ionice|nohup|setsid|stdbuf|timeout|taskset|numactl|chrt|valgrind|xvfb-run"
)
# For each kind of launcher, the options whose value could pass for a program, as in `srun -p test`.
_TAKES_A_NAME = {
    re.compile(
        "srun"
    ): r"-[ACDJLMeiopqwx]|--(partition|job-name|account|constraint|qos|nodelist|exclude|output|error"
    r"|input|chdir|reservation|(task-)?(prolog|epilog)|comment|wckey|mpi|export|licenses|clusters?|gres)",
    PARALLEL_LAUNCHER: r"-[Hfx]|--?(hosts?|hostfile|machinefile|wdir|wd|launcher|launcher-exec|bootstrap(-exec)?"
    r"|launch-agent|rmk|iface|map-by|bind-to|rank-by|output-filename|prefix|(g?mca|prtemca|pmixmca|g?env) \S+)",
    re.compile("env"): r"-[uC]|--(unset|chdir)",
    re.compile("time"): r"-[fo]|--(format|output)",
    _PREFIX: r"(?!)",
}


def real_program(command: Sequence[str]) -> Path | None:
    """Find the program or script that a command runs, behind launchers such as `mpirun` and interpreters."""
    program = _executable(command[0])
    name, arguments = Path(command[0]).name, command[1:]
    if options := next((options for kind, options in _TAKES_A_NAME.items() if kind.fullmatch(name)), None):
        for place, word in enumerate(arguments):
            is_a_value = re.search(rf" ({options})$", " ".join(["", *command[max(place - 1, 0) : place + 1]]))
            if not is_a_value and _executable(word):
                return real_program(arguments[place:])
    elif INTERPRETER.fullmatch(name):
        for option, word in zip(command, arguments, strict=False):
            if re.fullmatch(r"-\w*c|-e|--eval", option) and (option != "-e" or not name.endswith("sh")):
                break  # the code is in the command itself
            script = f"{word.replace('.', '/')}.py" if option == "-m" else word
            if not word.startswith("-") and os.path.isfile(script):
                return Path(script)
            if option == "-m":
                break
    return program


def code_version(path: Path | None) -> Version | None:
    with suppress(OSError):
        if path and path.is_file():
            return _unchanged_version(path.resolve(), Stamp.of(path))
    return None


def describe_code(path: Path | None, version: Version | None) -> dict[str, Any]:
    """The `code` attribute: path, checksum, and the commit of the code's repository or the working folder's."""
    own = [path.resolve()] if path and not INTERPRETER.fullmatch(path.name) else []
    places = (folder for start in (*own, Path(working_folder() or "/")) for folder in (start, *start.parents))
    repository = next((folder for folder in places if os.path.exists(folder / ".git")), None)
    code = {"path": path and str(path.resolve()), "checksum": version and version.checksum}
    return {key: value for key, value in code.items() if value} | (_git(repository) if repository else {})


@lru_cache(64)
def _unchanged_version(path: Path, stamp: Stamp) -> Version:
    return file_version(path)


@lru_cache(16)  # once a process, since a running Python program keeps the code that it loaded
def _git(repository: Path) -> dict[str, Any]:
    git = ["git", "-C", str(repository), "--no-optional-locks", "-c", "core.fsmonitor=false"]
    status = ["status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    report = output_of(git + status) or b""
    if commit := re.search(rb"^# branch\.oid ([0-9a-f]+)$", report, re.MULTILINE):
        dirty = re.search(rb"^[^#]", report, re.MULTILINE) is not None
        return {"repository": str(repository), "commit": commit[1].decode(), "dirty": dirty}
    return {}


def _executable(word: str) -> Path | None:
    found = shutil.which(word)
    return Path(found) if found else None
