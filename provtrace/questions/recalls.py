"""The standing recalls, with what each affects and what to run again."""

from msgspec.structs import asdict

from provtrace.graph.chronology import Order
from provtrace.graph.reading import Reading
from provtrace.graph.recalls import affected, standing, to_rerun
from provtrace.questions.answers import Activity, Entity, Node, Recall, describe_recall
from provtrace.questions.extent import Extent, as_ordered, in_time_order
from provtrace.questions.paged import Nodes
from provtrace.questions.served import served
from provtrace.schema import nodes


class RecallReport(Recall, kw_only=True):
    """A recall, with its consequences."""

    targets: Nodes[Node]
    """Without any that have since been removed."""
    affected: Nodes[Entity]
    rerun: Nodes[Activity]
    """In order, starting with the activities that made the bad data."""
    remarks: list[str] = []


@served()
def recalls(reading: Reading, extent: Extent) -> list[RecallReport]:
    """The limit is on the recalls, and not on their lists."""
    chosen = extent.cut(reading, standing(reading.graph, extent.order))
    return [report_on(reading, recall, extent.order) for recall in chosen]


def report_on(reading: Reading, recall: nodes.Recall, order: Order = "newest") -> RecallReport:
    extent = Extent(order)
    return RecallReport(
        **asdict(describe_recall(recall)),
        targets=in_time_order(reading, recall.targets, extent),
        affected=in_time_order(reading, affected(reading.graph, recall).entities, extent),
        rerun=as_ordered(reading, to_rerun(reading.graph, recall)),
    )
