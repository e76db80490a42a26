"""A passive provenance collector. Programs record themselves with `step`, and ask questions with `connect`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from provtrace.public import *  # noqa: F403
    from provtrace.recording.recorder import Step, current_step, step

__all__ = ["Step", "connect", "current_step", "step"]  # noqa: F405


def __getattr__(name: str) -> object:
    """Import the recorder or the library only for those who use it, so that a job starts quickly."""
    if name in ("Step", "current_step", "step"):
        return getattr(import_module("provtrace.recording.recorder"), name)
    if name == "connect" or name[0].isupper():
        return getattr(import_module("provtrace.public"), name)
    raise AttributeError(f"module 'provtrace' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *import_module("provtrace.public").__all__]
