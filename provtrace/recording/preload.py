"""The Python side of preload.c: putting it into a job's environment, and calling it in this process."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from provtrace.errors import ProvtraceError

VARIABLE = "PROVTRACE_WATCHING"
"""The folder of the log that a watched process writes to."""

_PRELOAD = "LD_PRELOAD"
_BUILT = Path(__file__).with_name("provtrace-preload.so")
_OURS = re.compile(rf"[^: ]*/{_BUILT.name}")

_thread = threading.local()


class NotWatched(ProvtraceError):
    """Why a job cannot be watched."""


def watching(environment: Mapping[str, str], folder: Path, program: str) -> dict[str, str]:
    """The environment in which a program logs to the folder. Raises `NotWatched`."""
    if not _BUILT.exists():
        raise NotWatched("provtrace was installed without a C compiler")
    try:
        can_watch = _loaded().provtrace_can_watch(os.fsencode(program))
    except OSError as error:
        raise NotWatched("provtrace was built for another kind of machine") from error
    if not can_watch:
        raise NotWatched(unseen(program))
    library = _BUILT
    if re.search("[: $]", str(library)):  # LD_PRELOAD has no way to quote these
        (library := folder / _BUILT.name).symlink_to(_BUILT)
        if re.search("[: $]", str(library)):
            raise NotWatched("the paths of provtrace and of its spool both have a space or a colon")
    plain = not_watching(environment)
    # AddressSanitizer stops a program in which it is not the first library.
    sanitizer = plain.get("ASAN_OPTIONS") or "verify_asan_link_order=0"
    preload = ":".join(filter(None, (plain.get(_PRELOAD), str(library))))
    return plain | {VARIABLE: str(folder), _PRELOAD: preload, "ASAN_OPTIONS": sanitizer}


def not_watching(environment: Mapping[str, str]) -> dict[str, str]:
    plain = {name: value for name, value in environment.items() if not name.startswith(VARIABLE)}
    if _OURS.search(plain.get(_PRELOAD, "")) and (others := _OURS.sub("", plain.pop(_PRELOAD)).strip(": ")):
        plain[_PRELOAD] = others
    return plain


def unseen(program: str) -> str:
    return f"{os.path.basename(program) or 'a program'} ran unseen"


def own_log_folder() -> Path | None:
    """Where this process logs to, if it is being watched."""
    folder = os.environ.get(VARIABLE)
    return Path(folder) if folder and _preloaded() and os.path.isdir(folder) else None


@contextmanager
def paused() -> Iterator[None]:
    """Keep what this thread does out of the log, as recording is no part of the job."""
    was, library = is_paused(), _preloaded()
    _thread.is_paused = True
    if library:
        library.provtrace_pause(1)
    try:
        yield
    finally:
        _thread.is_paused = was
        if library:
            library.provtrace_pause(was)


def is_paused() -> bool:
    return getattr(_thread, "is_paused", False)


@cache
def _preloaded() -> Any:
    if _OURS.search(os.environ.get(_PRELOAD, "")):
        with suppress(ImportError, AttributeError):
            import ctypes

            return (process := ctypes.CDLL(None)).provtrace_pause and process
    return None


@cache
def _loaded() -> Any:
    import ctypes

    return _preloaded() or ctypes.CDLL(str(_BUILT))
