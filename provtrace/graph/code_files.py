"""Finds the steps whose code included a file: the main script, a module that it imported, or a program."""

from collections.abc import Collection
from pathlib import PurePosixPath

from provtrace.graph import relations
from provtrace.graph.conditions import Condition
from provtrace.graph.moves import at_uris, carried, moves_in, starting_with
from provtrace.graph.steps import RecordedStep
from provtrace.graph.view import Graph
from provtrace.schema.files import path_of
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity
from provtrace.schema.terms import Span
from provtrace.schema.times import or_undated


class CodeFiles:
    """The recorded versions of the files that a condition on the code names, by their path or their name."""

    def __init__(self, graph: Graph, condition: Condition) -> None:
        self._graph, self._condition = graph, condition
        text = condition.text
        if condition.until is not None and text.startswith("/"):  # the path is that of its time
            text = str(path_of(carried(PurePosixPath(text).as_uri(), condition.until, moves_in(graph))))
        files = graph.derived(_named, [text])[text]
        self.files = [file for file in files if self._is_in_time(file.seen)]
        self._uids = {file.uid for file in self.files}

    def steps(self) -> set[Uid]:
        return Kind.STEP.among((~relations.step_setups)(self._graph, self._uids))

    def prepare(self, steps: Collection[RecordedStep]) -> None:
        """Fill the cache for `holds`."""
        if self._uids:
            relations.setups(self._graph, {each.activity.uid for each in steps if not each.step.setups})

    def holds(self, each: RecordedStep) -> bool:
        """A step that states no setups has those of its activity."""
        condition, setups = self._condition, {port.entity for port in each.step.setups}
        if self._uids and not self._uids.isdisjoint(
            setups or relations.setups(self._graph, [each.activity.uid])
        ):
            return True
        return self._is_in_time(each.began) and condition.holds(each.values("attributes", condition.keys))

    def _is_in_time(self, time: int | None) -> bool:
        return self._condition.until is None or or_undated(time) <= self._condition.until


def _named(graph: Graph, texts: Collection[str]) -> dict[str, list[Entity]]:
    def files(text: str) -> list[Entity]:
        if not text.startswith("/"):
            span = Span.starting if text.endswith("*") and text != "*" else Span.of
            named = graph.scan(span(Kind.ENTITY, "name", text.removesuffix("*")), Entity)
            return [each for each in named if each.content]
        uri = PurePosixPath(text.removesuffix("*")).as_uri()
        if text.endswith("*"):
            return starting_with(graph, uri.removesuffix("/") + "/" if text.endswith("/*") else uri)
        return at_uris(graph, [uri])[uri]

    return {text: files(text) for text in texts}
