"""Merges nodes. The merge is commutative, associative and idempotent, so arrival order does not matter."""

from collections.abc import Iterable
from typing import get_args

from msgspec.structs import replace

from provtrace.schema.datasets import DELETED
from provtrace.schema.edges import MAX_PAIRS
from provtrace.schema.facets import stated_version
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import (
    Activity,
    Agent,
    Claim,
    Claims,
    Entity,
    Node,
    Plan,
    Recall,
    Record,
    Redactions,
    Rejected,
    Removal,
    Status,
    Tombstone,
    Uids,
    distinct,
    encode,
)
from provtrace.schema.times import Time

_WORSE = (None, *get_args(Status)).index


def merge(a: Node, b: Node) -> Node:
    """Combine two descriptions of the same node."""
    if isinstance(a, Entity) and isinstance(b, Entity):
        return Entity(
            a.uid,
            a.id,
            _latest(a.values, b.values),
            _latest(a.attributes, b.attributes),
            _earlier(a.seen, b.seen),
            _earlier(a.made, b.made),
            _later(a.last_seen, b.last_seen),
            a.has_versions or b.has_versions or _tell_of_two_versions(a, b),
        )
    if isinstance(a, Agent) and isinstance(b, Agent):
        return Agent(a.uid, a.id, _latest(a.values, b.values), _latest(a.attributes, b.attributes))
    match a, b:
        case Activity(), Activity():
            return replace(
                a,
                values=_latest(a.values, b.values),
                attributes=_latest(a.attributes, b.attributes),
                parameters=_latest(a.parameters, b.parameters),
                results=_latest(a.results, b.results),
                start=_earlier(a.start, b.start),
                end=_later(a.end, b.end),
                status=max(a.status, b.status, key=_WORSE),
                lone_inputs=_union(a.lone_inputs, b.lone_inputs),
                lone_outputs=_union(a.lone_outputs, b.lone_outputs),
            )
        case Plan(), Plan():
            return max(a, b, key=lambda plan: (plan.time, encode(plan)))
        case Recall(), Recall():
            return min(a, b, key=lambda recall: (recall.withdrawn is None, recall.withdrawn, encode(recall)))
        case Redactions(), Redactions():
            both = a.fingerprints.keys() & b.fingerprints.keys()
            joined = {salt: a.fingerprints[salt].joined(b.fingerprints[salt]) for salt in both}
            fingerprints = a.fingerprints | b.fingerprints | joined
            quick = a.quick_fingerprints | b.quick_fingerprints
            return Redactions(a.uid, fingerprints, {each for each in quick if each.salt not in fingerprints})
        case (Tombstone(), Record() as record) | (Record() as record, Tombstone()):
            return record  # only a removal may replace a record, since its summaries must be built again
        case Removal(), Removal():
            return max(
                a, b, key=lambda each: (each.readmitted or 0, each.records, each.is_finished, encode(each))
            )
        case Rejected(), Rejected():
            return max(a, b, key=lambda rejected: (rejected.received, rejected.reason))
    # Other nodes with one uid are equal, unless two collectors read a message in different time zones.
    return a if a == b else max(a, b, key=encode)


def merge_all(nodes: Iterable[Node]) -> dict[Uid, Node]:
    merged: dict[Uid, Node] = {}
    for node in nodes:
        if (known := merged.setdefault(node.uid, node)) is not node:
            merged[node.uid] = merge(known, node)
    return merged


def first_few(uids: Iterable[Uid]) -> Uids:
    """The set, or enough of it to show that it has more than `MAX_PAIRS`. The choice does not depend on order."""
    return distinct(uids)[: MAX_PAIRS + 1]


def _tell_of_two_versions(a: Entity, b: Entity) -> bool:
    ours, theirs = a.values, b.values
    for key in ("generator", "inputs"):
        if key in ours and key in theirs and ours[key] != theirs[key]:
            return True
    if (
        "checksum" in ours
        and "checksum" in theirs
        and ours["checksum"][1].lower() != theirs["checksum"][1].lower()
    ):
        return True
    if "version" in a.attributes and "version" in b.attributes:
        return stated_version(a.attributes["version"][1]) != stated_version(b.attributes["version"][1])
    return False


def _union(a: Uids, b: Uids) -> Uids:
    return first_few(a + b) if a and b and a != b else a or b


def _latest(a: Claims, b: Claims) -> Claims:
    """For each key, keep the value that was stated last. A claim without a time loses."""
    if not (a and b):
        return a or b
    latest = a | b
    for key, ours in a.items():
        if (theirs := latest[key]) is ours:
            continue
        if ours[0] == theirs[0]:
            latest[key] = _on_a_tie(ours, theirs)
        elif theirs[0] is None or (ours[0] is not None and ours[0] > theirs[0]):
            latest[key] = ours
    return latest


def _on_a_tie(a: Claim, b: Claim) -> Claim:
    """A deletion wins, or else the greater JSON text."""
    if type(a[1]) is str and a[1] == b[1]:
        return a
    return max(a, b, key=lambda claim: (claim[1] == DELETED, encode(claim)))


def _earlier(a: Time | None, b: Time | None) -> Time | None:
    return a if b is None or (a is not None and a < b) else b


def _later(a: Time | None, b: Time | None) -> Time | None:
    return a if b is None or (a is not None and a > b) else b
