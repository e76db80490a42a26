"""What a server answers to messages that are posted to it."""

import msgspec

MESSAGES_PATH = "/api/v1/messages"


class Rejection(msgspec.Struct, frozen=True):
    line: int
    """Counted from 1. In a JSON list, the item's number."""
    reason: str
    uid: str | None
    """Where it is in the rejected list."""


class IntakeReport(msgspec.Struct, frozen=True):
    stored: int
    rejected: list[Rejection]
