"""Selects nodes: looks up the most selective criterion in the index, then filters by the rest."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from typing import Any, Self, get_args

from propcache.api import cached_property

from provtrace.errors import UsageError
from provtrace.graph import relations, runs
from provtrace.graph.code_files import CodeFiles
from provtrace.graph.conditions import Condition, text_matches, text_spans
from provtrace.graph.jobs import may_close_steps
from provtrace.graph.lists import NodeList, narrowest
from provtrace.graph.meter import GROWTH
from provtrace.graph.steps import Group, RecordedStep, load_steps, values_of
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.masking import stored_spellings
from provtrace.schema.nodes import Activity, Agent, Described, Entity, Status, unstamped
from provtrace.schema.terms import Span
from provtrace.schema.times import Time, time_given_as
from provtrace.store import Ends, Index

Selection = dict[str, list[str]]
"""Criteria as they were written: `{"service": ["fit"], "parameter": ["beta=3.4", "tau<2"]}`."""

_SINGLE = ("id", "name", "type", "scenario", "service", "status", "agent", "host", "since", "until")
_REPEATED = ("parameter", "attribute", "result", "code")

_steps_of = ~relations.step_activity


@dataclass(frozen=True)
class Criteria:
    """All that are given must hold. Text that ends in `*` is a prefix, so `qcd:*` is a namespace."""

    id: str | None = None
    name: str | None = None
    type: str | None = None
    since: Time | None = None
    until: Time | None = None
    conditions: tuple[Condition, ...] = ()
    scenario: str | None = None
    service: str | None = None
    status: str | None = None
    agent: str | None = None

    @classmethod
    def parse(cls, zone: tzinfo, selection: Selection) -> Self:
        """Read criteria from text. A time with no zone of its own is in `zone`.

        It takes whatever a stored recall may hold. A user's selection goes through `criteria_for`.
        """
        if unknown := selection.keys() - {*_SINGLE, *_REPEATED}:
            known = ", ".join([*_SINGLE, *_REPEATED])
            raise UsageError(f"Nothing is selected by {min(unknown)!r:.60}. Use any of: {known}.")
        if many := [key for key in _SINGLE if key in selection and len(selection[key]) != 1]:
            raise UsageError(f"`{many[0]}` takes one value. End it in * to match a prefix.")
        groups: dict[str, Group] = {"parameter": "parameters", "attribute": "attributes", "result": "results"}
        conditions = [Condition.parse(groups[key], text) for key in groups for text in selection.get(key, ())]
        conditions += map(Condition.on_code, selection.get("code", ()))
        written: dict[str, Any] = {key: text for key in _SINGLE for text in selection.get(key, ())}
        if host := written.pop("host", None):
            conditions.append(Condition.parse("attributes", f"host={host}"))
        for key in written.keys() & {"since", "until"}:
            written[key] = time_given_as(key, written[key], zone) if written[key] else None
        if written.get("status"):
            statuses = [each for each in get_args(Status) if text_matches(written["status"].lower(), each)]
            if len(statuses) != 1:
                raise UsageError(f"A status is one of {', '.join(get_args(Status))}.")
            written["status"] = statuses[0]
        if written.get("type", "").endswith(":"):
            written["type"] += "*"
        return cls(conditions=tuple(conditions), **written)

    def __bool__(self) -> bool:
        return self != Criteria()

    def __call__(self, graph: Graph, _start: Collection[Uid] = ()) -> "Found":
        return Found(graph, self)

    @property
    def has_window(self) -> bool:
        return (self.since, self.until) != (None, None)

    def overlaps(self, interval: tuple[Time, Time | None] | None) -> bool:
        """Whether its window does. An end of None is still to come."""
        if interval is None:
            return not self.has_window
        start, end = interval
        is_over = self.since is not None and end is not None and end < self.since
        return not is_over and (self.until is None or start <= self.until)

    @property
    def of_activities_alone(self) -> "Criteria":
        conditions = tuple(condition for condition in self.conditions if condition.group != "attributes")
        return replace(self, id=None, name=None, type=None, since=None, until=None, conditions=conditions)


@dataclass(frozen=True)
class Matching:
    """The nodes of one kind that meet some criteria, as a `Question`."""

    criteria: Criteria
    kind: Kind

    def __call__(self, graph: Graph, _start: object) -> set[Uid]:
        return self.listed(graph).uids()

    def listed(self, graph: Graph, _start: object = None) -> NodeList:
        return Found(graph, self.criteria).listed(self.kind)


class Found:
    """What matches the criteria. Each kind is looked up only when it is read."""

    def __init__(self, graph: Graph, criteria: Criteria, with_inputs: bool = False) -> None:
        """`with_inputs`, a scenario alone also selects the entities that it read."""
        self._graph, self._criteria = graph, criteria
        self._with_inputs = with_inputs and criteria.of_activities_alone == Criteria(
            scenario=criteria.scenario
        )

    def listed(self, kind: Kind) -> NodeList:
        graph, criteria = self._graph, self._criteria
        if kind == Kind.AGENT:
            return NodeList(graph, lambda: self.agents)
        choices = self._choices(kind)
        ordered = [choice for choice in choices if all(map(_is_in_time_order, choice))]
        is_exact = len(choices) == len(ordered) < 2 and not (criteria.conditions or criteria.has_window)
        if (
            is_exact
            and not self._infers_status
            and (kind == Kind.ACTIVITY or not criteria.of_activities_alone)
        ):
            return self._all_within(kind, ordered[0] if ordered else [Span.of(kind)])
        return self.filtering(kind, narrowest(graph, ordered) or [Span.of(kind)])

    def filtering(self, kind: Kind, indexes: list[Index]) -> NodeList:
        """The entities or activities that match, or at least those of them that are in the indexes."""
        return NodeList(
            self._graph,
            lambda: self.activities if kind == Kind.ACTIVITY else self.entities,
            [self._in_window(kind, each) for each in indexes],
            partial(self.among, kind),
        )

    def among(self, kind: Kind, uids: Collection[Uid]) -> set[Uid]:
        """Those of these entities or activities that match."""
        return self._activities_among(uids) if kind == Kind.ACTIVITY else self._entities_among(uids)

    @cached_property
    def steps(self) -> set[Uid]:
        """The steps that match by their own values and agents, whatever the rest of their activity has."""
        if self._criteria.conditions:
            steps, activities = self._leads
            return self.steps_among(steps | _steps_of(self._graph, activities))
        steps = _steps_of(self._graph, self.activities)
        return steps if self._criteria.agent is None else self.steps_among(steps)

    @cached_property
    def activities(self) -> set[Uid]:
        if not self._criteria.conditions:
            return self._admitted(self._candidates(Kind.ACTIVITY))
        steps, activities = self._leads
        by_activity = defaultdict(list)
        for step, (activity,) in relations.step_activity.of_each(self._graph, steps).items():
            by_activity[activity].append(step)
        found = _having_any(by_activity, self.steps_among)
        return found | self._activities_among(activities - found)

    @cached_property
    def entities(self) -> set[Uid]:
        """The entities that match. A parameter, status or the like is tested on the step that generated them."""
        if not self._criteria.of_activities_alone:
            return self._admitted(self._candidates(Kind.ENTITY))
        own = [partial(self._graph.within, choice) for choice in self._choices(Kind.ENTITY)]
        return self._entities_among(self._graph.meter.cheapest([*own, self._maker._possible_outputs]))

    @cached_property
    def agents(self) -> set[Uid]:
        criteria = self._criteria
        if replace(criteria, id=None, name=None, type=None):
            return set()
        return self._admitted(self._candidates(Kind.AGENT))

    @cached_property
    def _maker(self) -> "Found":
        return Found(self._graph, self._criteria.of_activities_alone, self._with_inputs)

    @cached_property
    def _code(self) -> dict[Condition, CodeFiles]:
        return {each: CodeFiles(self._graph, each) for each in self._criteria.conditions if each.is_on_code}

    @cached_property
    def _infers_status(self) -> bool:
        """Whether the index of the status may be wrong, since a step's job may have ended."""
        return self._criteria.status in ("running", "failed") and may_close_steps(self._graph)

    @cached_property
    def _agent_uids(self) -> set[Uid]:
        if (pattern := self._criteria.agent) is None:
            return set()
        named = set(map(Kind.AGENT.uid, stored_spellings(pattern)))
        is_prefix = pattern.endswith("*")
        return named | Found(self._graph, Criteria(id=pattern)).agents if is_prefix else named

    @cached_property
    def _authors(self) -> set[Uid]:
        """An agent that is the only criterion also matches what is attributed to it."""
        criteria = self._criteria
        return self._agent_uids if criteria == Criteria(agent=criteria.agent) else set()

    @cached_property
    def _leads(self) -> tuple[set[Uid], set[Uid]]:
        """Some steps that may match, and the activities whose other steps may."""
        graph = self._graph

        def stating(condition: Condition) -> tuple[set[Uid], Condition | None]:
            by_file = self._code[condition].steps() if condition.is_on_code else set()
            return graph.within(condition.spans(Kind.STEP)) | by_file, condition

        def belonging(choice: list[Index]) -> tuple[set[Uid], Condition | None]:
            return _steps_of(graph, graph.within(choice)), None

        ways = [partial(stating, condition) for condition in self._criteria.conditions]
        steps, condition = graph.meter.cheapest(
            ways + [partial(belonging, choice) for choice in self._choices(Kind.ACTIVITY)]
        )
        if condition is None:
            return steps, set()
        activities = graph.load(self._admitted(relations.step_activity(graph, steps)), Activity)
        return steps, {uid for uid, activity in activities.items() if _may_inherit(activity, condition)}

    def _all_within(self, kind: Kind, indexes: list[Index]) -> NodeList:
        graph = self._graph
        if kind == Kind.ACTIVITY and (hidden := runs.placeholders_in(graph, indexes)):
            return NodeList(
                graph, lambda: graph.within(indexes) - hidden, indexes, lambda uids: {*uids} - hidden
            )
        return NodeList.within(graph, indexes)

    def _possible_outputs(self) -> set[Uid]:
        graph = self._graph
        steps, activities = self._leads if self._criteria.conditions else (set[Uid](), self.activities)
        made = (~relations.generations)(graph, steps) | (~relations.generators)(graph, activities)
        read = relations.needs(graph, activities if self._with_inputs else ())
        return made | read | (~relations.authors)(graph, self._authors)

    def _candidates(self, kind: Kind) -> set[Uid]:
        choices = self._choices(kind) or [[Span.of(kind)]]
        return self._graph.meter.cheapest([partial(self._graph.within, choice) for choice in choices])

    def _choices(self, kind: Kind) -> list[list[Index]]:
        """For each criterion that a node of this kind is indexed by, the lists in which its matches lie."""
        criteria, is_activity = self._criteria, kind == Kind.ACTIVITY
        fields = ("id", "name", "type", *(("status", "service", "scenario") if is_activity else ()))
        patterns = {field: getattr(criteria, field) for field in fields}
        choices: list[list[Index]] = [
            [*text_spans(kind, field, pattern)] for field, pattern in patterns.items() if pattern is not None
        ]
        if is_activity and criteria.status == "failed" and self._infers_status:
            choices[choices.index([Span.of(kind, "status", "failed")])].append(
                Span.of(kind, "status", "running")
            )
        if criteria.has_window:
            choices.append([*Span.overlapping(kind, criteria.since, criteria.until)])
        if not is_activity:
            return choices + [[*c.spans(kind)] for c in criteria.conditions if c.group == "attributes"]
        if criteria.agent is not None:
            choices.append([i for uid in self._agent_uids for i in (~relations.associates).indexes(uid)])
        return choices

    def _in_window(self, kind: Kind, index: Index) -> Index:
        """An activity that began before the window may reach into it."""
        if isinstance(index, Ends):
            return index
        since = index.since if kind == Kind.ACTIVITY else self._criteria.since
        return index._replace(since=since, until=self._criteria.until)

    def steps_among(self, uids: Collection[Uid]) -> set[Uid]:
        steps = load_steps(self._graph, uids)
        admitted = self._admitted({each.activity.uid for each in steps})
        for code in self._code.values():
            code.prepare(steps)
        return {each.step.uid for each in steps if each.activity.uid in admitted and self._admits_step(each)}

    def _activities_among(self, uids: Collection[Uid]) -> set[Uid]:
        admitted = self._admitted(set(uids))
        if not self._criteria.conditions:
            return admitted
        return _having_any(_steps_of.of_each(self._graph, admitted), self.steps_among)

    def _entities_among(self, uids: Collection[Uid]) -> set[Uid]:
        graph, maker, admitted = self._graph, self._maker, self._admitted(set(uids))
        if not maker._criteria:
            return admitted
        if not maker._criteria.conditions and maker._criteria.agent is None:
            made = _having_any(relations.generators.of_each(graph, admitted), maker._activities_among)
            others = admitted - made if self._with_inputs else ()
            return made | _having_any((~relations.needs).of_each(graph, others), maker._activities_among)
        made = _having_any(relations.generations.of_each(graph, admitted), maker.steps_among)
        authors = relations.authors.of_each(graph, admitted) if maker._authors else {}
        return made | _having_any(authors, maker._authors.intersection)

    def _admitted(self, uids: set[Uid]) -> set[Uid]:
        if not self._criteria:
            return uids
        if self._criteria.agent is not None:
            relations.associates(self._graph, Kind.ACTIVITY.among(uids))  # fills the cache
        admitted = [node for node in self._graph.load(uids, Described).values() if self._admits(node)]
        undated = [node.uid for node in admitted if isinstance(node, Activity) and not node.interval]
        return {node.uid for node in admitted} - runs.placeholders(self._graph, undated)

    def _admits(self, node: Described) -> bool:
        criteria = self._criteria
        texts = [
            (criteria.id, node.id),
            (criteria.name, node.value("name")),
            (criteria.type, node.value("type")),
        ]
        match node:
            case Activity():
                texts += [(getattr(criteria, f), getattr(node, f)) for f in ("scenario", "service", "status")]
                by_agent = criteria.agent is None or not self._agent_uids.isdisjoint(
                    relations.associates(self._graph, [node.uid])
                )
                fits = by_agent and criteria.overlaps(node.interval)
            case Entity():
                created, attributes = node.value("created"), unstamped(node.attributes)
                own = (condition for condition in criteria.conditions if condition.group == "attributes")
                fits = criteria.overlaps(None if created is None else (created, created))
                fits = fits and all(condition.holds(attributes) for condition in own)
            case _:
                fits = isinstance(node, Agent)
        return fits and all(pattern is None or text_matches(pattern, text) for pattern, text in texts)

    def _admits_step(self, step: RecordedStep) -> bool:
        criteria = self._criteria
        by_agent = criteria.agent is None or not self._agent_uids.isdisjoint(step.agents)
        return by_agent and all(
            self._code[c].holds(step) if c.is_on_code else c.holds(step.values(c.group, c.keys))
            for c in criteria.conditions
        )


def _is_in_time_order(index: Index) -> bool:
    """A range of terms is not, since each of them has a list of its own."""
    return isinstance(index, Ends) or index.low == index.high


def _may_inherit(activity: Activity, condition: Condition) -> bool:
    """Whether a step of it may meet the condition by a value that it does not state. Code is pieced together."""
    return "code" in condition.keys or condition.holds(values_of(activity, condition.group, condition.keys))


def _having_any(lists: Mapping[Uid, list[Uid]], among: Callable[[Collection[Uid]], set[Uid]]) -> set[Uid]:
    """The keys of the lists in which `among` finds any node. A long list is read only as far as the first."""
    found: set[Uid] = set()
    start, end = 0, 1
    while lists:
        matching = among({uid for uids in lists.values() for uid in uids[start:end]})
        found |= {key for key, uids in lists.items() if not matching.isdisjoint(uids[start:end])}
        lists = {key: uids for key, uids in lists.items() if key not in found and len(uids) > end}
        start, end = end, end * GROWTH
    return found
