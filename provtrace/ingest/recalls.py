"""Standing recalls are made and withdrawn here. What they affect is worked out on reading."""

from collections.abc import Iterable

from msgspec.structs import replace

from provtrace.ingest.writer import write
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Recall
from provtrace.schema.times import now
from provtrace.settings import Settings
from provtrace.store import Store


def new_recall(targets: Iterable[Uid], reason: str, by: str) -> Recall:
    """A recall that is yet to be written."""
    time, ordered = now(), sorted(targets)
    return Recall(Kind.RECALL.uid(str(time), *ordered), ordered, reason, by, time)


def withdraw(store: Store, recalls: Iterable[Recall], by: str, settings: Settings) -> list[Recall]:
    write(store, withdrawn := [replace(each, withdrawn=now(), withdrawn_by=by) for each in recalls], settings)
    return withdrawn
