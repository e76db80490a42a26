"""The standing recalls, with what each affects and what to run again."""

from msgspec.structs import asdict

from provtrace.graph.reading import Reading
from provtrace.graph.recalls import affected, standing, to_rerun
from provtrace.questions.answers import Activity, Entity, Node, Recall, describe_recall
from provtrace.questions.paged import Nodes, by_id, paged
from provtrace.questions.served import served
from provtrace.schema import nodes


class RecallReport(Recall, kw_only=True):
    """A recall, with its consequences."""

    targets: Nodes[Node]
    affected: Nodes[Entity]
    rerun: Nodes[Activity]
    """In order, starting with the activities that made the bad data."""
    remarks: list[str] = []


@served()
def recalls(reading: Reading) -> list[RecallReport]:
    return [report_on(reading, recall) for recall in standing(reading.graph)]


def report_on(reading: Reading, recall: nodes.Recall) -> RecallReport:
    return RecallReport(
        **asdict(describe_recall(recall)),
        targets=by_id(reading, recall.targets),
        affected=by_id(reading, affected(reading.graph, recall).entities),
        rerun=paged(reading, to_rerun(reading.graph, recall)),
    )
