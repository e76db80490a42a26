"""Runs served functions on an open store, and finishes their answers."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import IO

from provtrace.graph.reading import Reading
from provtrace.library.backend import Json, Reply
from provtrace.questions.annotation import annotate, parts_of
from provtrace.questions.extent import page
from provtrace.questions.find import more_matches
from provtrace.questions.paged import Nodes
from provtrace.questions.search import suggesting
from provtrace.questions.served import SERVED, Served
from provtrace.questions.show import more_neighbours, whole_call_tree

_LATER_PAGES = {
    f.__name__: SERVED[f.__name__] for f in (page, more_matches, more_neighbours, whole_call_tree)
}


def run(
    reading: Reading, served: Served, arguments: Json, output: IO[bytes] | None, annotated: bool = True
) -> Reply:
    reading.caller.require(served.role)
    reading.output, reading.remarks = output or reading.output, []
    if served.role != "read":
        reading.catch_up()
    with reading.at_one_state() if served.role == "read" else nullcontext():
        if served.role == "read":
            reading.remarks += reading.unfinished_removals()
        with suggesting(reading.graph):
            answer = served.function(reading, **arguments)
        if annotated:
            annotate(reading.graph, answer)
    return Reply(answer, [*dict.fromkeys(reading.remarks)])


def let_fetch(answer: object, call: Callable[[Served, Json, None], Reply]) -> None:
    """Have the long lists of an answer get their later pages by this call."""
    for part in parts_of(answer):
        if isinstance(part, Nodes) and not part.is_fetched:
            part.call = lambda name, arguments: call(_LATER_PAGES[name], arguments, None).answer
