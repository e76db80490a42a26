"""Keeps the queue bound to the scenarios' exchanges as they come and go, and reports any gaps.

A new exchange's messages reach the queue in three ways. A policy makes `QUEUE.unrouted` its alternate exchange,
which catches messages that match no binding. The broker's event for the new exchange triggers a binding at
once. And a survey through the management API finds exchanges that were made while no collector ran.
"""

import re
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Self

from provtrace.schema.nodes import Coverage, Standing
from provtrace.schema.times import now
from provtrace.settings import Settings
from provtrace.transport.events import Events
from provtrace.transport.management import Management, ManagementFails, Survey
from provtrace.transport.patterns import is_pattern, matcher
from provtrace.transport.queue import BrokerRefuses, Missing, Queue, connection_parameters

# The broker logs each refusal, so a request that it refuses is not repeated every round.
_ASK_AGAIN_SECONDS = 10
_TRUST_A_TOPIC_SECONDS = 600
_MISSED_KEPT = 100
_NO_MANAGEMENT = "Set broker_management to RabbitMQ's management API."


class Bindings:
    """Manages the queue's bindings for the life of one connection."""

    def __init__(self, queue: Queue, settings: Settings, last: Coverage) -> None:
        """Declare the queue. `last` is the coverage that the previous connection found."""
        self._queue, self._settings = queue, settings
        self._last = Coverage.blank(queue.name, since=now()) if queue.declare() else last
        url = settings.broker_management
        self._management = Management(url, settings, queue) if url else None
        self._events: Events | None = None
        self._events_due = 0.0
        self._types: dict[str, tuple[str | None, float]] = {}
        with suppress(BrokerRefuses):  # for a policy that was set by hand
            self._bind_unrouted()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._management:
            self._management.close()

    def tend(self, wanted: Collection[str], recorded: Coverage | None) -> Coverage:
        """Bind the wanted exchanges and patterns, and return the state of each.

        `recorded` is the coverage that the store holds, or None if the store has not answered.
        """
        if self._last.since > (recorded.since if recorded else 0):  # the queue is new, so old notes are void
            recorded = Coverage.blank(self._queue.name, self._last.since)
        noted = recorded or Coverage.blank(self._queue.name)
        before = noted.standings | self._last.standings
        scenarios = {*wanted, *filter(is_pattern, noted.standings)}  # a pattern stands until it is stopped
        wanted_names = matcher(scenarios, self._queue.name)
        earlier_patterns = matcher(filter(is_pattern, before), self._queue.name)

        events = self._follow_events(scenarios, wanted_names)
        survey, gaps = self._survey(scenarios)
        made = events.take_made() if events else set()
        missed = events.take_overtaken() if events else set()
        for name in made:
            self._types.pop(name, None)

        standings = {name: self._of_pattern(gaps[name]) for name in filter(is_pattern, scenarios)}
        named = scenarios - standings.keys()
        known = survey.exchanges if survey else made.union(before)
        for name in sorted(named.union(filter(wanted_names.match, known)) - standings.keys()):
            is_new = name not in before or before[name].state in ("missing", "deleted")
            has_existed = name in made or (name in before and before[name].state != "missing")
            may_create = self._settings.create_exchanges and recorded and name in named and not has_existed
            if standing := self._bind(name, name in named, survey, bool(may_create)):
                standings[name] = standing
                was_wanted = name in before or earlier_patterns.match(name)
                if survey and was_wanted and self._was_late(name, survey, is_new, name in made):
                    missed.add(name)
            elif name in named:
                standings[name] = Standing("deleted" if has_existed else "missing", gaps[name])

        unwanted = {name: each for name, each in noted.standings.items() if not wanted_names.match(name)}
        standings = self._left_over(unwanted, survey) | standings
        late = noted.missed | self._last.missed | dict.fromkeys(missed, now())
        latest = sorted(filter(wanted_names.match, late), key=late.__getitem__)[-_MISSED_KEPT:]
        self._last = Coverage(noted.uid, noted.since, standings, {name: late[name] for name in latest})
        return self._last

    def release(self, scenario: str, exchanges: Collection[str]) -> None:
        """Remove a scenario's policy, and unbind these exchanges."""
        if self._management:
            self._management.remove_policy(scenario, self._management.survey())
        for exchange in exchanges:
            self._queue.unbind(exchange)

    def _follow_events(self, scenarios: set[str], wanted: re.Pattern[str]) -> Events | None:
        if self._events:
            self._events.wanted = wanted
        elif (self._management or any(map(is_pattern, scenarios))) and time.monotonic() >= self._events_due:
            self._events_due = time.monotonic() + _ASK_AGAIN_SECONDS
            with suppress(BrokerRefuses):
                vhost = connection_parameters(self._settings.require_broker()).virtual_host
                self._events = Events(self._queue, vhost, wanted)
        return self._events

    def _survey(self, scenarios: set[str]) -> tuple[Survey | None, dict[str, str | None]]:
        """List what the broker has, and say for each scenario why a new exchange could lose its first messages."""
        survey = None
        try:
            if self._management is None:
                raise ManagementFails(_NO_MANAGEMENT)
            survey = self._management.survey()
            if self._queue.unrouted not in survey.bound:
                self._bind_unrouted()
            causes = {name: self._management.catch_unrouted(name, survey) for name in scenarios}
        except (ManagementFails, BrokerRefuses) as error:
            causes = dict.fromkeys(scenarios, str(error))
        lost = "What is published to an exchange before the collector has found it may be lost."
        return survey, {name: cause and f"{lost} {cause}" for name, cause in causes.items()}

    def _bind_unrouted(self) -> None:
        self._queue.create_exchange(self._queue.unrouted, internal=True)
        self._queue.bind(self._queue.unrouted)

    def _of_pattern(self, gap: str | None) -> Standing:
        """The state of a pattern, which needs the broker's events or its management API."""
        unheard = (
            "The collector is not told of new exchanges. Enable the plugin rabbitmq_event_exchange in this "
            "virtual host, and let the collector read amq.rabbitmq.event."
        )
        gap = " ".join(filter(None, [gap, None if self._events else unheard])) or None
        return Standing("listening" if self._events or self._management else "refused", gap)

    def _bind(self, name: str, is_named: bool, survey: Survey | None, may_create: bool) -> Standing | None:
        """Bind one exchange, and return its state, or None if it does not exist."""
        try:
            if not (name in survey.exchanges if survey else self._queue.has_exchange(name)):
                self._types.pop(name, None)
                if not may_create:
                    return None
                self._queue.create_exchange(name)
                kind: str | None = "topic"
            else:
                kind = survey.exchanges[name].type if survey else self._type_of(name)
            # A fanout exchange sends everything, which is rejected unless it is provenance.
            is_collectable = kind in ("topic", None) or (kind == "fanout" and is_named)
            if (is_collectable or kind == "direct") and not (survey and name in survey.bound):
                self._queue.bind(name)  # a direct one too, in case it has just been replaced
        except Missing:
            return None
        except BrokerRefuses as refusal:
            return Standing("refused", f"The broker refuses: {refusal}.")
        if not is_collectable:
            return Standing("refused", f"It is a {kind} exchange. Declare it as a topic exchange.")
        doubt = f"It is collected only if it is a topic exchange, and that cannot be seen. {_NO_MANAGEMENT}"
        return Standing("listening", None if kind else doubt)

    def _type_of(self, name: str) -> str | None:
        kind, due = self._types.get(name, (None, 0))
        if time.monotonic() >= due:
            kind = self._queue.type_of(name)
            seconds = _TRUST_A_TOPIC_SECONDS if kind in ("topic", None) else _ASK_AGAIN_SECONDS
            self._types[name] = kind, time.monotonic() + seconds
        return kind

    def _was_late(self, name: str, survey: Survey, is_new: bool, was_announced: bool) -> bool:
        """Whether provenance may have gone elsewhere before the queue was bound."""
        if not (self._management and name in survey.exchanges and survey.exchanges[name].type == "topic"):
            return False
        is_found_late = name not in survey.bound and not was_announced
        if (is_new or is_found_late) and survey.alternate_of(name) != self._queue.unrouted:
            return True
        with suppress(ManagementFails):
            return is_found_late and self._management.has_other_takers(name)
        return True

    def _left_over(self, noted: dict[str, Standing], survey: Survey | None) -> dict[str, Standing]:
        """Select the entries that are no longer wanted, but must still be reported.

        Removing a scenario from the settings leaves its binding in place, until the exchange is deleted.
        """
        bound = survey.bound if survey else set()
        for name in () if survey else noted:
            with suppress(BrokerRefuses):
                if self._queue.has_exchange(name):
                    bound.add(name)
        return {name: each for name, each in noted.items() if each.state != "listening" or name in bound}
