"""Which activities called which."""

from typing import NamedTuple

from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, unstamped


class Call(NamedTuple):
    depth: int
    activity: Activity
    alias: str | None


def call_tree(graph: Graph, uid: Uid) -> list[Call]:
    """The activity's callers, itself and all that it called, depth first."""
    labels = (Label.CALLED_BY,)
    above = graph.reach([uid], labels)
    activities = graph.load({uid, *above, *graph.reach([uid], labels, reverse=True)}, Activity)
    callees: dict[Uid, list[Activity]] = {uid: [] for uid in activities}
    for activity in sorted(activities.values(), key=lambda a: (a.start or 0, a.id), reverse=True):
        for caller in activities.keys() & activity.callers:
            callees[caller].append(activity)

    roots = sorted(root for root in {uid, *above} if not activities[root].callers) or [uid]
    pending = [Call(0, activities[root], None) for root in roots]
    outline: dict[Uid, Call] = {}
    while pending:
        call = pending.pop()
        caller = call.activity.uid
        if outline.setdefault(caller, call) is call:
            pending += [Call(call.depth + 1, a, unstamped(a.aliases).get(caller)) for a in callees[caller]]
    return list(outline.values())
