"""Turns failures of recording into warnings, so that they never break the job."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from provtrace.errors import ProvtraceError
from provtrace.schema.controls import escape_controls
from provtrace.schema.masking import mask

Exceptions = type[Exception] | tuple[type[Exception], ...]


def warn(text: str) -> None:
    """Print one line to standard error, with secrets masked. It never raises."""
    with suppress(Exception):
        line = f"provtrace: {escape_controls(mask(text.encode(errors='backslashreplace').decode()))}\n"
        if sys.stderr is sys.__stderr__ and sys.__stderr__:
            # Left in the buffer of a full or broken stream, it would make Python exit with status 120.
            os.write(sys.__stderr__.fileno(), line.encode())
        else:
            sys.stderr.write(line)


@contextmanager
def tolerated(what: str, unless: Exceptions = ()) -> Iterator[None]:
    """Catch any exception but those in `unless`, and print a warning that starts with `what`."""
    try:
        yield
    except unless:
        raise
    except Exception as error:  # noqa: BLE001
        with suppress(Exception):
            warn(f"{what}: {error if isinstance(error, OSError | ProvtraceError) else describe(error)}")


class Gaps(set[str]):
    """The parts of a step that could not be recorded. The record lists them, so as not to look complete."""

    @contextmanager
    def tolerating(self, part: str, unless: Exceptions = ()) -> Iterator[None]:
        """Like `tolerated`, and add `part` to the gaps if the block fails."""
        with tolerated(f"{part} is not recorded", unless):
            try:
                yield
            except unless:
                raise
            except Exception:
                self.add(part)
                raise


def describe(error: BaseException) -> str:
    with suppress(Exception):
        return f"{type(error).__name__}: {error}"
    return type(error).__name__
