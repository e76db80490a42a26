"""Removes records, and leaves the graph that the remaining ones would give.

Each transaction removes some records and builds their summaries again, so a kill leaves a sound graph. In a long
removal, a summary with very many records would be built again each time. It is noted as stale instead, and built
once at the end. If it never comes to that, the next removal does it.
"""

from collections.abc import Collection, Sequence
from itertools import accumulate, chain
from typing import cast

from msgspec.structs import replace

from provtrace.chunks import chunks
from provtrace.errors import ProvtraceError
from provtrace.ingest.notes import read_note
from provtrace.ingest.rebuild import Rebuild, mentioning
from provtrace.ingest.writer import remove, replacing, rewrite, row_of
from provtrace.schema.edges import Label
from provtrace.schema.identity import SUMMARIES, Kind, Uid
from provtrace.schema.nodes import (
    Import,
    Node,
    Rebuilding,
    Record,
    Removal,
    Scenario,
    Step,
    Tombstone,
    decode,
    distinct,
    is_tombstone,
)
from provtrace.schema.terms import UNFINISHED, Span
from provtrace.schema.times import now
from provtrace.store import Change, Documents, Store, View
from provtrace.store.protocol import pages

_IDLE = Rebuilding(Kind.REBUILDING.uid())


class Remover:
    """Carries out one removal. A removal that is begun later ends it."""

    def __init__(self, store: Store, removal: Removal, records_at_once: int = 1000) -> None:
        self._store, self.removal, self._at_once = store, removal, records_at_once

        def begin(stored: Documents) -> Change:
            note = cast(Rebuilding, decode(stored[_IDLE.uid])) if _IDLE.uid in stored else _IDLE
            return replacing(stored, [removal, replace(note, removal=removal.uid)])

        store.update([_IDLE.uid, removal.uid], begin, exclusive=True)
        self._stale = set(read_note(store, _IDLE).stale)

    def remove(self, uids: Sequence[Uid]) -> None:
        """Remove records, and other nodes such as templates. A retraction leaves a tombstone for each record."""
        for some in chunks(list(uids), self._at_once):
            self._commit(
                some, (), may_defer=len(uids) > self._at_once, buries=self.removal.action == "retract"
            )

    def finish(self) -> Removal:
        for some in chunks(sorted(self._stale), self._at_once):
            self._commit((), some)
        same = self.removal.action, self.removal.subject
        attempts = [each.uid for each in unfinished(self._store) if (each.action, each.subject) == same]
        rewrite(self._store, [self.removal.uid, *attempts], lambda each: replace(each, is_finished=True))
        return replace(self.removal, is_finished=True)

    def _commit(
        self, uids: Collection[Uid], stale: Collection[Uid], may_defer: bool = False, buries: bool = False
    ) -> None:
        store = self._store
        doomed = [decode(document) for document in store.load(uids).values() if not is_tombstone(document)]
        ends = {end for node in doomed for source, _, target in node.edges() for end in (source, target)}
        touched = {end for end in ends if end.startswith(SUMMARIES)} | self._drawing_on(doomed)
        activities = map(decode, store.load(Kind.ACTIVITY.among([*touched, *stale])).values())
        names = {getattr(node, "scenario", None) for node in (*doomed, *activities)}
        scenarios = {Kind.SCENARIO.uid(name) for name in names if name}
        deferred = self._too_dear(touched) if may_defer else set()
        rebuilt = (touched - deferred).union(stale)
        rebuild = Rebuild(store, rebuilt, without=uids)
        rebuild.read(store.load(rebuilt))  # the bulk of it, while collectors can still write
        counted = (
            node for node in doomed if not (isinstance(node, Import) or getattr(node, "subject", None))
        )
        records = self.removal.records + len(list(counted))

        def change(stored: Documents) -> Change:
            if cast(Rebuilding, decode(stored[_IDLE.uid])).removal != self.removal.uid:
                raise ProvtraceError("Someone has begun another removal. Run this one again after it.")
            rebuild.read(stored)
            change = rebuild.change(stored)
            for node in doomed:
                if node.uid in stored and not is_tombstone(stored[node.uid]):
                    self._take_out(change, node, buries)
            self._drop_empty(change, {uid: stored[uid] for uid in scenarios & stored.keys()})
            note = Rebuilding(_IDLE.uid, self.removal.uid, distinct(still_stale()))
            return replacing(
                stored, [replace(decode(stored[self.removal.uid]), records=records), note], change
            )

        def still_stale() -> set[Uid]:
            return self._stale - rebuilt | deferred | set(rebuild.orphans().values())

        store.update({*uids, *rebuilt, *scenarios, _IDLE.uid, self.removal.uid}, change, exclusive=True)
        self.removal, self._stale = replace(self.removal, records=records), still_stale()
        if orphans := rebuild.orphans():
            self._commit(orphans, (), may_defer)

    def _take_out(self, change: Change, node: Node, buries: bool) -> None:
        change.old_terms[node.uid] = node.terms()
        if buries and isinstance(node, Record):
            change.put[node.uid] = row_of(Tombstone(node.uid, self.removal.uid))
            change.unlink += [edge for edge in node.edges() if node.uid in edge]
        else:
            change.remove.append(node.uid)

    def _too_dear(self, uids: set[Uid]) -> set[Uid]:
        """The summaries with the most records, leaving as many as can be built from a few times one batch."""
        lengths = {uid: len(records) for uid, records in mentioning(self._store, uids - self._stale).items()}
        shortest_first = sorted(lengths, key=lengths.__getitem__)
        costs = accumulate(lengths[uid] if lengths[uid] > 8 else 0 for uid in shortest_first)
        dear = {uid for uid, cost in zip(shortest_first, costs, strict=True) if cost > 2 * self._at_once}
        return dear | uids & self._stale

    def _drawing_on(self, doomed: list[Node]) -> set[Uid]:
        """The outputs of other steps that have a `wasDerivedFrom` edge to an input of an input-only step here."""
        steps = [node for node in doomed if isinstance(node, Step) and not node.outputs]
        inputs = {port.entity for step in steps for port in step.inputs}
        made = self._store.edges(
            {step.activity for step in steps if step.inputs}, (Label.GENERATED_BY,), True
        )
        sources = self._store.edges(set(chain(*made.values())), (Label.DERIVED_FROM,))
        return {output for output, its in sources.items() if not inputs.isdisjoint(its)}

    def _drop_empty(self, change: Change, scenarios: Documents) -> None:
        gone = {*change.remove, *(uid for uid, row in change.put.items() if is_tombstone(row.document))}
        for scenario in map(decode, scenarios.values()):
            assert isinstance(scenario, Scenario)
            spans = (
                Span.of(kind, "scenario", scenario.id)
                for kind in (Kind.ACTIVITY, Kind.STATEMENT, Kind.DESCRIPTION)
            )
            if all(
                hit.uid in gone
                for span in spans
                for hit in self._store.find(span, len(gone) + 1, order="oldest")
            ):
                change.remove.append(scenario.uid)
                change.old_terms[scenario.uid] = scenario.terms()


def unfinished(view: View) -> list[Removal]:
    documents = (text for page in pages(view, Span(UNFINISHED, UNFINISHED)) for text in page.values())
    return [cast(Removal, decode(text)) for text in documents]


def readmit(store: Store, removal: Uid, by: str) -> int:
    """Remove a retraction's tombstones, so that its records can be sent again. Returns how many there were."""
    count = 0
    for page in pages(store, Span.of(Kind.TOMBSTONE, "removal", removal), order="oldest"):
        remove(store, page)
        count += len(page)
    rewrite(store, [removal], lambda each: replace(each, readmitted=now(), readmitted_by=by))
    return count
