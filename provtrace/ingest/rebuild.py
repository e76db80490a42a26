"""Builds summaries again from the records that mention them, as a removal must."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from provtrace.ingest.writer import row_of
from provtrace.schema.edges import DESCRIBING, Edge, Label, Labels
from provtrace.schema.identity import RECORDS, Kind, Uid
from provtrace.schema.merge import merge
from provtrace.schema.nodes import Description, Node, Step, decode, encode
from provtrace.schema.records import summaries_of
from provtrace.store import Change, Documents, View

_READ_AT_ONCE = 500
_SHARED: Labels = (
    *(Label.USED, Label.GENERATED_BY, Label.DERIVED_FROM, Label.MADE_FROM, Label.RELIED_ON, Label.NEEDED),
    *(Label.ASSOCIATED_WITH, Label.DONE_FOR, Label.CALLED_BY, *DESCRIBING),
)
"""The edges between summaries. Any number of records may state the same one."""


def mentioning(view: View, uids: Collection[Uid]) -> dict[Uid, list[Uid]]:
    """For each entity, activity and agent, the records that may mention it."""
    entities, agents = Kind.ENTITY.among(uids), Kind.AGENT.among(uids)
    worked_on = view.edges(agents, (Label.ASSOCIATED_WITH, Label.DONE_FOR), reverse=True)
    steps = view.edges(set(chain(*worked_on.values())), (Label.PART_OF,), reverse=True)
    parts = (
        view.edges(uids, (Label.PART_OF, Label.READ, Label.NEEDED, Label.MENTIONS), reverse=True),
        view.edges(entities, (Label.WRITTEN_BY, Label.PAIRED_BY)),
        {agent: [step for each in its for step in steps.get(each, ())] for agent, its in worked_on.items()},
    )
    return {
        uid: [end for part in parts for end in part.get(uid, ()) if end.startswith(RECORDS)] for uid in uids
    }


class Rebuild:
    """What some summaries will be once certain records are gone. It reads each other record at most once."""

    def __init__(self, view: View, uids: Collection[Uid], without: Collection[Uid]) -> None:
        self._view, self._uids, self._without = view, set(uids), set(without)
        self._read = set(without)
        self._summaries: dict[Uid, Node] = {}
        self._stated: set[Edge] = set()
        self._linked: dict[Uid, set[Edge]] = {}
        self._alive: set[Uid] = set()
        self._attached: dict[Uid, Uid] = {}

    def read(self, stored: Documents) -> None:
        """Read records until each summary is known. Call it again to take in those that have arrived since.

        A summary is known early if the records read so far give all that is stored, since the rest can add
        nothing. That is soon the case for a busy agent, and for a hub whose oldest and newest records remain.
        """
        self._linked = defaultdict(set)
        for label in _SHARED:
            for source, targets in self._view.edges(self._uids, (label,)).items():
                self._linked[source].update((source, label, target) for target in targets)
        unknown = [uid for uid in self._uids if uid in stored and not self._is_unchanged(uid, stored[uid])]
        unread = {uid: _ends_first(records) for uid, records in mentioning(self._view, unknown).items()}
        while unread:
            share, records = max(_READ_AT_ONCE // len(unread), 4), set[Uid]()
            for uid, rest in list(unread.items()):
                if self._is_unchanged(uid, stored[uid]) or not (
                    some := [*islice((each for each in rest if each not in self._read), share)]
                ):
                    del unread[uid]
                else:
                    records.update(some)
            self._take_in(records)

    def orphans(self) -> dict[Uid, Uid]:
        """The descriptions, with their subjects, that last only as long as records that are now gone."""
        return {uid: subject for uid, subject in self._attached.items() if subject not in self._alive}

    def change(self, stored: Documents) -> Change:
        change = Change()
        for uid in self._uids & stored.keys():
            if (summary := self._summaries.get(uid)) is None:
                change.remove.append(uid)
            else:
                change.unlink += self._linked[uid] - self._stated
                if (row := row_of(summary)).document == stored[uid]:
                    continue
                change.put[uid] = row
            change.old_terms[uid] = decode(stored[uid]).terms()
        return change

    def _is_unchanged(self, uid: Uid, document: str) -> bool:
        if uid not in self._alive or encode(self._summaries[uid]) != document:
            return False
        return self._linked[uid] <= self._stated

    def _take_in(self, uids: set[Uid]) -> None:
        self._read |= uids
        records = [*map(decode, self._view.load(uids).values())]
        for record in records:
            subject = record.subject if isinstance(record, Description) else None
            if subject in self._uids:
                self._attached[record.uid] = subject
            for summary in summaries_of(record):
                if (uid := summary.uid) in self._uids:
                    self._summaries[uid] = merge(self._summaries.get(uid, summary), summary)
                    self._alive.update({uid} - {subject})
        edges = chain(*(record.edges() for record in records), self._drawn_on(records))
        self._stated.update(edge for edge in edges if edge[0] in self._uids)

    def _drawn_on(self, records: Iterable[Node]) -> Iterator[Edge]:
        """The stored derivations that output-only steps have from the input-only steps of their activities."""
        outputs = [
            (step.activity, port.entity)
            for step in records
            if isinstance(step, Step) and not step.inputs
            for port in step.outputs
            if any(label == Label.DERIVED_FROM for _, label, _ in self._linked.get(port.entity, ()))
        ]
        feeding = self._view.edges({activity for activity, _ in outputs}, (Label.FED_BY,))
        inputs = self._view.edges(set(chain(*feeding.values())) - self._without, (Label.READ,))
        read_by = {
            uid: {each for step in steps for each in inputs.get(step, ())} for uid, steps in feeding.items()
        }
        for activity, output in outputs:
            edges = self._linked[output]
            yield from (
                edge
                for edge in edges
                if edge[1] == Label.DERIVED_FROM and edge[2] in read_by.get(activity, ())
            )


def _ends_first(records: list[Uid]) -> Iterator[Uid]:
    """Engines list edges roughly by age, and the oldest and the newest records decide most of a summary."""
    return chain.from_iterable(zip(reversed(records), records, strict=True))
