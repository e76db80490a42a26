"""Which activities called which."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from provtrace.graph.chronology import by_time
from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Step, call_term


class Call(NamedTuple):
    depth: int
    activity: Activity
    alias: str | None


def calls_among(graph: Graph, activities: Collection[Uid]) -> list[tuple[Uid, Uid]]:
    """Each pair of a caller and a callee."""
    callers = graph.edges(activities, (Label.CALLED_BY,))
    return [(caller, uid) for uid in callers for caller in callers[uid] if caller in activities]


def aliases_of(graph: Graph, calls: Iterable[tuple[Uid, Uid]]) -> dict[tuple[Uid, Uid], str | None]:
    """For each pair of a caller and a callee, the last name that a message gave the call, if any did."""
    terms = {call_term(*call): call for call in calls}
    naming = graph.having(terms)
    steps = graph.load({uid for uids in naming.values() for uid in uids}, Step)
    return {
        terms[term]: max((steps[uid].listed_at(), steps[uid].alias) for uid in stored)[1]
        for term, uids in naming.items()
        if (stored := [uid for uid in uids if uid in steps])
    }


def call_tree(graph: Graph, uid: Uid) -> list[Call]:
    """The activity's callers, itself and all that it called, depth first."""
    labels = (Label.CALLED_BY,)
    above = graph.reach([uid], labels)
    activities = graph.load({uid, *above, *graph.reach([uid], labels, reverse=True)}, Activity)
    callers = graph.edges(activities, labels)
    names = aliases_of(graph, calls_among(graph, activities))
    callees: dict[Uid, list[Activity]] = {uid: [] for uid in activities}
    for activity in sorted(activities.values(), key=lambda a: (a.start or 0, a.id), reverse=True):
        for caller in activities.keys() & callers.get(activity.uid, ()):
            callees[caller].append(activity)

    roots = [root for root in {uid, *above} if root not in callers] or [uid]
    pending = [Call(0, root, None) for root in by_time(graph.load(roots, Activity).values())][::-1]
    outline: dict[Uid, Call] = {}
    while pending:
        call = pending.pop()
        caller = call.activity.uid
        if outline.setdefault(caller, call) is call:
            pending += [Call(call.depth + 1, a, names.get((caller, a.uid))) for a in callees[caller]]
    return list(outline.values())
