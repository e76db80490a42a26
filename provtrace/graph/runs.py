"""Joins the activities that are one OpenLineage run.

A run's id alone identifies it, but an activity's uid includes its job's name. Events and `parent` facets that
spell the job differently therefore leave several activities, which are joined on reading.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from provtrace.graph.view import Graph
from provtrace.schema.datasets import NO_RUN, is_openlineage
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity
from provtrace.schema.terms import Span, term
from provtrace.schema.times import UNDATED
from provtrace.store import Index

_NAMESPACES = Span.starting(Kind.STEP, "attributes.namespace", "")


def twins(graph: Graph, activities: Collection[Uid]) -> dict[Uid, list[Activity]]:
    """For each activity that is not alone in its run, all of that run's activities, itself included.

    The first stands for the run. It is the one that reported last, and never a placeholder.
    """
    return {uid: run for uid, run in graph.derived(_twins, activities).items() if len(run) > 1}


def members(graph: Graph, activities: Collection[Uid]) -> set[Uid]:
    """The activities and their twins."""
    return {*activities, *(twin.uid for run in twins(graph, activities).values() for twin in run)}


def leaders(graph: Graph, activities: Collection[Uid]) -> dict[Uid, Uid]:
    """For each activity, the one that stands for its run. That is itself if it has no twins."""
    runs = twins(graph, activities)
    return {uid: runs[uid][0].uid if uid in runs else uid for uid in activities}


def placeholders(graph: Graph, activities: Collection[Uid]) -> set[Uid]:
    """Those that are only a `parent` facet's spelling of a run that has reported under another."""
    runs = twins(graph, activities)
    return {uid for uid in runs for twin in runs[uid] if twin.uid == uid and not _is_run(twin)}


def placeholders_in(graph: Graph, indexes: Iterable[Index]) -> set[Uid]:
    """The `placeholders` in some lists of activities. They have no time, so the rest of a list is not read."""
    spans = [index._replace(since=UNDATED, until=UNDATED) for index in indexes if isinstance(index, Span)]
    if not (spans and graph.store.count(_NAMESPACES, 1)):
        return set()
    return placeholders(graph, graph.within(spans))


def _twins(graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Activity]]:
    asked = filter(_may_have_twins, graph.load(Kind.ACTIVITY.among(uids), Activity).values())
    named = graph.having({term(Kind.ACTIVITY, "id", activity.id) for activity in asked})
    namesakes = graph.load({uid for found in named.values() if len(found) > 1 for uid in found}, Activity)
    groups: dict[tuple[str, str], list[Activity]] = defaultdict(list)
    for activity in filter(_may_have_twins, namesakes.values()):
        groups[activity.scenario, activity.id].append(activity)
    runs = [group for group in groups.values() if any(map(_is_run, group))]
    # A plain message that says nothing of its activity leaves it as blank as a placeholder.
    blank = [activity.uid for run in runs for activity in run if not _is_run(activity)]
    plain = graph.edges(blank, (Label.PART_OF,), reverse=True)
    found: dict[Uid, list[Activity]] = {uid: [] for uid in uids}
    for run in runs:
        members = sorted((each for each in run if each.uid not in plain), key=_precedence, reverse=True)
        found |= {member.uid: members for member in members}
    return found


def _is_run(activity: Activity) -> bool:
    _, namespace = activity.attributes.get("namespace", (None, None))
    return is_openlineage(activity.service, namespace)


def _may_have_twins(activity: Activity) -> bool:
    is_blank = not (activity.values or activity.attributes or activity.interval)
    return activity.id != NO_RUN and (is_blank or _is_run(activity))


def _precedence(activity: Activity) -> tuple[bool, int, int, str]:
    return _is_run(activity), activity.end or 0, activity.start or 0, activity.service
