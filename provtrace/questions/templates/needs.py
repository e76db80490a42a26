"""recipe of a template or workflow: the codes and experts that it takes to repeat it."""

from collections import defaultdict

from provtrace.graph import plans, relations
from provtrace.graph.reading import Reading
from provtrace.graph.steps import load_steps
from provtrace.graph.view import Graph
from provtrace.questions.answers import Agent, Answer, Report, Tally, describe
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.identity import Uid


class Expert(Answer):
    """Someone who has run a step, or had it run."""

    agent: Agent
    runs: int


class StepNeeds(Answer):
    """What one step takes."""

    step: str
    role: str | None
    runs: int
    codes: list[Tally]
    """Those that the plan names, and those that have run."""
    experts: list[Expert]
    inputs: list[str]
    parameters: list[str]
    outputs: list[str]


class Needs(Report):
    """What it takes to repeat a template or workflow."""

    name: str
    data: list[str]
    """The kinds of data that no step of it makes."""
    steps: list[StepNeeds]


@served()
def template_recipe(reading: Reading, template: str) -> Needs:
    graph, plan = reading.graph, plans.plan_named(reading.graph, template)
    steps = [_step_needs(graph, plan, name) for name in plans.steps_in_order(plan)]
    made = {kind for step in steps for kind in step.outputs}
    return Needs(plan.id, sorted({kind for step in steps for kind in step.inputs} - made), steps)


def _step_needs(graph: Graph, plan: nodes.Plan, name: str) -> StepNeeds:
    planned, runs = plan.outline.step(name), plans.runs_of(graph, plan, name)
    codes: dict[str, set[Uid]] = defaultdict(set)
    ran: dict[Uid, set[Uid]] = defaultdict(set)
    for step in load_steps(graph, (~relations.step_activity)(graph, runs)):
        codes[step.code or step.activity.service].add(step.activity.uid)
        for agent in step.agents[1:2] or step.step.agents:  # whom a program ran for, or else the agent
            ran[agent].add(step.activity.uid)
    if planned.code and not any(code.startswith(planned.code) for code in codes):
        codes[planned.code] = set()
    agents = sorted(graph.load(ran, nodes.Agent).values(), key=lambda agent: (-len(ran[agent.uid]), agent.id))
    return StepNeeds(
        name,
        planned.role,
        len(runs),
        [Tally(code, len(activities)) for code, activities in sorted(codes.items())],
        [
            Expert(describe(agent), len(ran[agent.uid]))
            for agent in agents
            if agent.value("type") != "SoftwareAgent"
        ],
        planned.inputs,
        planned.parameters,
        planned.outputs,
    )
