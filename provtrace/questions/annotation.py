"""Adds to the nodes of an answer what is inferred about them: recalls, copies and jobs."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import astuple

from provtrace.graph.copies import candidates
from provtrace.graph.jobs import jobs_of
from provtrace.graph.recalls.marks import marks_of
from provtrace.graph.view import Graph
from provtrace.questions.answers import Activity, Agent, Answer, Entity, Recall, describe, describe_recall
from provtrace.questions.paged import Nodes
from provtrace.schema.identity import Uid

_CANDIDATES = 20


def annotate(graph: Graph, answer: object) -> None:
    """In a few store calls, however many nodes there are."""
    nodes = [part for part in parts_of(answer) if isinstance(part, Entity | Activity)]
    uids = {node.key for node in nodes}
    marks, copies, jobs = marks_of(graph, uids), candidates(graph, uids), jobs_of(graph, uids)
    described: dict[tuple[Uid, str | None], Recall] = {}

    def recalls(uid: Uid, is_partial: bool) -> list[Recall]:
        own = (((m.recall.uid, m.doubt), m) for m in marks.get(uid, ()) if m.is_partial == is_partial)
        return [
            described.get(key) or described.setdefault(key, describe_recall(*mark[:2])) for key, mark in own
        ]

    for node in nodes:
        node.recalls = recalls(node.key, is_partial=False)
        if isinstance(node, Activity):
            node.partial_recalls = recalls(node.key, is_partial=True)
            node.job = describe(jobs[node.uid]) if node.uid in jobs else None
        elif made := copies.get(node.key):
            if made.leave_no_doubt:
                node.inferred_copy_of = sorted(file.id for file in made.files())
            elif type(node) is Entity:  # `show` lists the files themselves
                node.copy_candidates = sorted(file.id for file in made.files(_CANDIDATES))
                node.copy_candidate_count = made.size


def parts_of(answer: Any) -> Iterator[Answer | Nodes[Any]]:
    """The answer, and every answer, node and list of nodes within it. Nothing is fetched."""
    if isinstance(answer, Answer | Nodes):
        yield answer
    if isinstance(answer, Nodes):
        yield from answer.loaded.values()
    elif isinstance(answer, Answer | list) and type(answer) not in (Entity, Activity, Agent):
        for item in answer if isinstance(answer, list) else astuple(answer):
            if isinstance(item, Answer | Nodes | list):
                yield from parts_of(item)
