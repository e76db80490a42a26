"""Every relation that leads from a node to its neighbours, by name. `show` and GraphQL both follow these."""

from provtrace.graph import calls, copies, derivation, exact, jobs, relations, steps, submissions
from provtrace.graph.view import Question

NEIGHBOURS: dict[str, Question] = {
    # Of an entity
    "generated_by": exact.generators,
    "latest_generator": exact.latest_generator,
    "generations": exact.generations,
    "was_derived_from": derivation.sources,
    "derivatives": derivation.derivatives,
    "was_attributed_to": exact.authors,
    "was_used_by": exact.users,
    "was_setup_of": exact.setup_users,
    "inferred_copy_of": copies.copied_from,
    "copy_candidates": copies.copy_candidates,
    "inferred_copies": copies.copies,
    # Of an activity
    "used": exact.used,
    "generated": exact.generated,
    "setups": exact.setups,
    "agents": relations.associates,
    "latest_agent": steps.latest_agent,
    "steps": ~relations.step_activity,
    "job": jobs.jobs,
    "submitted_jobs": submissions.submitted_jobs,
    "submitted_by": submissions.submissions,
    "callers": calls.callers,
    "callees": calls.callees,
    # Of an agent
    "principals": relations.principals,
    "latest_principal": relations.latest_principal,
    "delegates": ~relations.principals,
    "activities": ~relations.associates,
    "entities": ~relations.authors,
    # Of a step
    "step_activity": relations.step_activity,
    "step_inputs": exact.step_inputs,
    "step_outputs": exact.step_outputs,
    "step_agents": steps.step_agents,
}
