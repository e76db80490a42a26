"""Runs served functions on an open store, and finishes their answers."""

from collections.abc import Callable
from typing import IO, Any

from provtrace.graph.reading import Reading
from provtrace.library.backend import Json, Reply
from provtrace.questions.annotation import annotate, parts_of
from provtrace.questions.paged import Nodes
from provtrace.questions.served import Served
from provtrace.schema.identity import Uid


def run(
    reading: Reading, served: Served, arguments: Json, output: IO[bytes] | None, annotated: bool = True
) -> Reply:
    reading.caller.require(served.role)
    reading.output, reading.remarks = output or reading.output, []
    answer = served.function(reading, **arguments)
    if annotated:
        annotate(reading.graph, answer)
    return Reply(answer, reading.remarks)


def let_fetch(answer: object, fetch: Callable[[list[Uid]], list[Any]]) -> None:
    """Tell the long lists of an answer how to get their later pages."""
    for part in parts_of(answer):
        if isinstance(part, Nodes) and len(part.loaded) < len(part):
            part.fetch = fetch
