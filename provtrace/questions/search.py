"""search: finds things by any word of their ids, names, types, paths and commands."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from provtrace.errors import UnknownName, UsageError
from provtrace.graph.chronology import Order
from provtrace.graph.conditions import Condition
from provtrace.graph.likeness import meant_by
from provtrace.graph.reading import Reading
from provtrace.graph.search import SEARCHED, Search
from provtrace.graph.selection import Selection
from provtrace.graph.selection_checks import criteria_for
from provtrace.graph.view import Graph
from provtrace.questions.answers import Node, Report, describe
from provtrace.questions.served import served
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Described, Entity, Named

KIND_NAMES = dict(zip(("scenario", "template", "agent", "entity", "activity"), SEARCHED, strict=True))

_MOST = 10_000
_LONGEST_TEXT = 10_000
_SUGGESTED = 3


class Matches(Report):
    """A page of what a search finds, with the best matches first."""

    nodes: list[Node]
    is_complete: bool
    """False if there may be more."""
    cursor: str | None = None
    """Pass it as `after` to go on."""
    scenarios: list[str] = []
    templates: list[str] = []
    """The names of templates and workflows."""

    @property
    def size(self) -> int:
        return len(self.nodes) + len(self.scenarios) + len(self.templates)

    def followed_by(self, more: "Matches") -> "Matches":
        names = {key: getattr(self, key) + getattr(more, key) for key in ("nodes", "scenarios", "templates")}
        return replace(more, **names)


@served()
def search(
    reading: Reading,
    text: str,
    kind: str | None,
    selection: Selection,
    limit: int,
    order: Order,
    after: str | None,
) -> Matches:
    """It reads a few thousand candidates at most, so a page may be short although there are more."""
    if not 0 < limit <= _MOST:
        raise UsageError(f"The limit must be from 1 to {_MOST:,}. Go on from a page with its `cursor`.")
    if len(text) > _LONGEST_TEXT:
        raise UsageError(f"A search has up to {_LONGEST_TEXT:,} characters. Give a few words of it.")
    text, parameters = _without_parameters(reading.graph, text.strip())
    if parameters:
        selection = selection | {"parameter": selection.get("parameter", []) + parameters}
    found = Search(reading.graph, text, _kinds(kind), criteria_for(reading, selection), order)
    return _matches(*found.page(limit, after))


@served()
def near_misses(reading: Reading, text: str, kinds: list[Kind]) -> Matches:
    """What someone who typed this may have meant."""
    return _matches(meant_by(reading.graph, text, kinds or SEARCHED, 2 * _SUGGESTED), None)


@contextmanager
def suggesting(graph: Graph) -> Iterator[None]:
    """Have the error for an unknown name say what may have been meant."""
    try:
        yield
    except UnknownName as error:
        nodes = meant_by(graph, error.name, [*map(Kind, error.kinds)], _SUGGESTED)
        if names := dict.fromkeys(
            (isinstance(each, Entity) and describe(each).path) or each.id for each in nodes
        ):
            error.advice = f"Did you mean {' or '.join(f'{name!r:.200}' for name in names)}?"
        raise


def _kinds(name: str | None) -> list[Kind]:
    if name and name not in KIND_NAMES:
        raise UsageError("A kind is entity, activity, agent, scenario or template.")
    return [KIND_NAMES[name]] if name else [*SEARCHED]


def _without_parameters(graph: Graph, text: str) -> tuple[str, list[str]]:
    """`beta=3.4` is a condition if some step meets it, and otherwise just text."""

    def is_condition(part: str) -> bool:
        with suppress(UsageError):
            if (condition := Condition.parse("parameters", part)).names != (part,):
                return any(graph.store.count(span, 1) for span in condition.spans(Kind.STEP))
        return False

    parts = text.split()
    if not (conditions := [*filter(is_condition, parts)]):
        return ("", [text]) if parts[1:] and is_condition(text) else (text, [])
    return " ".join(part for part in parts if part not in conditions), conditions


def _matches(found: list[Named], cursor: str | None) -> Matches:
    nodes = [describe(each) for each in found if isinstance(each, Described)]
    scenarios, plans = (
        [each.id for each in found if each.kind == kind] for kind in (Kind.SCENARIO, Kind.PLAN)
    )
    return Matches(nodes, cursor is None, cursor, scenarios, plans)
