"""Runs a user's query in a process of its own, which can be killed and whose memory can be limited.

Neither SQLite nor Oxigraph can always be interrupted, and a short query can make either fill the memory.
The limits apply only during a server's turn.
"""

import os
import pickle
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar, TypeVarTuple

from provtrace import turn
from provtrace.errors import ProvtraceError, StoreUnavailable, UsageError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

MAX_MEMORY_BYTES = 2**30
MAX_ANSWER_BYTES = 32 * 2**20
MAX_AT_ONCE = 3

_PLACES = threading.Semaphore(MAX_AT_ONCE)
_QUEUE_SECONDS = 2  # short, because a waiting query holds a place that quick questions need
_POLL_SECONDS = 0.05
_OUT_OF_MEMORY = "The query needs too much memory. Ask for less."


def isolated(
    function: Callable[[*Arguments], T], *arguments: *Arguments, if_it_crashes: str = _OUT_OF_MEMORY
) -> T:
    """Call a module's function in a new process, and return its result or raise its `ProvtraceError`."""
    is_served = turn.current() is not None
    with _place(is_served), _process() as process:
        assert process.stdin is not None
        with suppress(BrokenPipeError):
            process.stdin.write(pickle.dumps((function, arguments, is_served, os.getpid())))
        output, complaint = _outputs(process)
    if process.returncode < 0:
        raise ProvtraceError(if_it_crashes)
    if process.returncode or not output:
        cause = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise ProvtraceError(f"The query's process failed ({cause:.300}). Please report that.")
    result: T | ProvtraceError = pickle.loads(output)
    if isinstance(result, ProvtraceError):
        raise result
    return result


def all_rows(rows: Iterable[T], max_rows: int | None) -> list[T]:
    """List the rows, or refuse if there are more than `max_rows`."""
    taken = list(islice(rows, None if max_rows is None else max_rows + 1))
    if max_rows is not None and len(taken) > max_rows:
        raise UsageError(f"The answer has more than {max_rows:,} rows. Narrow the query, or page with LIMIT.")
    return taken


@contextmanager
def _place(is_served: bool) -> Iterator[None]:
    if is_served and not _PLACES.acquire(timeout=turn.at_most(_QUEUE_SECONDS)):
        turn.check()
        raise StoreUnavailable(f"The server is running {MAX_AT_ONCE} other SQL or SPARQL queries. Try again.")
    try:
        yield
    finally:
        if is_served:
            _PLACES.release()


@contextmanager
def _process() -> Iterator[subprocess.Popen[bytes]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__], stdin=pipe, stdout=pipe, stderr=pipe
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _outputs(process: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=_POLL_SECONDS)
        turn.check()


def _serve_one_call() -> None:
    """The new process's work. It ends early if its caller is gone."""
    function, arguments, is_served, caller = pickle.load(sys.stdin.buffer)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if is_served:
        with suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    threading.Thread(target=_exit_after, args=[caller], daemon=True).start()
    sys.stdout.buffer.write(_pickled_result(function, arguments, is_served))


def _pickled_result(function: Callable[..., object], arguments: tuple[Any, ...], is_served: bool) -> bytes:
    try:
        result = pickle.dumps(function(*arguments))
        if is_served and len(result) > MAX_ANSWER_BYTES:
            raise UsageError(f"The answer is larger than {MAX_ANSWER_BYTES >> 20} MiB. Ask for less.")
    except ProvtraceError as error:
        return pickle.dumps(error)
    except MemoryError:
        return _PICKLED_OUT_OF_MEMORY
    return result


def _exit_after(caller: int) -> None:
    while os.getppid() == caller:
        time.sleep(_POLL_SECONDS)
    os._exit(1)


_PICKLED_OUT_OF_MEMORY = pickle.dumps(ProvtraceError(_OUT_OF_MEMORY))

if __name__ == "__main__":
    _serve_one_call()
