"""search: finds nodes by an id, name, type, path or parameter, exactly or by prefix."""

from contextlib import suppress
from pathlib import PurePosixPath

from provtrace.errors import UsageError
from provtrace.graph.chronology import Order, by_time
from provtrace.graph.conditions import Condition
from provtrace.graph.lookup import KINDS
from provtrace.graph.moves import spans_at
from provtrace.graph.reading import Reading
from provtrace.graph.steps import load_steps
from provtrace.questions.answers import Node, Report, describe
from provtrace.questions.served import served
from provtrace.schema.identity import Kind, Uid, is_uid
from provtrace.schema.masking import MASK, stored_spellings
from provtrace.schema.nodes import Described
from provtrace.schema.terms import Span

_MOST = 10_000


class Matches(Report):
    """What a search found."""

    nodes: list[Node]
    """Exact ones first, and then by time."""
    is_complete: bool
    """False if more matched than the limit let through."""


@served()
def search(reading: Reading, text: str, limit: int, order: Order = "newest") -> Matches:
    """Read at most `limit` nodes from each index, however many match."""
    if not 0 < limit <= _MOST:
        raise UsageError(f"The limit must be from 1 to {_MOST:,}. `find` lists any number.")
    graph, is_complete = reading.graph, True

    def within(spans: list[Span]) -> list[Uid]:
        nonlocal is_complete
        pages = [graph.hits([span], limit + 1, order=order) for span in spans]
        is_complete &= all(len(page) <= limit for page in pages)
        return [hit.uid for page in pages for hit in page[:limit]]

    prefix = text if text.endswith(MASK) else text.removesuffix("*")
    uri = PurePosixPath(prefix).as_uri() if prefix.startswith("/") else prefix
    fields = [(kind, field, prefix) for kind in KINDS for field in ("id", "name", "type")] + [
        (Kind.ENTITY, "uri", uri)
    ]
    fields = [(kind, field, each) for kind, field, value in fields for each in stored_spellings(value)]
    exact = within([Span.of(*field) for field in fields]) + (
        [text] if is_uid(text) and text.startswith(KINDS) else []
    )
    similar = within([Span.starting(*field) for field in fields])
    moved = set(spans_at(graph, uri, is_prefix=True)) - {Span.starting(Kind.ENTITY, "uri", uri)}
    there = graph.load(within([*moved]), Described).values()
    similar += (file.uid for file in there if file.value("uri").startswith(uri))
    with suppress(UsageError):
        condition = Condition.parse("parameters", text)
        steps = load_steps(graph, within(condition.spans(Kind.STEP)))
        exact += [each.activity.uid for each in steps if condition.holds(each.step.parameters)]
    found, first = by_time(graph.load({*exact, *similar}, Described).values(), order), set(exact)
    return Matches([*map(describe, sorted(found, key=lambda node: node.uid not in first))], is_complete)
