"""A passive provenance collector. Programs record themselves with `step`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from provtrace.recording.recorder import Step, current_step, step

__all__ = ["Step", "current_step", "step"]


def __getattr__(name: str) -> object:
    """Imports the recorder only for those who use it."""
    if name not in __all__:
        raise AttributeError(f"module 'provtrace' has no attribute {name!r}")
    from provtrace.recording import recorder

    return getattr(recorder, name)
