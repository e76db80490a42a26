"""A step may take only some values from a file. Then a new version of that file need not outdate it."""

from provtrace.graph.versions.places import present
from provtrace.graph.versions.rule import first
from provtrace.graph.view import Graph
from provtrace.schema.files import VALUES_ROLE
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Entity, Step, unstamped
from provtrace.schema.terms import flattened


def read_for_values(step: Step) -> list[Uid]:
    return [port.entity for port in step.inputs if port.role == VALUES_ROLE]


def still_has_values(graph: Graph, step: Step, file: Uid) -> bool | None:
    """Whether what is now at the file's path has the values that the step took. None if that is not recorded."""
    now = first(present(graph, [file])[file])
    values = unstamped(graph.load([now], Entity)[now].attributes).get("values")
    if not isinstance(values, dict):
        return None
    return all(
        values.get(name, value) == value for name, value in flattened(step.parameters, whole_lists=True)
    )
