"""Uids. A uid is a two-letter prefix for the node's kind, and a hash of what identifies the node."""

import re
from collections.abc import Iterable
from enum import StrEnum
from hashlib import blake2b

import msgspec

Uid = str


class Kind(StrEnum):
    """The kinds of node. Each value is a uid prefix, so a uid tells its kind without a look-up."""

    ENTITY = "en-"
    ACTIVITY = "ac-"
    AGENT = "ag-"
    STEP = "st-"
    SCENARIO = "sc-"
    STATEMENT = "sm-"
    DESCRIPTION = "de-"
    TOMBSTONE = "tb-"
    IMPORT = "im-"
    REMOVAL = "rm-"
    PLAN = "pl-"
    RECALL = "rc-"
    REDACTIONS = "rd-"
    REJECTED = "re-"
    SUBSCRIPTION = "su-"
    COVERAGE = "cv-"
    SUSPECTS = "sp-"
    TOKENS = "tk-"
    REBUILDING = "rb-"

    def uid(self, *identity: str | bytes) -> Uid:
        """The uid of the node of this kind with this identity."""
        return self + blake2b(msgspec.json.encode(identity), digest_size=16).hexdigest()

    def among(self, uids: Iterable[Uid]) -> set[Uid]:
        """Those of the uids that are of this kind."""
        return {uid for uid in uids if uid.startswith(self)}


SUMMARIES = (Kind.ENTITY, Kind.ACTIVITY, Kind.AGENT, Kind.SCENARIO)
RECORDS = (Kind.STEP, Kind.STATEMENT, Kind.DESCRIPTION)


def is_uid(text: str) -> bool:
    return re.fullmatch(r"[a-z]{2}-[0-9a-f]{32}", text) is not None
