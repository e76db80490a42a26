"""Selects nodes: looks up the most selective criterion in the index, then filters by the rest."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, Self, get_args

from propcache.api import cached_property

from provtrace.errors import UsageError
from provtrace.graph import relations
from provtrace.graph.conditions import Condition, text_matches, text_spans
from provtrace.graph.steps import Group, RecordedStep, load_steps
from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.masking import stored_spellings
from provtrace.schema.nodes import Activity, Agent, Described, Entity, Status, unstamped
from provtrace.schema.terms import Span
from provtrace.schema.times import Time, parse_time, to_time
from provtrace.store import Ends, Index

Selection = dict[str, list[str]]
"""Criteria as they were written: `{"service": ["fit"], "parameter": ["beta=3.4", "tau<2"]}`."""

_SINGLE = ("id", "name", "type", "scenario", "service", "status", "agent", "host", "since", "until")
_REPEATED = ("parameter", "attribute", "result", "code")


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
        """Read criteria from text. A time with no zone of its own is in `zone`."""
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
            try:
                written[key] = to_time(parse_time(written[key]), zone) if written[key] else None
            except ValueError as error:
                raise UsageError(f"{key}: {error}.") from error
        if written.get("status"):
            written["status"] = written["status"].lower()
            if written["status"] not in get_args(Status):
                raise UsageError(f"A status is one of {', '.join(get_args(Status))}.")
        if written.get("type", "").endswith(":"):
            written["type"] += "*"
        return cls(conditions=tuple(conditions), **written)

    def __bool__(self) -> bool:
        return self != Criteria()

    def __call__(self, graph: Graph, _start: Collection[Uid] = ()) -> "Found":
        return Found(graph, self)

    @cached_property
    def agent_uids(self) -> set[Uid]:
        return set() if self.agent is None else set(map(Kind.AGENT.uid, stored_spellings(self.agent)))

    @property
    def of_activities_alone(self) -> "Criteria":
        conditions = tuple(condition for condition in self.conditions if condition.group != "attributes")
        return replace(self, id=None, name=None, type=None, since=None, until=None, conditions=conditions)


class Found:
    """What matches the criteria. Each kind is looked up only when it is read."""

    def __init__(self, graph: Graph, criteria: Criteria) -> None:
        self._graph, self._criteria = graph, criteria

    @cached_property
    def steps(self) -> set[Uid]:
        """The steps that match by their own values and agents, whatever the rest of their activity has."""
        candidates = self._candidates(Kind.ACTIVITY)
        activities = Kind.ACTIVITY.among(candidates) | relations.step_activity(
            self._graph, Kind.STEP.among(candidates)
        )
        admitted = self._admitted(activities)
        steps = load_steps(self._graph, (~relations.step_activity)(self._graph, admitted))
        return {step.step.uid for step in steps if self._admits_step(step)}

    @cached_property
    def activities(self) -> set[Uid]:
        if self._criteria.conditions:
            return relations.step_activity(self._graph, self.steps)
        return self._admitted(self._candidates(Kind.ACTIVITY))

    @cached_property
    def entities(self) -> set[Uid]:
        """The entities that match. A parameter, status or the like is tested on the step that generated them."""
        of_maker = self._criteria.of_activities_alone
        if not of_maker:
            return self._admitted(self._candidates(Kind.ENTITY))
        made = (~relations.generations)(self._graph, Found(self._graph, of_maker).steps)
        if of_maker.agent is not None and of_maker == Criteria(agent=of_maker.agent):
            made |= (~relations.authors)(self._graph, of_maker.agent_uids)
        return self._admitted(made)

    @cached_property
    def agents(self) -> set[Uid]:
        criteria = self._criteria
        if replace(criteria, id=None, name=None, type=None):
            return set()
        return self._admitted(self._candidates(Kind.AGENT))

    def _candidates(self, kind: Kind) -> set[Uid]:
        choices = self._choices(kind) or [[Span.of(kind)]]
        limit = 1000  # counts stop here, so a broad criterion costs no more than the narrowest
        while len(choices) > 1:
            sizes = [sum(self._graph.store.count(span, limit) for span in spans) for spans in choices]
            if min(sizes) < limit:
                choices = [choices[sizes.index(min(sizes))]]
            limit *= 10
        return self._graph.within(choices[0])

    def _choices(self, kind: Kind) -> list[list[Index]]:
        """For each criterion, the ranges of the index in which its matches lie."""
        criteria = self._criteria
        fields = ("id", "name", "type", *(("scenario", "service", "status") if kind == Kind.ACTIVITY else ()))
        patterns = {field: getattr(criteria, field) for field in fields}
        choices: list[list[Index]] = [
            [*text_spans(kind, field, pattern)] for field, pattern in patterns.items() if pattern is not None
        ]
        if (criteria.since, criteria.until) != (None, None):
            choices.append([*Span.overlapping(kind, criteria.since, criteria.until)])
        if criteria.agent is not None:
            labels = Label.ASSOCIATED_WITH, Label.DONE_FOR
            choices.append([Ends(uid, label, True) for uid in criteria.agent_uids for label in labels])
        return choices + [
            [*c.spans(Kind.STEP if kind == Kind.ACTIVITY else kind)] for c in criteria.conditions
        ]

    def _admitted(self, uids: set[Uid]) -> set[Uid]:
        if not self._criteria:
            return uids
        if self._criteria.agent is not None:
            relations.associates(self._graph, Kind.ACTIVITY.among(uids))  # fills the cache
        return {uid for uid, node in self._graph.load(uids, Described).items() if self._admits(node)}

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
                by_agent = criteria.agent is None or not criteria.agent_uids.isdisjoint(
                    relations.associates(self._graph, [node.uid])
                )
                fits = by_agent and self._overlaps(node.interval)
            case Entity():
                created, attributes = node.value("created"), unstamped(node.attributes)
                own = (condition for condition in criteria.conditions if condition.group == "attributes")
                fits = self._overlaps(None if created is None else (created, created))
                fits = fits and all(condition.holds(attributes) for condition in own)
            case _:
                fits = isinstance(node, Agent)
        return fits and all(pattern is None or text_matches(pattern, text) for pattern, text in texts)

    def _admits_step(self, step: RecordedStep) -> bool:
        criteria = self._criteria
        by_agent = criteria.agent is None or not criteria.agent_uids.isdisjoint(step.agents)
        return by_agent and all(
            condition.holds(step.values(condition.group)) for condition in criteria.conditions
        )

    def _overlaps(self, interval: tuple[Time, Time | None] | None) -> bool:
        since, until = self._criteria.since, self._criteria.until
        if interval is None:
            return since is None and until is None
        start, end = interval
        return (until is None or start <= until) and (since is None or end is None or end >= since)
