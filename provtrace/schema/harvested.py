"""How a harvested run is told from one that a wrapper recorded."""

from typing import NamedTuple

HARVESTED_FROM = "harvestedFrom"
"""The attribute that a harvested activity has. It names the file that told of the run."""


class RecordedRun(NamedTuple):
    """A wrapper's or an earlier harvest's record of a run that a harvest has found."""

    scenario: str
    service: str
    id: str
    outputs: set[str]
    """The ids of those harvested outputs that it already has."""
