"""Matches a step with the scheduler's record of its job, by cluster, job id and attempt."""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec.structs import replace

from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity
from provtrace.schema.terms import term

SERVICE = "slurm"
NO_OUTCOME = ("RESIZING", "REVOKED")
"""The states of a record that is closed, although its job goes on: at another size, or on another cluster."""
DAY = 86_400 * 10**6
"""The slack for sacct's times, which may have been read in the wrong zone."""
_SECOND = 10**6


def job_name(id: str) -> str:
    return f"job {id}"


def jobs_of(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Activity]:
    return _matched(graph, graph.load(Kind.ACTIVITY.among(uids), Activity).values())


def jobs(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return {job.uid for job in jobs_of(graph, uids).values()}


def closed_by_jobs(graph: Graph, running: list[Activity]) -> dict[Uid, Activity]:
    """Those of these stored steps whose job is over, as they ended. If it completed, their status is unknown."""
    found, closed = _matched(graph, running), {}
    for step in running:
        if step.service == SERVICE and job_facts(step).get("state") in NO_OUTCOME:
            closed[step.uid] = replace(step, status=None)  # an earlier import had it as running
        elif (
            (job := found.get(step.uid))
            and job.status in ("succeeded", "failed")
            and _has_outlasted(job, step)
        ):
            end = job.end and max(job.end, step.start or 0)
            closed[step.uid] = replace(step, status="failed" if job.status == "failed" else None, end=end)
    return closed


def may_close_steps(graph: Graph) -> bool:
    """Whether the store's index of statuses may list a step as running that is not."""
    stated = ("service", SERVICE), ("status", "running")
    return all(graph.has_any(term(Kind.ACTIVITY, *each)) for each in stated)


def job_facts(activity: Activity, attribute: str = "job") -> dict[str, Any]:
    _, facts = activity.attributes.get(attribute, (None, None))
    return facts if isinstance(facts, dict) else {}


def agree(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    """On the cluster and the attempt, as far as both tell."""
    return all(ours[key] == theirs[key] for key in ("cluster", "attempt") if key in ours and key in theirs)


def _matched(graph: Graph, activities: Iterable[Activity]) -> dict[Uid, Activity]:
    steps = [
        step for step in activities if step.service != SERVICE and job_facts(step).get("scheduler") == SERVICE
    ]
    terms = {step.uid: [term(Kind.ACTIVITY, "name", job_name(id)) for id in _ids(step)] for step in steps}
    named = graph.having({each for own in terms.values() for each in own})
    # Read as they are stored, since amending a step comes here.
    records = Graph(graph.store).load({uid for found in named.values() for uid in found}, Activity)
    found = {}
    for step in steps:
        uids = (uid for each in terms[step.uid] for uid in named.get(each, ()))
        same = [job for uid in uids if (job := records.get(uid)) and _may_be_of(step, job)]
        same = [job for job in same if job_facts(job).get("state") not in NO_OUTCOME] or same
        begun = [job for job in same if (job.start or 0) <= (step.start or 0)]
        if same:  # where sacct gave no count of attempts, it is the last one to have begun
            found[step.uid] = max(begun or same, key=lambda job: (job.start or 0) * (1 if begun else -1))
    return found


def _ids(step: Activity) -> list[str]:
    """Without its column JobIDRaw, sacct names an array's task by the array and the index."""
    job = job_facts(step)
    return [job.get("id", ""), *([f"{job.get('arrayId')}_{job['arrayTask']}"] if "arrayTask" in job else [])]


def _may_be_of(step: Activity, job: Activity) -> bool:
    start = step.start or 0
    in_time = (job.start or 0) - DAY <= start <= (job.end or start) + DAY  # job ids are reused
    return job.service == SERVICE and agree({"attempt": "0"} | job_facts(step), job_facts(job)) and in_time


def _has_outlasted(job: Activity, step: Activity) -> bool:
    """A record with no count of attempts may be of the one before a requeued step's."""
    is_sure = "attempt" in job_facts(job) or job_facts(step).get("attempt", "0") == "0"
    return is_sure or (job.end or 0) + _SECOND > (step.start or 0)
