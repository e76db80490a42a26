"""Describes runs as a template would: by their kinds of data, their parameters and the steps before them."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from provtrace.chunks import chunks
from provtrace.graph import exact, relations
from provtrace.graph.copies import copied_from
from provtrace.graph.versions.writes import name_of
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
    """Of the activities that made its inputs, one for each kind of step."""


class _Input(NamedTuple):
    """What a reader of an entity reads: the entity and its originals."""

    kinds: set[str]
    makers: list[Activity]


def profiles_of(graph: CachedGraph, activities: Collection[Uid]) -> Iterator[Profile]:
    """Read the activities a page at a time, so that little stays in memory over any number of them."""
    for page in chunks(sorted(activities), _PAGE):
        cache = graph.afresh()
        _neighbours(cache, page)
        for uid, activity in cache.load(page, Activity).items():
            used, made = _neighbours(cache, [uid])
            parameters = {name for name, _ in flattened(unstamped(activity.parameters))}
            kinds = {kind for each in used for kind in each.kinds}
            makers = _one_of_each_kind(maker for each in used for maker in each.makers)
            yield Profile(activity, kinds, _kinds(made), parameters, makers)


def _neighbours(graph: Graph, activities: list[Uid]) -> tuple[Collection[_Input], Collection[Entity]]:
    used = exact.used(graph, activities) | exact.setups(graph, activities)
    made = (~relations.generators)(graph, activities)
    return graph.derived(_inputs, used).values(), graph.load(made, Entity).values()


def _inputs(graph: Graph, entities: Collection[Uid]) -> dict[Uid, _Input]:
    read = {*entities, *copied_from(graph, entities)}
    loaded, makers = graph.load({*map(name_of, read)}, Entity), graph.derived(_makers, read)

    def as_input(uids: set[Uid]) -> _Input:
        kinds = _kinds(loaded[uid] for uid in map(name_of, uids) if uid in loaded)
        return _Input(kinds, _one_of_each_kind(maker for uid in uids for maker in makers[uid]))

    return {uid: as_input({uid, *copied_from(graph, [uid])}) for uid in entities}


def _makers(graph: Graph, entities: Collection[Uid]) -> dict[Uid, list[Activity]]:
    """If any version may have been read, there may be thousands, and as many readers."""
    generators = relations.generators.of_each(graph, entities)
    makers = graph.load(set[Uid]().union(*generators.values()), Activity)
    return {
        uid: _one_of_each_kind(makers[each] for each in generators.get(uid, ()) if each in makers)
        for uid in entities
    }


def _one_of_each_kind(activities: Iterable[Activity]) -> list[Activity]:
    """A template tells runs apart by these alone."""
    return [*{(each.scenario, each.service, each.value("type")): each for each in activities}.values()]


def _kinds(entities: Iterable[Entity]) -> set[str]:
    return {entity.value("type") for entity in entities} - {None}
