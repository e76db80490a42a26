"""Keeping the record true: recalls, removals and rejected messages."""

from datetime import date
from pathlib import Path
from typing import Unpack

from provtrace.chunks import chunks
from provtrace.errors import UsageError
from provtrace.library.client import Client
from provtrace.library.operations import changes, redacting, removing
from provtrace.library.options import KindName, Moment, Order, Selecting, Which
from provtrace.library.sighting import Ref
from provtrace.questions import recalls, rejected
from provtrace.questions.answers import Recall
from provtrace.questions.extent import Extent
from provtrace.questions.recalls import RecallReport
from provtrace.questions.rejected import RejectedMessage, Rejection
from provtrace.recording.receipts import Receipts
from provtrace.recording.surroundings import person
from provtrace.schema.times import now, time_given_as


class Curation(Client):
    def recalls(self, *, order: Order = "newest", limit: int | None = None) -> list[RecallReport]:
        """The standing recalls, each with what it affects and what to run again."""
        return self._ask(recalls.recalls, Extent(order, limit))

    def recall(self, uid: str) -> RecallReport:
        """One recall, standing or withdrawn, with what it affects and what to run again."""
        return self._ask(recalls.recall, uid)

    def invalidate(
        self,
        id: Ref | None = None,
        reason: str = "",
        *,
        lasting: bool = False,
        column: str | None = None,
        as_of: Moment = None,
        kind: KindName | None = None,
        **where: Unpack[Selecting],
    ) -> RecallReport:
        """Recall data, an activity or the steps that `where` selects, and with them everything downstream.

        Data stands for all its versions so far or, with `where`, for the selected steps that read it. What is
        made later from clean inputs is not affected. With `lasting`, a rewrite clears only if it says that it replaces.
        """
        scenario, service = where.get("scenario"), where.get("service")
        target = (
            None
            if id is None
            else self._named(id, kind=kind, as_of=as_of, scenario=scenario, service=service)
        )
        return self._ask(
            changes.invalidate, target, self._selection(where), column, lasting, reason, person(self.settings)
        )

    def withdraw(self, id: Ref | Recall, **which: Unpack[Which]) -> list[Recall]:
        """Withdraw a recall, or the recalls of some data or an activity."""
        target = self._named(id.uid if isinstance(id, Recall) else id, **which)
        return self._ask(changes.withdraw, target, person(self.settings))

    def retract(
        self,
        id: Ref | None = None,
        *,
        scenario: str | None = None,
        service: str | None = None,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> removing.Removed:
        """Remove a message, an activity or an imported file's records or, with no id, a whole scenario.

        The graph becomes what the remaining records give. The removed ones stay out if they are delivered again.
        """
        target = None if id is None else self._named(id, scenario=scenario, service=service)
        if target is None and service is not None:
            raise UsageError("A service only settles which activity is meant. Give the activity's id too.")
        receipts = Receipts(self.settings.spool_folder)
        self._catch_up()
        known = {} if dry_run else self._recorded(receipts.before(now()))
        removed = self._ask(removing.retract, target, scenario, reason, person(self.settings), dry_run)
        removed.receipts = sum(map(receipts.delete, known.keys() - self._recorded(known).keys()))
        return removed

    def readmit(self, removal: str) -> int:
        """Let the records of the retraction with this uid be sent again, and return how many there were."""
        return self._ask(removing.readmit, removal, person(self.settings))

    def prune(
        self, before: str | date, *, reason: str | None = None, dry_run: bool = False
    ) -> removing.Removed:
        """Remove the activities that ended before a time, unless a kept result or a standing recall rests on them."""
        removed = self._ask(removing.prune, str(before), reason, person(self.settings), dry_run)
        receipts = Receipts(self.settings.spool_folder)
        old = receipts.before(time_given_as("before", str(before), self.settings.zone))
        removed.receipts = (
            len(old) if dry_run else sum(map(receipts.delete, old.keys() - self._recorded(old).keys()))
        )
        return removed

    def redact(self, value: str, *, reason: str | None = None, dry_run: bool = False) -> redacting.Redacted:
        """Remove a leaked value or a person's id from everything stored, for good, and from what arrives later.

        In an id it becomes a pseudonym, so the lineage stays whole.
        """
        return self._ask(redacting.redact, value, reason, person(self.settings), dry_run)

    def removals(self, *, order: Order = "newest") -> list[removing.Removal]:
        """Who retracted, pruned or redacted what."""
        return self._ask(removing.removals, order)

    def rejected(self, *, order: Order = "newest", limit: int | None = None) -> list[Rejection]:
        """The messages that could not enter the graph."""
        return self._ask(rejected.rejected, Extent(order, limit))

    def rejected_message(self, uid: str) -> RejectedMessage:
        """One rejected message, with its body. The start of its uid is enough."""
        return self._ask(rejected.rejected_message, uid)

    def retry_rejected(self, *uids: str, all: bool = False) -> changes.Retried:
        """Read rejected messages again, as after a change of settings or an upgrade."""
        return self._ask(changes.retry_rejected, _chosen(uids, all))

    def drop_rejected(self, *uids: str, all: bool = False) -> int:
        """Delete rejected messages for good, and return how many."""
        return self._ask(changes.drop_rejected, _chosen(uids, all))

    def _recorded(self, receipts: dict[Path, str]) -> dict[Path, str]:
        """Those of the receipts whose entities the store has."""
        batches = chunks(list(receipts.values()), 1000)
        ids = {id for some in batches for id in self._call(None, removing.recorded_ids, some).answer}
        return {path: id for path, id in receipts.items() if id in ids}


def _chosen(uids: tuple[str, ...], everything: bool) -> list[str] | None:
    if bool(uids) == everything:
        raise UsageError("Give either uids or --all.")
    return None if everything else list(uids)
