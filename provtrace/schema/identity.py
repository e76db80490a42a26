"""Uids: a hash of what identifies a node, behind two letters that say its kind."""

import re
from collections.abc import Iterable
from enum import StrEnum
from hashlib import blake2b

import msgspec

Uid = str


class Kind(StrEnum):
    """The values are the prefixes of uids, so a walk sorts what it reaches without loading it."""

    ENTITY = "en-"
    ACTIVITY = "ac-"
    AGENT = "ag-"
    STEP = "st-"
    SCENARIO = "sc-"
    STATEMENT = "sm-"
    PLAN = "pl-"
    RECALL = "rc-"
    REDACTIONS = "rd-"
    REJECTED = "re-"
    SUBSCRIPTION = "su-"
    COVERAGE = "cv-"
    SUSPECTS = "sp-"
    TOKENS = "tk-"

    def uid(self, *identity: str | bytes) -> Uid:
        return self + blake2b(msgspec.json.encode(identity), digest_size=16).hexdigest()

    def among(self, uids: Iterable[Uid]) -> set[Uid]:
        return {uid for uid in uids if uid.startswith(self)}


def is_uid(text: str) -> bool:
    return re.fullmatch(r"[a-z]{2}-[0-9a-f]{32}", text) is not None
