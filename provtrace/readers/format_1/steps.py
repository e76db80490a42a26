"""Converts a step of format 1, which named neither its scenario nor the zone that its message was read in."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, cast
from zoneinfo import available_timezones

from msgspec.structs import replace

from provtrace.errors import BadMessage
from provtrace.readers.format_1.remainders import Remainder, Remainders
from provtrace.schema.edges import Label
from provtrace.schema.facts import envelope_of, read_message
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Described, Scenario, Step, Summary, decode, stand_in

_MOST_FRUITLESS_SEARCHES = 50


class _Read(NamedTuple):
    step: Step
    summaries: list[Summary]


class StepReader:
    def __init__(self, remainders: Remainders, likely_zone: str) -> None:
        self._remainders = remainders
        self._zones = list(dict.fromkeys([likely_zone, "UTC"]))
        self._searches_left = _MOST_FRUITLESS_SEARCHES
        self._known: dict[Uid, Remainder] = {}

    def convert(self, documents: list[str]) -> list[Step]:
        """The steps, each giving nothing that the stored summaries lack. That is taken from the remainders."""
        olds = [cast(Step, decode('{"scenario":"",' + document[1:])) for document in documents]
        self._known = {}
        self._fetch({uid for old in olds for uid in _named_by(old)})
        steps = [self._convert(old) for old in olds]
        self._remainders.put(self._known.values())
        return steps

    def _convert(self, old: Step) -> Step:
        activity = cast(Activity, self._known[old.activity].whole)
        old = replace(old, scenario=activity.scenario)
        read = next((each for each in self._readings(old) if self._fits(old, each)), None)
        step, summaries = read or self._spelled_out(old, activity)
        for summary in summaries:
            if summary.uid in self._known:
                self._known[summary.uid].take_away(summary)
        for port in step.outputs:
            self._known[port.entity].is_written = True
        for edge in step.edges():
            if edge[0] in self._known:
                self._known[edge[0]].links.discard(edge)
        return replace(step, uid=old.uid)  # a redacted body hashes to another

    def _readings(self, old: Step) -> Iterator[_Read]:
        """The message as read in each zone that has fitted before, and then in all others."""
        with suppress(BadMessage):
            for zone in self._zones:
                yield self._read(old, zone)
            if self._searches_left and self._read(old, "Etc/GMT-1").step.zone:
                self._searches_left -= 1
                for zone in sorted(
                    available_timezones(), key=lambda name: (not name.startswith("Etc/"), name)
                ):
                    if self._fits(old, read := self._read(old, zone)):
                        self._zones.insert(0, zone)
                        self._searches_left += 1
                        yield read

    def _read(self, old: Step, zone: str) -> _Read:
        *summaries, step = read_message(envelope_of(old), zone)
        self._fetch({summary.uid for summary in summaries if isinstance(summary, Described)})
        return _Read(cast(Step, step), cast(list[Summary], summaries))

    def _fits(self, old: Step, read: _Read) -> bool:
        new_names = {name for _, label, name in read.step.links if label == Label.ALSO_NAMED}
        stored = (
            each for each in read.summaries if each.uid not in new_names or getattr(each, "values", None)
        )
        return _gist(old) == _gist(read.step) and all(map(self._was_stored, stored))

    def _was_stored(self, summary: Summary) -> bool:
        known = self._known.get(summary.uid)
        return isinstance(summary, Scenario) or (known is not None and known.holds(summary))

    def _spelled_out(self, old: Step, activity: Activity) -> _Read:
        """For a message that a redaction has made unreadable, or that no longer reads as it did."""
        service = None if old.agents else stand_in(activity.service)
        self._fetch(named := {*_named_by(old), *filter(None, [service])})
        summaries: list[Any] = [self._known[uid].share_of(old) for uid in sorted(named)]
        summaries.append(Scenario.named(old.scenario))
        return _Read(replace(old, service=service, summaries=summaries), summaries)

    def _fetch(self, uids: set[Uid]) -> None:
        if missing := uids - self._known.keys():
            self._known |= self._remainders.load(missing)


def _gist(step: Step) -> list[object]:
    """What format 1 kept of a message's meaning."""
    ports = (step.inputs, step.outputs, step.setups)
    named = [[(port.entity, port.role, port.derived_from) for port in each] for each in ports]
    return [step.activity, step.time, step.start, step.status, step.agents, named]


def _named_by(step: Step) -> list[Uid]:
    return [
        step.activity,
        *step.agents,
        *(port.entity for port in (*step.inputs, *step.outputs, *step.setups)),
    ]
