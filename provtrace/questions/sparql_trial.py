"""Tries a SPARQL query on an empty store, in a process that can be lost.

The engine recurses without a limit, and takes exponential time over some queries. Which ones cannot be told
from their text, so the trial has a small stack and little time, and what passes is safe to run.
"""

import json
import resource
import signal
import subprocess
import sys
import threading

import pyoxigraph as ox

from provtrace.errors import ProvtraceError

_STACK_BYTES = 2**20
_PROCESSOR_SECONDS = 2


def syntax_error(query: str, prefixes: dict[str, str]) -> str:
    """What is wrong with the query, if anything. One that the engine cannot bear is refused."""
    command = [sys.executable, "-P", "-m", __name__]
    trial = subprocess.run(command, input=json.dumps([query, prefixes]).encode(), capture_output=True)
    if trial.returncode < 0:
        raise ProvtraceError(
            "The SPARQL query is nested too deeply, or has too long a chain of patterns or operators. "
            "Simplify it: VALUES and IN take long lists."
        )
    return trial.stdout.decode(errors="replace") or (trial.stderr.decode() if trial.returncode else "")


def _try(query: str, prefixes: dict[str, str]) -> None:
    try:
        ox.Store().query(query, prefixes=prefixes)
    except (SyntaxError, RuntimeError, ValueError) as error:
        print(error, end="")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.setitimer(signal.ITIMER_PROF, _PROCESSOR_SECONDS)
    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=_try, args=json.load(sys.stdin)).start()
