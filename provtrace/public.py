"""The names that `provtrace` exports for asking: `connect`, the answers and the errors."""

from provtrace.connection import connect
from provtrace.errors import (
    Ambiguous,
    Forbidden,
    NotFound,
    ProvtraceError,
    ServerUnavailable,
    StoreUnavailable,
    UsageError,
)
from provtrace.library.moving import Moved
from provtrace.library.operating import Token
from provtrace.library.operations.changes import Listening, Retried
from provtrace.library.operations.queries import Rows
from provtrace.library.operations.redacting import Redacted
from provtrace.library.operations.removing import Removal, Removed
from provtrace.library.operations.status import Status
from provtrace.library.provenance import Provenance
from provtrace.library.sending import Sent
from provtrace.library.transferring import Harvested, Imported
from provtrace.questions.answers import Activity, Agent, Entity, Node, Recall
from provtrace.questions.count import Counts
from provtrace.questions.diff import Diff
from provtrace.questions.find import Found
from provtrace.questions.paged import Nodes
from provtrace.questions.recalls import RecallReport
from provtrace.questions.recipe import Recipe
from provtrace.questions.rejected import RejectedMessage, Rejection
from provtrace.questions.search import Matches
from provtrace.questions.show import Shown, ShownActivity, ShownAgent, ShownEntity
from provtrace.questions.table import Table
from provtrace.questions.templates.check import Conformance
from provtrace.questions.templates.needs import Needs
from provtrace.questions.verify import Verification
from provtrace.questions.walks import Lineage
from provtrace.questions.who import Who
from provtrace.writers.script import Script

__all__ = [
    "Activity",
    "Agent",
    "Ambiguous",
    "Conformance",
    "Counts",
    "Diff",
    "Entity",
    "Forbidden",
    "Found",
    "Harvested",
    "Imported",
    "Lineage",
    "Listening",
    "Matches",
    "Moved",
    "Needs",
    "Node",
    "Nodes",
    "NotFound",
    "Provenance",
    "ProvtraceError",
    "Recall",
    "RecallReport",
    "Recipe",
    "Redacted",
    "RejectedMessage",
    "Rejection",
    "Removal",
    "Removed",
    "Retried",
    "Rows",
    "Script",
    "Sent",
    "ServerUnavailable",
    "Shown",
    "ShownActivity",
    "ShownAgent",
    "ShownEntity",
    "Status",
    "StoreUnavailable",
    "Table",
    "Token",
    "UsageError",
    "Verification",
    "Who",
    "connect",
]
