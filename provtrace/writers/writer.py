"""What a format provides to be exported: an entry point in the group `provtrace.writers` names a `Writer`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from propcache import cached_property

from provtrace.graph.extract import Extract, everything
from provtrace.graph.view import Graph
from provtrace.schema.identity import Uid


@dataclass
class Subject:
    """What an export is about: the whole store, a scenario, or a lineage."""

    graph: Graph
    start: Collection[Uid] = ()
    """The nodes whose lineage it is."""
    title: str = "The provenance of everything"
    select: Callable[[], Extract] | None = None
    """Loads the part to export. Without it, the subject is the whole store."""
    remarks: list[str] = field(default_factory=list)
    """A writer adds a sentence for whatever it has to leave out."""

    @cached_property
    def extract(self) -> Extract:
        """The entities, activities, agents and steps to export. They are loaded on first use."""
        return self.select() if self.select else everything(self.graph)


class Writer(NamedTuple):
    write: Callable[[Subject, IO[bytes]], object]
    suffix: str | None = None
    """An output whose name ends in this, such as `.ttl`, gets this format by default."""
    file_in_folder: str | None = None
    """For a format whose output is a folder: the name of the file to write there."""
