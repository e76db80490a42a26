"""Who took a step: what the step says, and its activity where the step is silent."""

from collections.abc import Collection

from provtrace.lineage.graph import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Step


def responsible_agent(activity: Activity) -> Uid:
    agent: Uid | None = activity.value("agent")
    return agent or Kind.AGENT.uid(activity.service)


def chain_of(step: Step, activity: Activity) -> list[Uid]:
    """The agent, then those that it acted for here. Whom it acted for elsewhere is no part of this."""
    agent, *principals = step.agents or [responsible_agent(activity)]
    if not principals and agent in activity.delegations:
        principals = activity.delegations[agent][1]
    return [agent, *principals]


def steps_with_activities(graph: Graph, uids: Collection[Uid]) -> list[tuple[Step, Activity]]:
    steps = graph.load(uids, Step).values()
    activities = graph.load({step.activity for step in steps}, Activity)
    return [(step, activities[step.activity]) for step in steps]


def latest_agent(graph: Graph, activities: Collection[Uid]) -> set[Uid]:
    return {responsible_agent(activity) for activity in graph.load(activities, Activity).values()}


def step_agents(graph: Graph, steps: Collection[Uid]) -> set[Uid]:
    return {agent for pair in steps_with_activities(graph, steps) for agent in chain_of(*pair)}
