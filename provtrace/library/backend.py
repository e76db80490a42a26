"""What a `Provenance` needs of the place where its questions are answered."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple, Protocol

from provtrace.questions.served import Served
from provtrace.schema.items import Item
from provtrace.schema.nodes import ImportedFile, Rejected
from provtrace.settings import Settings
from provtrace.wording import counted

Json = dict[str, Any]


class Reply(NamedTuple):
    answer: Any
    remarks: list[str]


class Taken(NamedTuple):
    """What became of a batch of records."""

    records: int
    faults: list[str]
    """A line for each that was rejected."""
    retracted: int = 0

    @classmethod
    def of(cls, items: Sequence[Item], rejected: list[Rejected], retracted: int) -> "Taken":
        return cls(len(items), [fault_line(each.routing_key, each.reason) for each in rejected], retracted)


class Load(NamedTuple):
    """A batch of records, and the file that they were read from."""

    items: Sequence[Item]
    file: ImportedFile | None = None


def kept_out(count: int) -> str:
    return (
        f"Kept out: {counted(count, 'retracted record')}. To let such records in again, find the retraction with "
        "`provtrace removals`, and pass its uid to `provtrace retract --readmit`."
    )


def fault_line(routing_key: str, reason: str) -> str:
    return f"{routing_key[:255]}: {reason}" if routing_key else reason


class Answerer(Protocol):
    settings: Settings
    sees_user_files: bool
    """False on a server, whose own disk says nothing of the caller's paths."""

    def catch_up(self) -> Iterator[str]:
        """Deliver the messages that wait in the spool for this place, and yield remarks on any that stay."""

    def call(self, served: Served, arguments: Json, output: IO[bytes] | None) -> Reply:
        """Run a served function. An export is written to `output`."""


class Backend(Answerer, Protocol):
    """A store or a server that a user has connected to."""

    def graphql(self, query: str, variables: Json) -> Json: ...

    def take(self, batches: Iterable[Load]) -> Iterator[Taken]:
        """Store batches of records, in order."""

    def create(self) -> None:
        """Make the store, if it is a file that is missing."""

    def close(self) -> None: ...


Notify = Callable[[str], object]
