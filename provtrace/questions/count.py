"""count: how many activities meet some criteria, in groups."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime, tzinfo
from functools import cache
from itertools import islice
from typing import cast, get_args

from provtrace.errors import UsageError
from provtrace.graph.jobs import may_close_steps
from provtrace.graph.lists import NodeList
from provtrace.graph.reading import Reading
from provtrace.graph.selection import Selection
from provtrace.graph.selection_checks import criteria_for
from provtrace.graph.view import Graph
from provtrace.questions.answers import Answer, Report
from provtrace.questions.served import served
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Status
from provtrace.schema.terms import Span, term
from provtrace.schema.times import UNDATED, Time, moment
from provtrace.store import ALL

GROUPINGS = ("scenario", "service", "status", "day")
_SAMPLE = 100
_ENTRIES_PER_LOAD = 8
"""About how many entries of an index are read in the time that it takes to load one node."""
_MINUTE = 60 * 10**6

_Values = dict[Uid, str | None]


class Count(Answer):
    """The activities that share some values. A value is None if they have none, or are not grouped by it."""

    scenario: str | None
    service: str | None
    status: str | None
    day: str | None
    """When they began, as `2026-03-01`, in the time zone of the settings."""
    count: int


class Counts(Report):
    """How many activities match."""

    total: int
    by: list[str]
    groups: list[Count]
    """In the order of `by`: names alphabetically, and days newest first. No group is empty."""


@served()
def count(reading: Reading, selection: Selection, by: list[str]) -> Counts:
    if unknown := set(by) - set(GROUPINGS):
        raise UsageError(f"Nothing is grouped by {min(unknown)!r:.60}. Use any of: {', '.join(GROUPINGS)}.")
    graph, zone, by = reading.graph, reading.settings.zone, list(dict.fromkeys(by))
    listed = criteria_for(reading, selection)(graph).listed(Kind.ACTIVITY)
    if not by:
        return Counts(listed.length(), [], [])
    times = _times(listed)
    columns = [_days(times, zone) if key == "day" else _values(graph, times, key) for key in by]
    counts = Counter(zip(*(map(column.get, times) for column in columns), strict=True))
    groups = [
        Count(**dict.fromkeys(GROUPINGS) | dict(zip(by, values, strict=True)), count=size)
        for values, size in counts.items()
    ]
    for key in reversed(by):
        groups.sort(key=lambda group: getattr(group, key) or "", reverse=key == "day")
    return Counts(len(times), by, groups)


def _times(listed: NodeList) -> dict[Uid, Time]:
    if listed.is_indexed:
        return {hit.uid: hit.time for hit in listed.graph.hits(listed.indexes, ALL)}
    return {node.uid: node.listed_at() for node in listed.graph.stream(listed.uids(), Activity)}


def _days(times: dict[Uid, Time], zone: tzinfo) -> _Values:
    @cache
    def day(minute: int) -> str:
        return cast(datetime, moment(minute * _MINUTE)).astimezone(zone).date().isoformat()

    return {uid: day(time // _MINUTE) for uid, time in times.items() if time != UNDATED}


def _values(graph: Graph, uids: Collection[Uid], field: str) -> _Values:
    """From the index, which tells who else has a value once a sample has shown it. A few are just loaded."""
    enough = _ENTRIES_PER_LOAD * len(uids)
    if not uids or graph.store.count(Span.of(Kind.ACTIVITY), enough) >= enough:
        return {node.uid: getattr(node, field) for node in graph.stream(uids, Activity)}
    values: _Values = {}

    def look_up(texts: Collection[str]) -> None:
        terms = {term(Kind.ACTIVITY, field, text): text for text in texts}
        for each, having in graph.having(terms).items():
            values.update(dict.fromkeys(having, terms[each]))

    if field == "status":  # the one that an activity may lack
        look_up(get_args(Status))
        running = [uid for uid in uids if values.get(uid) == "running"] if may_close_steps(graph) else []
        values |= {node.uid: node.status for node in graph.stream(running, Activity)}
        return values
    unknown = (uid for uid in uids if uid not in values)
    while sample := list(islice(unknown, _SAMPLE)):
        look_up({getattr(node, field) for node in graph.load(sample, Activity).values()})
    return values
