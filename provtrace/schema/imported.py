"""What the import of a workflow tool's steps asks a store, so that no step is recorded twice."""

from typing import Any, NamedTuple, Protocol

from provtrace.schema.times import Time

Json = dict[str, Any]


class Recorded(NamedTuple):
    """An activity that is in the store."""

    scenario: str
    service: str
    id: str
    start: Time | None
    end: Time | None
    inputs: list[Json] = []
    """As a message describes them. Only those that were asked about are listed."""
    outputs: list[Json] = []
    is_runner: bool = False
    """It is not the step, but the run of the tool around it."""
    is_superseded: bool = False
    """Another version has since taken the place of one of its outputs."""


class Probe(NamedTuple):
    """What tells whether a step was recorded in another way, as by a wrapper."""

    start: Time | None
    end: Time | None
    inputs: list[str]
    """URIs."""
    outputs: list[str]


class Records(Protocol):
    def known(self, service: str, ids: list[str]) -> dict[str, str]:
        """For each of a tool's steps that has been recorded under its id, the uid of the activity."""

    def files(self, activities: list[str]) -> dict[str, Recorded]:
        """Those of these activities that exist, with all their files."""

    def makers(self, service: str, probes: list[Probe]) -> list[list[Recorded]]:
        """For each step, the activities that were recorded in another way, and may have written its outputs."""
