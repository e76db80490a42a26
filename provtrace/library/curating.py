"""Keeping the record true: recalls, redaction and rejected messages."""

from typing import Unpack

from provtrace.errors import UsageError
from provtrace.library.client import Client
from provtrace.library.operations import changes
from provtrace.library.options import Which
from provtrace.library.sighting import Ref
from provtrace.questions import recalls, rejected
from provtrace.questions.answers import Recall
from provtrace.questions.recalls import RecallReport
from provtrace.questions.rejected import RejectedMessage, Rejection
from provtrace.recording.surroundings import person


class Curation(Client):
    def recalls(self) -> list[RecallReport]:
        """The standing recalls, each with what it affects and what to run again."""
        return self._ask(recalls.recalls)

    def invalidate(self, id: Ref, reason: str, **which: Unpack[Which]) -> RecallReport:
        """Recall data or an activity, and with it everything downstream, also what is recorded later."""
        return self._ask(changes.invalidate, self._named(id, **which), reason, person(self.settings))

    def withdraw(self, id: Ref | Recall, **which: Unpack[Which]) -> list[Recall]:
        """Withdraw a recall, or the recalls of some data or an activity."""
        target = self._named(id.uid if isinstance(id, Recall) else id, **which)
        return self._ask(changes.withdraw, target, person(self.settings))

    def redact(self, value: str, *, dry_run: bool = False) -> changes.Redacted:
        """Remove a leaked value from everything stored, for good, and mask it in what arrives later."""
        return self._ask(changes.redact, value, dry_run)

    def rejected(self) -> list[Rejection]:
        """The messages that could not enter the graph, oldest first."""
        return self._ask(rejected.rejected)

    def rejected_message(self, uid: str) -> RejectedMessage:
        """One rejected message, with its body. The start of its uid is enough."""
        return self._ask(rejected.rejected_message, uid)

    def retry_rejected(self, *uids: str, all: bool = False) -> changes.Retried:
        """Read rejected messages again, as after a change of settings or an upgrade."""
        return self._ask(changes.retry_rejected, _chosen(uids, all))

    def drop_rejected(self, *uids: str, all: bool = False) -> int:
        """Delete rejected messages for good, and return how many."""
        return self._ask(changes.drop_rejected, _chosen(uids, all))


def _chosen(uids: tuple[str, ...], everything: bool) -> list[str] | None:
    if bool(uids) == everything:
        raise UsageError("Give either uids or --all.")
    return None if everything else list(uids)
