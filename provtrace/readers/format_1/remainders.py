"""What format 1's summaries hold that no message says: imported descriptions and registries' answers.

Format 1 kept those facts nowhere else. They are found by taking from each summary what the messages give.
"""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from provtrace.schema.edges import Edge, Label
from provtrace.schema.facts import lone_ports
from provtrace.schema.identity import Uid
from provtrace.schema.merge import merge
from provtrace.schema.nodes import Activity, Agent, Claims, Entity, Step, Summary, decode, encode

Old = Entity | Activity | Agent

_CLAIMS = ("values", "attributes", "parameters", "results")
_SCALARS = ("seen", "made", "last_seen", "start", "end", "status")


class _Sets(msgspec.Struct):
    """The fields that have become edges."""

    authors: list[Uid] = []
    principals: list[Uid] = []
    callers: list[Uid] = []


class Remainder(msgspec.Struct):
    whole: Old
    """The summary as it was stored."""
    rest: Old
    links: set[Edge]
    is_mentioned: bool = False
    is_written: bool = False

    def holds(self, summary: Summary) -> bool:
        """Whether the stored summary has taken this one in."""
        if isinstance(summary, Activity):
            values = {
                key: claim for key, claim in summary.values.items() if key not in ("delegation", "alias")
            }
            summary = replace(summary, values=values, lone_inputs=(), lone_outputs=())
        if isinstance(summary, Entity):
            values = {key: claim for key, claim in summary.values.items() if key != "inputs"}
            merged = merge(self.whole, replace(summary, values=values))
            return encode(replace(merged, has_versions=False)) == encode(self.whole)
        return encode(merge(self.whole, summary)) == encode(self.whole)

    def share_of(self, step: Step) -> Old:
        """What a step will have given it, going by the times alone."""
        whole, times, fields = self.whole, {step.time, step.start}, dict[str, Any]()
        for name in _CLAIMS:
            if claims := getattr(whole, name, None):
                fields[name] = {key: claim for key, claim in claims.items() if claim[0] == step.time}
        fields |= {
            name: value for name in _SCALARS if (value := getattr(whole, name, None)) in times - {None}
        }
        if isinstance(whole, Activity):
            fields |= {"status": step.status, **lone_ports(step)}
        share = replace(bare(whole), **fields)
        if not isinstance(share, Entity):
            return share
        is_output = any(port.entity == share.uid for port in step.outputs)
        if share.value("generator") != step.activity:
            share = replace(unwritten(share), has_versions=is_output)
        return (
            replace(share, values=share.values | {"inputs": (None, 0)})
            if is_output and step.time is None
            else share
        )

    def take_away(self, summary: Summary) -> None:
        self.is_mentioned, rest, fields = True, self.rest, dict[str, Any]()
        for name in _CLAIMS:
            if claims := getattr(rest, name, None):
                said: Claims = getattr(summary, name)
                fields[name] = {key: c for key, c in claims.items() if encode(said.get(key)) != encode(c)}
        fields |= {name: None for name in _SCALARS if getattr(rest, name, 0) == getattr(summary, name, None)}
        self.rest = replace(rest, **fields)


def bare(summary: Old) -> Old:
    """Just its identity."""
    if isinstance(summary, Activity):
        return Activity(summary.uid, summary.id, scenario=summary.scenario, service=summary.service)
    return type(summary)(summary.uid, summary.id)


def unwritten(entity: Entity) -> Entity:
    values = {key: claim for key, claim in entity.values.items() if key not in ("generator", "created")}
    return replace(entity, values=values, made=None)


class Remainders:
    """Keeps them in a scratch database, since a store may be larger than the memory."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._db = scratch
        scratch.execute("CREATE TABLE remainders (uid TEXT PRIMARY KEY, remainder BLOB)")

    def add(self, document: str) -> Old:
        summary, sets = cast(Old, decode(document)), msgspec.json.decode(document, type=_Sets)
        ends = {
            Label.ATTRIBUTED_TO: sets.authors,
            Label.ACTED_FOR: sets.principals,
            Label.CALLED_BY: sets.callers,
        }
        links = {(summary.uid, label, end) for label, uids in ends.items() for end in uids}
        self.put([Remainder(summary, summary, links)])
        return summary

    def load(self, uids: Collection[Uid]) -> dict[Uid, Remainder]:
        query = "SELECT uid, remainder FROM remainders WHERE uid IN (SELECT value FROM json_each(?))"
        return {uid: _DECODER.decode(row) for uid, row in self._db.execute(query, [encode(list(uids))])}

    def put(self, remainders: Iterable[Remainder]) -> None:
        rows = ((each.whole.uid, msgspec.json.encode(each)) for each in remainders)
        self._db.executemany("REPLACE INTO remainders VALUES (?, ?)", rows)

    def __iter__(self) -> Iterator[Remainder]:
        return (_DECODER.decode(row) for (row,) in self._db.execute("SELECT remainder FROM remainders"))


_DECODER = msgspec.json.Decoder(Remainder)
