"""A step together with its activity, which supplies whatever the step does not state."""

from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

from provtrace.graph.view import Graph
from provtrace.schema.datasets import DELETED
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.merge import merge_all
from provtrace.schema.nodes import Activity, Agent, Node, Step, stand_in, unstamped
from provtrace.schema.records import summaries_of
from provtrace.schema.terms import as_search_text
from provtrace.schema.times import Time

Group = Literal["parameters", "attributes", "results"]


class RecordedStep(NamedTuple):
    step: Step
    activity: Activity
    agents: list[Uid]
    """The agent, then those that it acted for in this activity. Imported PROV may name none."""

    @property
    def began(self) -> Time | None:
        return next(
            (t for t in (self.step.start, self.step.time, self.activity.start) if t is not None), None
        )

    def values(self, group: Group, keys: Collection[str] | None = None) -> dict[str, Any]:
        """Give `keys` if only those are needed: a long-lived activity may have thousands."""
        return values_of(self.activity, group, keys, self.step)

    @property
    def code(self) -> str | None:
        """The program's name, version, checksum and commit, in one line."""
        code = self.values("attributes", ["code"]).get("code")
        if not isinstance(code, dict):
            return as_search_text(code) if code else None
        words = [code.get("name") or code.get("path"), code.get("version")]
        words += [str(code.get("checksum", ""))[:19], code.get("commit") and f"commit {code['commit']!s:.12}"]
        return " ".join(str(word) for word in (*words, code.get("dirty") and "with changes") if word) or None


def values_of(
    activity: Activity, group: Group, keys: Collection[str] | None, step: Step | None = None
) -> dict[str, Any]:
    """A step's values over its activity's. With no step, those of one that states none."""
    claims, own = getattr(activity, group), getattr(step, group) if step else {}
    if keys is not None:
        claims, own = ({key: each[key] for key in keys if key in each} for each in (claims, own))
    values = unstamped(claims)
    # What was deleted from the activity is gone from its earlier steps too.
    values |= {k: v for k, v in own.items() if v != DELETED and (k in values or k not in claims)}
    if group == "attributes" and (name := (step and step.code) or activity.value("code")):
        stated = values.get("code")
        values["code"] = {"name": name} | (
            stated if isinstance(stated, dict) else {"version": stated} if stated else {}
        )
    return values


def load_steps(graph: Graph, uids: Collection[Uid]) -> list[RecordedStep]:
    steps = list(graph.load(uids, Step).values())
    activities = graph.load({step.activity for step in steps}, Activity)
    steps = [step for step in steps if step.activity in activities]
    chains = _Chains(graph, activities, steps)
    return [RecordedStep(step, activities[step.activity], chains.of(step)) for step in steps]


class _Chains:
    """If a step does not say whom its agent acted for, the last step of its activity that did so decides."""

    def __init__(self, graph: Graph, activities: dict[Uid, Activity], steps: Iterable[Step]) -> None:
        self._activities, self._earlier = activities, dict[tuple[Uid, Uid], list[Uid]]()
        # While records are being removed, an activity may still name agents that are gone.
        named = {uid for each in activities.values() for uid in _named_agents(each)}
        self._gone = named - graph.load(named, Agent).keys()
        # An activity keeps only its last chain. Its steps are read only for another agent that has principals.
        open = {
            (step.activity, chain[0])
            for step in steps
            if activities[step.activity].value("delegation") and len(chain := self.of(step)) == 1
        }
        delegates = graph.edges({agent for _, agent in open}, (Label.ACTED_FOR,))
        unsettled = {activity for activity, agent in open if agent in delegates}
        others = graph.load(graph.follow(unsettled, Label.PART_OF, reverse=True), Step).values()
        for step in sorted(others, key=lambda step: (step.listed_at(), step.agents)):
            if len(step.agents) > 1:
                self._earlier[step.activity, step.agents[0]] = step.agents

    def of(self, step: Step) -> list[Uid]:
        if len(step.agents) > 1:
            return step.agents
        activity = self._activities[step.activity]
        agent = step.agents[0] if step.agents else responsible_agent(activity)
        if agent in self._gone:
            agent = step.service or agent
        if agent is None:
            return []
        last: list[Uid] | None = activity.value("delegation")
        if last and last[0] == agent and self._gone.isdisjoint(last):
            return last
        return self._earlier.get((activity.uid, agent), [agent])


def _named_agents(activity: Activity) -> list[Uid]:
    return [*filter(None, [activity.value("agent")]), *(activity.value("delegation") or ())]


def responsible_agent(activity: Activity) -> Uid | None:
    agent: Uid | None = activity.value("agent")
    return agent or stand_in(activity.service)


def latest_agent(graph: Graph, activities: Collection[Uid]) -> set[Uid]:
    return set(filter(None, map(responsible_agent, graph.load(activities, Activity).values())))


def step_agents(graph: Graph, steps: Collection[Uid]) -> set[Uid]:
    return {agent for step in load_steps(graph, steps) for agent in step.agents}


def said_by(graph: Graph, steps: Collection[Uid]) -> dict[Uid, dict[Uid, Node]]:
    """For each step, what its message alone says of each node. A message is read only once."""
    return graph.derived(_said, steps)


def _said(graph: Graph, uids: Collection[Uid]) -> dict[Uid, dict[Uid, Node]]:
    return {uid: merge_all(summaries_of(step)) for uid, step in graph.load(uids, Step).items()}
