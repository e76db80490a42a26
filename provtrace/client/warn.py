"""Recording never breaks the job: when it falls short, it says so and goes on."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from provtrace.errors import ProvtraceError


def warn(text: str) -> None:
    if sys.stderr:
        with suppress(OSError):
            print(f"provtrace: {text}", file=sys.stderr, flush=True)


@contextmanager
def tolerated(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ProvtraceError) as error:
        warn(f"{what}: {error}")
