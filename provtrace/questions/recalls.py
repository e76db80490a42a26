"""The standing recalls, with what each affects and what to run again."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import asdict

from provtrace.errors import NotFound
from provtrace.graph.chronology import Order
from provtrace.graph.reading import Reading
from provtrace.graph.recalls.consequences import Consequences
from provtrace.graph.recalls.marks import standing
from provtrace.graph.recalls.targets import targets_of
from provtrace.graph.unwatched import remarks_on_walk
from provtrace.questions.answers import Activity, Answer, Entity, Node, Recall, describe_recall
from provtrace.questions.extent import Extent, as_ordered, in_time_order
from provtrace.questions.paged import Nodes
from provtrace.questions.served import served
from provtrace.questions.walks import Column, described_columns
from provtrace.schema import nodes
from provtrace.schema.identity import Kind, Uid


class RecallReport(Recall, kw_only=True):
    """A recall, with its consequences."""

    targets: Nodes[Node]
    """Without any that have since been removed."""
    affected: Nodes[Entity]
    """The data that is affected as it stands now, without what is recalled itself."""
    unreplaced: Nodes[Entity]
    """The recalled data itself, as far as it still stands."""
    rebuilt: Nodes[Entity]
    """The versions that were affected, and in whose place there is now clean data."""
    replacements: Nodes[Entity]
    """The rewrites that were taken to replace affected data, although their writers did not say so."""
    activities: Nodes[Activity]
    """Every run that it has touched."""
    rerun: Nodes[Activity]
    """Those that are still to be run again, in order, starting with the ones that made the bad data."""
    columns: list[Column] = []
    """Of the recall of a column: those that are affected now."""
    selection: dict[str, list[str]] = {}
    """The criteria of the steps that are recalled. With targets, it is only those steps that read them."""
    is_lasting: bool = False
    remarks: list[str] = []

    @property
    def is_clear(self) -> bool:
        """Whether nothing is affected now, and nothing is left to run again."""
        return not (self.affected or self.rerun)


class Standing(Answer):
    """A recall with its targets, but without its consequences, which take far longer to find."""

    recall: Recall
    targets: Nodes[Node]
    selection: dict[str, list[str]]


@served()
def standing_recalls(reading: Reading, start: int, size: int, text: str = "") -> list[Standing]:
    """So many from a place in the list, newest first, of those whose reason or maker has the text."""
    graph = reading.graph
    chosen = [each for each in standing(graph) if text.casefold() in f"{each.reason} {each.by}".casefold()]
    return [
        Standing(
            describe_recall(each),
            in_time_order(reading, targets_of(graph, each), Extent(glance=3)),
            each.selection,
        )
        for each in chosen[start : start + size]
    ]


@served()
def recall(reading: Reading, uid: Uid) -> RecallReport:
    """One recall, whether it stands or has been withdrawn."""
    if not (found := reading.graph.load(Kind.RECALL.among([uid]), nodes.Recall)):
        raise NotFound(f"No recall has the uid {uid!r:.60}. `provtrace invalidate` lists them.")
    return report_on(reading, found[uid])


@served()
def recalls(reading: Reading, extent: Extent) -> list[RecallReport]:
    """The limit is on the recalls, and not on their lists."""
    chosen = extent.cut(reading, standing(reading.graph, extent.order))
    return [report_on(reading, recall, extent.order) for recall in chosen]


def report_on(reading: Reading, recall: nodes.Recall, order: Order = "newest") -> RecallReport:
    found = Consequences(reading.graph, recall)
    remarks = remarks_on_walk(reading.graph, lambda: found.touched, recall.targets)
    reading.remarks += remarks

    def listed(uids: Collection[Uid]) -> Nodes[Any]:
        return in_time_order(reading, uids, Extent(order)).doubting(found.doubts)

    return RecallReport(
        **asdict(describe_recall(recall)),
        targets=listed(targets_of(reading.graph, recall)),
        affected=listed(found.entities),
        unreplaced=listed(found.unreplaced),
        rebuilt=listed(found.rebuilt),
        replacements=listed(found.replacements),
        activities=listed(found.touched.activities),
        rerun=as_ordered(reading, found.to_rerun).doubting(found.doubts),
        columns=described_columns(reading.graph, found.touched, found.entities),
        selection=recall.selection,
        is_lasting=recall.is_lasting,
        remarks=remarks,
    )
