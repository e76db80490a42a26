"""status: the state of the store and the broker."""

from typing import Any

from provtrace.errors import BrokerUnavailable, ProvtraceError
from provtrace.graph.reading import Reading
from provtrace.ingest.notes import read_note, revise_note
from provtrace.questions.answers import Report
from provtrace.questions.served import served
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Coverage
from provtrace.schema.terms import Span
from provtrace.settings import Settings, without_password

_COUNTED = {
    "messages": Kind.STEP,
    "rejected": Kind.REJECTED,
    "scenarios": Kind.SCENARIO,
    "entities": Kind.ENTITY,
    "activities": Kind.ACTIVITY,
    "agents": Kind.AGENT,
}


class Status(Report):
    """A part that does not answer has an `error`. The config file and the spool are this machine's."""

    config: str | None
    store: dict[str, Any]
    broker: dict[str, Any]
    spool: dict[str, Any]

    @property
    def ok(self) -> bool:
        """Whether the store and the broker both answer."""
        return "error" not in self.store and "error" not in self.broker


@served()
def status(reading: Reading, check: bool) -> Status:
    settings, store = reading.settings, reading.store
    coverage = read_note(store, Coverage.blank(settings.queue))
    if check:  # a full disk still reads
        revise_note(store, coverage, lambda same: same)
    counts = (
        {} if check else {name: reading.graph.store.count(Span.of(kind)) for name, kind in _COUNTED.items()}
    )
    address = without_password(settings.store_address)
    return Status(None, {"address": address, **counts}, _broker(settings, coverage, check), {})


def without_store(settings: Settings, check: bool, error: ProvtraceError) -> Status:
    store = {"address": without_password(settings.server or settings.store_address), "error": str(error)}
    return Status(None, store, _broker(settings, Coverage.blank(settings.queue), check), {})


def _broker(settings: Settings, coverage: Coverage, check: bool) -> dict[str, Any]:
    if not settings.broker:
        return {"address": None}
    from provtrace.collector.status import collection_status  # these load the broker's libraries
    from provtrace.transport.queue import open_queue

    broker: dict[str, Any] = {"address": without_password(settings.broker)}
    try:
        with open_queue(settings) as queue:
            broker |= collection_status(queue, coverage)
        if check and not broker["collectors"]:
            broker["error"] = "No collector is taking from the queue."
    except BrokerUnavailable as error:
        broker["error"] = str(error)
    return broker
