"""Adds to the nodes of an answer what is inferred about them: recalls, copies and jobs."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import astuple

from provtrace.graph.copies import at_one_path, candidates
from provtrace.graph.jobs import jobs_of
from provtrace.graph.recalls import recalls_of
from provtrace.graph.view import Graph
from provtrace.questions.answers import Activity, Agent, Answer, Entity, describe, describe_recall
from provtrace.questions.paged import Nodes


def annotate(graph: Graph, answer: object) -> None:
    """In a few store calls, however many nodes there are."""
    nodes = [part for part in parts_of(answer) if isinstance(part, Entity | Activity)]
    uids = {node.uid for node in nodes}
    recalls, copies, jobs = recalls_of(graph, uids), candidates(graph, uids), jobs_of(graph, uids)
    for node in nodes:
        if node.uid in recalls:
            node.recalls = [*map(describe_recall, recalls[node.uid])]
        if isinstance(node, Activity):
            node.job = describe(jobs[node.uid]) if node.uid in jobs else None
        elif files := copies.get(node.uid):
            if at_one_path(files):
                node.inferred_copy_of = sorted(file.id for file in files)
            elif type(node) is Entity:  # `show` lists the files themselves
                node.copy_candidates = sorted(file.id for file in files)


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
