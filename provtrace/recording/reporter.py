"""Writes the messages of one step, with its secrets masked."""

from typing import Any

from provtrace.errors import ProvtraceError
from provtrace.recording import surroundings
from provtrace.recording.calls import Callers, Frame
from provtrace.recording.declaration import Declaration
from provtrace.recording.outbox import outbox_for
from provtrace.recording.warn import Gaps, describe, tolerated, warn
from provtrace.schema.envelope import Envelope
from provtrace.schema.files import as_text
from provtrace.schema.masking import Exempt, mask_known
from provtrace.schema.splitting import Json, messages_for
from provtrace.schema.values import plain
from provtrace.settings import Settings


class Reporter:
    def __init__(self, frame: Frame, declaration: Declaration, callers: Callers, settings: Settings) -> None:
        self._frame, self._declaration, self._callers, self._settings = frame, declaration, callers, settings

    def common(self, state: Json, values: dict[str, Json], gaps: Gaps) -> Json:
        """The part of a message that tells of the activity and its agent. `values` are its parameters and the like."""
        activity = {
            "name": self._frame.name,
            "type": plain(self._declaration.type),
            "alias": plain(self._declaration.alias),
            **state,
        }
        for group, given in values.items():
            with gaps.tolerating(f"one of the {group}"):
                if not isinstance(converted := recordable(given, self._settings.not_secret), dict):
                    raise ProvtraceError("there are too many")
                activity[group] = converted or None
        if self._callers.frames:
            caller = self._callers.frames[-1]
            activity["parent"] = {"scenario": caller.scenario, "service": caller.service, "id": caller.id}
        agent: Json = {"type": "SoftwareAgent"}
        with gaps.tolerating("the person"):
            agent["actedOnBehalfOf"] = {"id": as_text(surroundings.person(self._settings)), "type": "Person"}
        if gaps:
            activity["attributes"] = (activity.get("attributes") or {}) | {"notRecorded": sorted(gaps)}
        return {
            "activity": {key: value for key, value in activity.items() if value is not None},
            "agent": agent,
        }

    def put(self, body: Json, callee: Frame | None = None) -> None:
        for message in messages_of(callee or self._frame, body, self._settings):
            with tolerated("a message may be lost"):
                outbox_for(self._settings).put(message)


def messages_of(frame: Frame, body: Json, settings: Settings) -> list[Envelope]:
    messages = messages_for(frame.scenario, frame.service, frame.id, body, settings, always_small=True)
    return [message.masked(settings.not_secret) for message in messages]


def recordable(value: object, exempt: Exempt) -> Any:
    """Convert a value to JSON types, and mask the secrets from the environment in it."""

    def on_fault(unreadable: object, error: Exception) -> None:
        warn(f"a value of the type {type(unreadable).__name__} is not recorded: {describe(error)}")

    return mask_known(plain(value, on_fault), exempt)
