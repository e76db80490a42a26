"""Describes runs as a template would: by their kinds of data, their parameters and the steps before them."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from provtrace.chunks import chunks
from provtrace.graph import relations
from provtrace.graph.copies import copied_from
from provtrace.graph.view import CachedGraph, Graph
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Entity, unstamped
from provtrace.schema.terms import flattened

_PAGE = 2000


class Profile(NamedTuple):
    activity: Activity
    inputs: set[str]
    outputs: set[str]
    parameters: set[str]
    after: list[Activity]


def profiles_of(graph: Graph, activities: Collection[Uid]) -> Iterator[Profile]:
    """Read the activities a page at a time, so that memory stays flat over any number of them."""
    for page in chunks(sorted(activities), _PAGE):
        cache = CachedGraph(graph.store)
        _neighbours(cache, page)
        for uid, activity in cache.load(page, Activity).items():
            used, made, makers = _neighbours(cache, [uid])
            parameters = {name for name, _ in flattened(unstamped(activity.parameters))}
            yield Profile(activity, _kinds(used), _kinds(made), parameters, makers)


def _neighbours(graph: Graph, activities: list[Uid]) -> tuple[list[Entity], list[Entity], list[Activity]]:
    used = relations.used(graph, activities) | relations.setups(graph, activities)
    used |= copied_from(graph, used)
    made = (~relations.generators)(graph, activities)
    makers = graph.load(relations.generators(graph, used), Activity)
    return [*graph.load(used, Entity).values()], [*graph.load(made, Entity).values()], [*makers.values()]


def _kinds(entities: list[Entity]) -> set[str]:
    return {entity.value("type") for entity in entities} - {None}
