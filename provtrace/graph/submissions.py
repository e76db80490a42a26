"""Matches the step that submitted a job with the scheduler's records of it: one for each task and attempt."""

import re
from collections.abc import Collection

from provtrace.graph.jobs import DAY, SERVICE, agree, job_facts
from provtrace.graph.relations import step_activity
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, unstamped
from provtrace.schema.terms import Span, term

_LONGEST_WAIT = 90 * DAY


def submitted_jobs(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    found = set()
    for step in graph.load(Kind.ACTIVITY.among(uids), Activity).values():
        if id := job_facts(step, "submitted").get("id"):
            spans = [Span.of(Kind.STEP, "attributes.job.id", str(id))]
            spans += (Span.starting(Kind.STEP, "attributes.jobid", f"{id}{mark}") for mark in "_+")
            submitters = _submitters(graph, step_activity(graph, graph.within(spans)))
            found |= {job for job, submitter in submitters.items() if submitter == step.uid}
    return found


def submissions(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return set(_submitters(graph, uids).values())


def _submitters(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Uid]:
    """For each of these that is the record of a job, the step that submitted it."""
    activities = graph.load(Kind.ACTIVITY.among(uids), Activity).values()
    jobs = [each for each in activities if each.service == SERVICE and "step" not in job_facts(each)]
    terms = {job.uid: term(Kind.STEP, "attributes.submitted.id", _submitted_id(job)) for job in jobs}
    naming, found = graph.having(set(terms.values())), {}
    for job in jobs:
        steps = graph.load(step_activity(graph, naming.get(terms[job.uid], ())), Activity).values()
        waits = {
            step.uid: job.listed_at() - step.listed_at()
            for step in steps
            if (facts := job_facts(step, "submitted")).get("scheduler") == SERVICE
            and agree(facts, job_facts(job))
        }
        # Job ids are reused, so it is the nearest in time.
        if near := [(abs(wait), uid) for uid, wait in waits.items() if -DAY <= wait <= _LONGEST_WAIT]:
            found[job.uid] = min(near)[1]
    return found


def _submitted_id(job: Activity) -> str:
    """What `sbatch` printed. sacct calls a task of that array `12_3`, and a part of that job `12+1`."""
    return re.split("[_+]", str(unstamped(job.attributes).get("jobid") or job_facts(job).get("id")))[0]
