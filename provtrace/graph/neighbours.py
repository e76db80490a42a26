"""Every relation that leads from a node to its neighbours, by name. `show` and GraphQL both follow these."""

from provtrace.graph import calls, copies, jobs, relations, steps, walk
from provtrace.graph.view import Question

NEIGHBOURS: dict[str, Question] = {
    # Of an entity
    "generated_by": relations.generators,
    "latest_generator": relations.latest_generator,
    "generations": relations.generations,
    "was_derived_from": walk.sources,
    "derivatives": walk.derivatives,
    "was_attributed_to": relations.authors,
    "was_used_by": ~relations.used,
    "was_setup_of": ~relations.setups,
    "inferred_copy_of": copies.copied_from,
    "copy_candidates": copies.copy_candidates,
    "inferred_copies": copies.copies,
    # Of an activity
    "used": relations.used,
    "generated": ~relations.generators,
    "setups": relations.setups,
    "agents": relations.associates,
    "latest_agent": steps.latest_agent,
    "steps": ~relations.step_activity,
    "job": jobs.jobs,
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
    "step_inputs": relations.step_inputs,
    "step_outputs": ~relations.generations,
    "step_agents": steps.step_agents,
}
