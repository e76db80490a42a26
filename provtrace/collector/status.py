"""Reports what is being collected, from the broker's state and the collectors' notes in the store."""

from typing import Any

from provtrace.schema.nodes import Coverage
from provtrace.schema.times import iso
from provtrace.transport.patterns import is_pattern
from provtrace.transport.queue import Queue

_ABSENT = {"missing": "There is no such exchange yet.", "deleted": "The exchange has been deleted."}


def collection_status(queue: Queue, noted: Coverage) -> dict[str, Any]:
    state = queue.state()
    standings = dict(sorted(noted.standings.items())) if queue.exists() else {}
    listening = [name for name, standing in standings.items() if standing.state == "listening"]
    gaps = [f"{name}: {cause}" for name in listening if (cause := standings[name].cause)]
    gaps += [
        f"{name}: What was published before {iso(until)} may have gone to other queues alone."
        for name, until in sorted(noted.missed.items())
    ]
    if state.collectors and not standings:
        gaps.append("This store does not know what the collector takes. Pass the --store that it uses.")
    if not state.collectors and any(map(is_pattern, listening)):
        gaps.append("No collector is running, so a new exchange loses what another queue is bound for.")
    return {
        "queue": queue.name,
        "scenarios": listening,
        "notListening": {
            name: " ".join(filter(None, [_ABSENT.get(standing.state), standing.cause]))
            for name, standing in standings.items()
            if standing.state != "listening"
        },
        "gaps": gaps,
        **state._asdict(),
    }
