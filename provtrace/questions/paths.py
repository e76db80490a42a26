"""What the user's side needs to know about its paths before it asks or sends something."""

from provtrace.graph.lists import Ranking
from provtrace.graph.moves import starting_with
from provtrace.graph.reading import Reading
from provtrace.graph.references import recorded_at
from provtrace.graph.selection import Criteria
from provtrace.questions.answers import Answer
from provtrace.questions.served import served
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Entity
from provtrace.schema.times import Time

_SAMPLE = 1000


class Contents(Answer):
    """What is recorded at or under a URI."""

    count: int
    sample: list[str]
    """The URIs of the files that were seen last."""
    last_seen: Time


@served()
def recorded_as_code(reading: Reading, paths: list[str]) -> list[str]:
    """Those of these absolute paths that were some step's code."""

    def has_steps(path: str) -> bool:
        found = Criteria.parse(reading.settings.zone, {"code": [path]})(reading.graph)
        front = found.listed(Kind.ACTIVITY).front(1, "newest")
        return bool(front.ranks if isinstance(front, Ranking) else front)

    return [*filter(has_steps, paths)]


@served()
def recorded_under(reading: Reading, uri: str) -> Contents:
    files = [*recorded_at(reading.graph, uri), *starting_with(reading.graph, f"{uri}/")]
    files.sort(key=Entity.recency, reverse=True)
    uris = [*dict.fromkeys(file.value("uri") for file in files)]
    return Contents(len(uris), uris[:_SAMPLE], max((file.last_seen or 0 for file in files), default=0))
