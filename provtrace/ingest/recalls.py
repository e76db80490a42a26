"""Standing recalls are made and withdrawn here. What they affect is worked out on reading."""

from collections.abc import Iterable

from msgspec.structs import replace

from provtrace.ingest.writer import write
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Recall
from provtrace.schema.times import now
from provtrace.store import Store


def recall(store: Store, targets: Iterable[Uid], reason: str, by: str) -> Recall:
    time, ordered = now(), sorted(targets)
    made = Recall(Kind.RECALL.uid(str(time), *ordered), ordered, reason, by, time)
    write(store, [made])
    return made


def withdraw(store: Store, recalls: Iterable[Recall]) -> None:
    write(store, [replace(standing, withdrawn=now()) for standing in recalls])
