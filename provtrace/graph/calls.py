"""Which activities called which."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

from provtrace.graph import relations, runs
from provtrace.graph.chronology import by_time
from provtrace.graph.lists import NodeList
from provtrace.graph.relations import Hop
from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Step, call_term

_LONG = 100


class Call(NamedTuple):
    depth: int
    activity: Activity
    alias: str | None


class _Calls(Hop):
    """Follows calls between whole runs, and leads to the activity that stands for each."""

    def __call__(self, graph: Graph, uids: Collection[Uid]) -> set[Uid]:
        return set().union(*self.of_each(graph, uids).values())

    def of_each(self, graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Uid]]:
        edges = super().of_each(graph, runs.members(graph, uids))
        leaders = runs.leaders(graph, set().union(*edges.values()))
        found = {uid: {leaders[far] for far in edges.get(uid, ())} for uid in uids}
        for uid, run in runs.twins(graph, uids).items():
            found[uid] = {leaders[far] for twin in run for far in edges.get(twin.uid, ())} - {run[0].uid}
        return {uid: sorted(ends) for uid, ends in found.items() if ends}

    def listed(self, graph: Graph, uid: Uid) -> NodeList:
        """The index knows no twins, so it serves only for long lists of activities that are not OpenLineage's."""
        indexed = super().listed(graph, uid)
        # By the service, since a parent that has not reported has nothing else that tells.
        is_plain = all("/" not in activity.service for activity in graph.load([uid], Activity).values())
        is_long = any(graph.store.count(index, _LONG) >= _LONG for index in indexed.indexes)
        if is_plain and is_long and not runs.twins(graph, [uid]):
            return indexed
        return NodeList(graph, partial(self, graph, [uid]))

    def reach(self, graph: Graph, uid: Uid) -> set[Uid]:
        """The activity's run, and all that any number of such hops lead to."""
        found, frontier = set[Uid](), {uid}
        while frontier:
            found |= frontier | graph.reach(frontier, self.labels, self.reverse)
            frontier = runs.members(graph, found) - found
        return set(runs.leaders(graph, found).values())


callers = _Calls((Label.CALLED_BY,))
callees = _Calls((Label.CALLED_BY,), reverse=True)


def delegated_to(graph: Graph, activities: Collection[Uid]) -> set[Uid]:
    """All that was called by those of these that have no data of their own, since that is how they did their work."""
    calling = callees.of_each(graph, activities)
    busy = relations.needs.of_each(graph, calling) | (~relations.generators).of_each(graph, calling)
    return set[Uid]().union(*(callees.reach(graph, uid) for uid in calling if uid not in busy)) - set(
        activities
    )


def calls_among(graph: Graph, activities: Collection[Uid]) -> list[tuple[Uid, Uid]]:
    """Each pair of a caller and a callee."""
    above = callers.of_each(graph, activities)
    return [(caller, uid) for uid in above for caller in above[uid] if caller in activities]


def aliases_of(graph: Graph, calls: Iterable[tuple[Uid, Uid]]) -> dict[tuple[Uid, Uid], str | None]:
    """For each pair of a caller and a callee, the last name that a message gave the call, if any did."""
    calls = list(calls)
    twins = runs.twins(graph, {caller for caller, _ in calls})
    terms = {call_term(*call): call for call in calls}
    terms |= {call_term(twin.uid, call[1]): call for call in calls for twin in twins.get(call[0], ())}
    naming = graph.having(terms)
    steps = graph.load({uid for uids in naming.values() for uid in uids}, Step)
    return {
        terms[term]: max((steps[uid].listed_at(), steps[uid].alias) for uid in stored)[1]
        for term, uids in naming.items()
        if (stored := [uid for uid in uids if uid in steps])
    }


def call_tree(graph: Graph, uid: Uid) -> list[Call]:
    """The activity's callers, itself and all that it called, depth first."""
    above = callers.reach(graph, uid)
    activities = graph.load(above | callees.reach(graph, uid), Activity)
    called_by = callers.of_each(graph, activities)
    names = aliases_of(graph, calls_among(graph, activities))
    called: dict[Uid, list[Activity]] = {uid: [] for uid in activities}
    for activity in sorted(activities.values(), key=lambda a: (a.start or 0, a.id), reverse=True):
        for caller in activities.keys() & called_by.get(activity.uid, ()):
            called[caller].append(activity)

    roots = [root for root in above if root not in called_by] or [runs.leaders(graph, [uid])[uid]]
    pending = [Call(0, root, None) for root in by_time(graph.load(roots, Activity).values())][::-1]
    outline: dict[Uid, Call] = {}
    while pending:
        call = pending.pop()
        caller = call.activity.uid
        if outline.setdefault(caller, call) is call:
            pending += [Call(call.depth + 1, a, names.get((caller, a.uid))) for a in called[caller]]
    return list(outline.values())
