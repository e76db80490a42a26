"""invalidate."""

import click

from provtrace.cli import listing
from provtrace.cli.listing import by_id, label, print_nodes, some
from provtrace.cli.options import command, json_option
from provtrace.cli.output import counted, heading, note, print_json
from provtrace.cli.reading import Naming, naming_options, open_graph
from provtrace.errors import ProvtraceError
from provtrace.graph import recalls
from provtrace.graph.view import Graph
from provtrace.ingest import recalls as writing
from provtrace.recording.surroundings import person
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Recall
from provtrace.settings import Settings

_TARGETS = (Kind.ENTITY, Kind.ACTIVITY)


@command("person")
@click.argument("id", metavar="[ID|PATH]", required=False)
@click.option("--reason", help="Why it is bad.")
@click.option("--withdraw", is_flag=True, help="Withdraw its recalls, or the recall with this uid.")
@json_option
@naming_options
def invalidate(
    settings: Settings, id: str | None, reason: str | None, withdraw: bool, as_json: bool, naming: Naming
) -> None:
    """Recall data or an activity, and with it everything downstream.

    The recall stands until it is withdrawn, so it covers results that are recorded later. With no ID,
    this lists the standing recalls.
    """
    if bool(reason) + withdraw != (id is not None):
        raise click.UsageError("Give an ID with either --reason or --withdraw, or nothing at all.")
    with open_graph(settings) as graph:
        shown = recalls.standing(graph)
        if id and reason:
            shown = [
                writing.recall(graph.store, naming.find(graph, id, _TARGETS).uids, reason, person(settings))
            ]
        elif id:
            targets = {id} if id.startswith(Kind.RECALL) else set(naming.find(graph, id, _TARGETS, True).uids)
            if not (chosen := [recall for recall in shown if targets & {recall.uid, *recall.targets}]):
                raise ProvtraceError(f"{id} has no recall of its own. `provtrace invalidate` lists them.")
            writing.withdraw(graph.store, chosen)
            note(f"{counted(len(chosen), 'recall')} withdrawn.")
            shown = []
        elif not shown:
            note("No standing recalls.")
        if as_json:
            print_json({"recalls": [_as_json(graph, recall) for recall in shown]})
        for recall in () if as_json else shown:
            _print(graph, recall)


def _as_json(graph: Graph, recall: Recall) -> dict[str, object]:
    lists = {
        "targets": by_id(graph, recall.targets),
        "affected": by_id(graph, recalls.affected(graph, recall).entities),
        "rerun": recalls.to_rerun(graph, recall),
    }
    return {**recalls.describe_recall(recall), **listing.as_json(lists)}


def _print(graph: Graph, recall: Recall) -> None:
    heading(f"Recall of {some([*map(label, by_id(graph, recall.targets))])}, by {recall.by}: {recall.reason}")
    print_nodes(graph, "Affected", by_id(graph, recalls.affected(graph, recall).entities), mark_recalls=False)
    print_nodes(graph, "To run again, in order", recalls.to_rerun(graph, recall), mark_recalls=False)
