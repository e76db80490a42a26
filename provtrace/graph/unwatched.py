"""Tells when an answer passes through a step that was not watched in full, and so may lack some of its files."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from provtrace.graph.relations import generators, step_activity
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage
from provtrace.schema.commands import run_title
from provtrace.schema.files import path_of
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Entity, unstamped
from provtrace.schema.terms import Span
from provtrace.schema.times import iso
from provtrace.wording import counted, some

WATCHING = ("watched", "notWatched")
"""The attributes that tell."""
_UNWATCHED = Span.of(Kind.STEP, "attributes.watched", "false")
_NAMED = 3
_COUNTED = 1000


def why_unwatched(attributes: Mapping[str, Any]) -> str | None:
    """The reasons, or None if the activity was watched in full or does not say."""
    # One rank's `watched` may hide another's, so the reasons decide.
    if (reasons := attributes.get("notWatched")) and isinstance(reasons, list):
        return some([*map(str, reasons)])
    return "no reason was recorded" if attributes.get("watched") is False else None


def remarks_on_runs(graph: Graph, activities: Callable[[], Collection[Uid]] | None) -> list[str]:
    """For an answer about these activities or, with None, about all. They are worked out only if need be."""
    if not graph.has_any(_UNWATCHED.low):
        return []
    if activities is None:
        uids = _indexed(graph)
    else:
        passed = set(activities())
        uids = graph.meter.cheapest([lambda: _indexed(graph) & passed, lambda: _loaded(graph, passed)])
    named = graph.load(sorted(uids)[:_NAMED], Activity).values()
    reasons = sorted(f"{_title(each)} ({why_unwatched(unstamped(each.attributes))})" for each in named)
    rest = f" and {len(uids) - _NAMED:,} more" if len(uids) > _NAMED else ""
    return [f"This may be incomplete. Not watched in full: {', '.join(reasons)}{rest}."] if uids else []


def remarks_on_walk(graph: Graph, walk: Callable[[], Lineage], start: Collection[Uid] = ()) -> list[str]:
    """Downstream of a file, which it set out from or which is in `start`, any later step may be missing too."""
    if not graph.has_any(_UNWATCHED.low):
        return []
    lineage = walk()
    passed = step_activity(graph, lineage.steps | Kind.STEP.among(lineage.seeds))
    remarks = remarks_on_runs(graph, lambda: passed)
    if lineage.is_downstream:
        remarks += _possible_readers(graph, Kind.ENTITY.among({*lineage.seeds, *start}), passed)
    return remarks


def _possible_readers(graph: Graph, entities: set[Uid], passed: set[Uid]) -> list[str]:
    loaded = graph.load({*map(name_of, entities)}, Entity).values()
    if not (files := [each for each in loaded if each.seen is not None and path_of(each.value("uri"))]):
        return []
    earliest = min(files, key=lambda file: file.seen or 0)
    hits = graph.hits([_UNWATCHED._replace(since=earliest.seen)], _COUNTED)
    others = step_activity(graph, [hit.uid for hit in hits]) - passed - generators(graph, [earliest.uid])
    if not others and len(hits) < _COUNTED:
        return []
    number = counted(len(others), "other step") + (" or more" if len(hits) == _COUNTED else "")
    return [
        f"This may be incomplete. {number}, not watched in full, ran since the file was first recorded and may "
        f"have read it: `provtrace find --kind activity --attribute watched=false --since {iso(earliest.seen)}`"
    ]


def _indexed(graph: Graph) -> set[Uid]:
    return step_activity(graph, graph.within([_UNWATCHED]))


def _loaded(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return {each.uid for each in graph.stream(uids, Activity) if why_unwatched(unstamped(each.attributes))}


def _title(run: Activity) -> str:
    return f"`{command:.80}`" if (command := run_title(run.id, unstamped(run.attributes))) else run.id
