"""Q3: who was involved in a result, and how."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from provtrace.graph.steps import load_steps
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Agent, Described, Entity

_GROUPS = {"Person": "People", "Organization": "Organisations", "SoftwareAgent": "Services"}


@dataclass
class Deed:
    """One thing that an agent did for a result."""

    role: str
    """`ran` a step, `answered for` a step that another ran on its behalf, or `authored` data."""
    what: str
    nodes: list[Described]


@dataclass
class Contributor:
    """A person, organisation or service, with what it did."""

    agent: Agent
    deeds: list[Deed]


def who(graph: Graph, result: Collection[Uid]) -> list[Contributor]:
    lineage = Walk(downstream=False)(graph, result, including=True)
    done: dict[Uid, dict[tuple[str, str], dict[Uid, Described]]] = defaultdict(lambda: defaultdict(dict))
    steps = load_steps(graph, lineage.steps)
    last_named = graph.load({step.agents[-1] for step in steps}, Agent)
    for step in steps:
        registered = last_named[step.agents[-1]].value("registered_for")
        for place, agent in enumerate(filter(None, (*step.agents, registered))):
            role = "answered for" if place else "ran"
            done[agent][role, step.activity.step_name][step.activity.uid] = step.activity
    for entity in graph.load(lineage.entities, Entity).values():
        for author in entity.authors:
            done[author]["authored", entity.value("type") or "data"][entity.uid] = entity

    def deeds(agent: Agent) -> list[Deed]:
        groups = sorted(done[agent.uid].items())
        return [Deed(*what, sorted(nodes.values(), key=lambda n: (n.id, n.uid))) for what, nodes in groups]

    agents = sorted(graph.load(done, Agent).values(), key=lambda agent: agent.id)
    return [Contributor(agent, deeds(agent)) for agent in agents]


def by_group(contributors: list[Contributor]) -> dict[str, list[Contributor]]:
    groups: dict[str, list[Contributor]] = {name: [] for name in (*_GROUPS.values(), "Others")}
    for each in contributors:
        groups[_GROUPS.get(str(each.agent.value("type")).removeprefix("prov:"), "Others")].append(each)
    return {name: members for name, members in groups.items() if members}
