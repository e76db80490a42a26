"""When a step ran, and how it ended. The other messages of its activity may be needed to tell."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from provtrace.graph.runs import twins
from provtrace.graph.view import Graph
from provtrace.schema.datasets import NO_RUN, is_openlineage
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Node, Status, Step
from provtrace.schema.times import UNDATED, Time
from provtrace.store import Ends, Hit

NEVER: Time = -UNDATED
"""The end of what has not ended."""
_FEW = 16


class Period(NamedTuple):
    """Both times are `UNDATED` if they are not known."""

    start: Time
    end: Time
    status: Status
    run: Uid
    """Its activity or, if several are one run, the one that stands for them."""
    told_by: Literal["message", "event", "definition"] = "message"
    """The last two are OpenLineage's. A job's definition tells of no run."""


def periods_of(graph: Graph, steps: Collection[Uid]) -> dict[Uid, Period]:
    return graph.derived(_periods, steps)


def _periods(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Period]:
    steps = [node for node in graph.load(uids, Node).values() if isinstance(node, Step)]
    activities = graph.load({step.activity for step in steps}, Activity)
    runs = twins(graph, {step.activity for step in steps if "namespace" in step.attributes})
    # A step may have been retracted, and during a removal its activity may be gone.
    periods = dict.fromkeys(uids, Period(UNDATED, UNDATED, "succeeded", ""))
    partial = defaultdict(list)
    for step in steps:
        if (activity := activities.get(step.activity)) is None:
            continue
        if is_openlineage(activity.service, step.attributes.get("namespace")):
            periods[step.uid] = _of_run(runs.get(activity.uid, [activity]))
            continue
        periods[step.uid] = Period(*step.interval, status := _status(step, activity), activity.uid)
        may_have_failed = status == "failed" and not step.status
        may_close = step.status and step.start is None and activity.start != step.time
        if step.time is not None and (step.status == "running" or may_close or may_have_failed):
            partial[activity.uid].append(step)
    for uid, siblings in _siblings(graph, partial):
        periods |= {step.uid: _joined(step, siblings) for step in partial[uid]}
    return periods


def _of_run(parts: list[Activity]) -> Period:
    run = parts[0]
    if run.id == NO_RUN:
        return Period(UNDATED, UNDATED, "succeeded", run.uid, "definition")
    times = [time for part in parts for time in (part.start, part.end) if time is not None] or [UNDATED]
    statuses = {part.status for part in parts} - {None}
    if statuses <= {"running"}:
        return Period(min(times), NEVER, "running", run.uid, "event")
    return Period(min(times), max(times), "failed" if "failed" in statuses else "succeeded", run.uid, "event")


def _status(step: Step, activity: Activity) -> Status:
    """A message with inputs of its own tells of a finished piece of work, whatever became of its process."""
    if step.status == "running":
        return activity.status or step.status
    return step.status or ("failed" if activity.status == "failed" and not step.inputs else "succeeded")


def _joined(step: Step, siblings: list[Step]) -> Period:
    """A `running` message and the one that closes it tell of one period."""
    start, end = step.interval
    if not step.status:  # it shares the fate of the run that it was part of
        since = bisect_left(siblings, start, key=Step.listed_at)
        endings = (siblings[each].status for each in range(since, len(siblings)))
        has_failed = next((each == "failed" for each in endings if each != "running"), False)
        return Period(start, end, "failed" if has_failed else "succeeded", step.activity)
    place = bisect_left(siblings, in_turn(step), key=in_turn)
    if step.status != "running":
        while place and siblings[place - 1].status == "running":
            start = min(start, siblings[place := place - 1].interval[0])
        return Period(start, end, step.status or "succeeded", step.activity)
    closing = None
    for later in (siblings[each] for each in range(place, len(siblings))):
        if later.status != "running" and later.interval[0] == start:  # its own, if others run beside it
            closing = later
            break
        if closing and later.status == "running":
            break
        closing = closing or (later if later.status != "running" else None)
    if closing is None:
        return Period(start, NEVER, "running", step.activity)
    return Period(start, closing.interval[1], closing.status or "succeeded", step.activity)


def _siblings(graph: Graph, steps: dict[Uid, list[Step]]) -> Iterator[tuple[Uid, list[Step]]]:
    """For each activity, its dated steps with a status, in order. Of a long-lived one, only those nearby."""
    nearby = {uid: _nearby(graph, uid, own) for uid, own in steps.items()} if len(steps) <= _FEW else {}
    found = graph.edges([uid for uid in steps if not nearby.get(uid)], (Label.PART_OF,), reverse=True)
    found |= {uid: [*uids] for uid, uids in nearby.items() if uids}
    loaded = graph.load({uid for uids in found.values() for uid in uids}, Step)
    for activity, uids in found.items():
        yield activity, _with_status(loaded[uid] for uid in uids if uid in loaded)


def _nearby(graph: Graph, activity: Uid, steps: list[Step]) -> set[Uid] | None:
    """None if all its steps are read as quickly, or if those nearby might not tell."""
    index, enough = Ends(activity, Label.PART_OF, reverse=True), 4 * _FEW * len(steps)
    if graph.store.count(index, enough) < enough:
        return None
    found: set[Uid] = set()
    for step in steps:
        here = Hit(step.listed_at(), 0, "")
        before, after = (graph.hits([index], _FEW, here, order) for order in ("newest", "oldest"))
        needed = [hit.uid for hit in (after if step.status in (None, "running") else before)]
        is_closed = (each.status in ("succeeded", "failed") for each in graph.load(needed, Step).values())
        if len(needed) == _FEW and not any(is_closed):
            return None
        found.update(hit.uid for hit in before + after)
    return found


def _with_status(steps: Iterable[Step]) -> list[Step]:
    return sorted((step for step in steps if step.status and step.time is not None), key=in_turn)


def in_turn(step: Step) -> tuple[Time, bool, Uid]:
    """A sort key for a run's messages. At one time, a `running` one comes first."""
    return step.listed_at(), step.status != "running", step.uid
