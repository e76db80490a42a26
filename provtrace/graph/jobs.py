"""Matches a step with the scheduler's record of its job, by cluster, job id and attempt."""

from collections.abc import Collection
from typing import Any

from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, unstamped
from provtrace.schema.terms import term

SERVICE = "slurm"
_DAY = 86_400 * 10**6


def job_name(id: str) -> str:
    return f"job {id}"


def jobs_of(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Activity]:
    activities = graph.load(Kind.ACTIVITY.among(uids), Activity).values()
    steps = [
        step for step in activities if step.service != SERVICE and _job(step).get("scheduler") == SERVICE
    ]
    terms = {step.uid: term(Kind.ACTIVITY, "name", job_name(_job(step).get("id", ""))) for step in steps}
    named = graph.having(terms.values())
    records = graph.load({uid for found in named.values() for uid in found}, Activity)
    found = {}
    for step in steps:
        same = [
            job
            for uid in named.get(terms[step.uid], ())
            if (job := records.get(uid)) and _may_be_of(step, job)
        ]
        begun = [job for job in same if (job.start or 0) <= (step.start or 0)]
        if same:  # where sacct gave no count of attempts, it is the last one to have begun
            found[step.uid] = max(begun or same, key=lambda job: (job.start or 0) * (1 if begun else -1))
    return found


def jobs(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return {job.uid for job in jobs_of(graph, uids).values()}


def _may_be_of(step: Activity, job: Activity) -> bool:
    ours, theirs = {"attempt": "0"} | _job(step), _job(job)
    agree = all(ours[key] == theirs[key] for key in ("cluster", "attempt") if key in ours and key in theirs)
    # Job ids are reused. A day's slack allows for sacct's times being read in the wrong zone.
    start = step.start or 0
    in_time = (job.start or 0) - _DAY <= start <= (job.end or start) + _DAY
    return job.service == SERVICE and agree and in_time


def _job(activity: Activity) -> dict[str, Any]:
    job = unstamped(activity.attributes).get("job")
    return job if isinstance(job, dict) else {}
