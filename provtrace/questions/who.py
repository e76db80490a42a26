"""who: the people, organisations and services that were involved in a result."""

from collections import defaultdict

from provtrace.graph.chronology import Order, by_time
from provtrace.graph.flow import Flow
from provtrace.graph.reading import Reading
from provtrace.graph.references import ENTITY_OR_ACTIVITY, Reference, resolve
from provtrace.graph.steps import load_steps
from provtrace.graph.unwatched import remarks_on_walk
from provtrace.graph.versions.rule import Links, joined
from provtrace.graph.walk import Walk
from provtrace.questions.answers import Agent, Answer, Node, Report, describe, doubted
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid

_GROUPS = {"Person": "People", "Organization": "Organisations", "SoftwareAgent": "Services"}


class Deed(Answer):
    """One thing that an agent did for a result."""

    role: str
    """`ran` a step, `answered for` a step that another ran on its behalf, or `authored` data."""
    what: str
    nodes: list[Node]


class Contributor(Answer):
    """A person, organisation or service, with what it did."""

    agent: Agent
    deeds: list[Deed]


class Who(Report):
    """Who was involved in a result."""

    contributors: list[Contributor]

    def by_group(self) -> dict[str, list[Contributor]]:
        """The contributors under `People`, `Organisations`, `Services` and `Others`."""
        groups: dict[str, list[Contributor]] = {name: [] for name in (*_GROUPS.values(), "Others")}
        for each in self.contributors:
            groups[_GROUPS.get(str(each.agent.type).removeprefix("prov:"), "Others")].append(each)
        return {name: members for name, members in groups.items() if members}


@served()
def who(reading: Reading, result: Reference, order: Order = "newest", all_versions: bool = False) -> Who:
    graph = reading.graph
    walk = Walk(downstream=False, flow=Flow(all_versions=all_versions))
    lineage = walk(graph, resolve(reading, result, ENTITY_OR_ACTIVITY, all_versions).links, including=True)
    reading.remarks += remarks_on_walk(graph, lambda: lineage)
    done: dict[Uid, dict[tuple[str, str], list[Links]]] = defaultdict(lambda: defaultdict(list))
    steps = [step for step in load_steps(graph, lineage.steps) if step.agents]
    last_named = graph.load({step.agents[-1] for step in steps}, nodes.Agent)
    for step in steps:
        registered = last.value("registered_for") if (last := last_named.get(step.agents[-1])) else None
        for place, agent in enumerate(filter(None, (*step.agents, registered))):
            done[agent]["answered for" if place else "ran", step.activity.step_name].append(
                {step.activity.uid: lineage.doubts.get(step.step.uid)}
            )
    authors = graph.edges(lineage.entities, (Label.ATTRIBUTED_TO,))
    for entity in graph.load(authors, nodes.Entity).values():
        for author in authors[entity.uid]:
            done[author]["authored", entity.value("type") or "data"].append(
                {entity.uid: lineage.doubts.get(entity.uid)}
            )

    def described(links: Links) -> list[Node]:
        return [
            doubted(describe(node), links)
            for node in by_time(graph.load(links, nodes.Described).values(), order)
        ]

    def contributor(agent: nodes.Agent) -> Contributor:
        deeds = [Deed(*what, described(joined(links))) for what, links in sorted(done[agent.uid].items())]
        doubts = joined({agent.uid: node.uncertain} for deed in deeds for node in deed.nodes)
        return Contributor(doubted(describe(agent), doubts), deeds)

    return Who(
        [*map(contributor, sorted(graph.load(done, nodes.Agent).values(), key=lambda agent: agent.id))]
    )
