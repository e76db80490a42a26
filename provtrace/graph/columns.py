"""Walks from column to column, within the lineage of versions. Where a run does not say, any column may be meant."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from provtrace.errors import NotFound
from provtrace.graph.flow import Flow
from provtrace.graph.timeline import is_version, name_of, timelines_of
from provtrace.graph.versioned import as_stated
from provtrace.graph.versions import Doubt, Links, joined, writes_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Columns, Lineage, Walk
from provtrace.schema.facets import column_sources, column_types
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity, unstamped
from provtrace.wording import some

_UNTOLD = "a run does not say which columns of {} it used"


class _Making(NamedTuple):
    """How one version was made."""

    sources: Links
    steps: Links
    """With the activities that join them."""
    kept: set[Uid]
    """Those of the sources that are its own earlier versions."""
    columns: dict[str, list[tuple[Uid, str]] | None]
    """For each column that is known, the sources and their columns. None if the run does not tell them all."""


@dataclass(frozen=True, kw_only=True)
class ColumnWalk(Walk):
    column: str

    def __call__(self, graph: Graph, start: Collection[Uid], including: bool = False) -> Lineage:
        given = start if isinstance(start, dict) else dict.fromkeys(start)
        flow = replace(self.flow, all_versions=False)
        starts = flow.starts(graph, given, downstream=self.downstream or self.flow.all_versions)
        seeds = joined({seed: given[uid] or doubt for seed, doubt in starts[uid].items()} for uid in given)
        search = _Search(graph, flow, self.downstream)
        search.run({uid: {self.column: doubt} for uid, doubt in seeds.items()}, self.depth)
        reached = joined(
            [search.steps, *({uid: doubt} for uid, its in search.columns.items() for doubt in its.values())]
        )
        left = None if self.downstream else set[Uid]()
        lineage = Lineage(
            graph,
            flow,
            set() if including else {*given, *seeds},
            seeds,
            joined([reached, seeds]) if including else reached,
            left,
        )
        lineage.columns = {uid: its for uid, its in search.columns.items() if uid in lineage.entities}
        return lineage


def check_column(graph: Graph, uids: Collection[Uid], column: str) -> None:
    """A misspelt column would have no lineage, and so look clean. Raises `NotFound` if nothing tells of it."""
    known: set[str] = set()
    for is_whole in (False, True):  # the current version knows it, as a rule
        versions = joined(Flow().starts(graph, uids, downstream=is_whole).values())
        for entity in graph.load(Kind.ENTITY.among(versions), Entity).values():
            known.update(column_types(attributes := unstamped(entity.attributes)), column_sources(attributes))
        if column.casefold() in map(str.casefold, known):
            return
    for making in _makings(graph, Walk(True, 1)(graph, uids).entities).values():
        known.update(
            name for fields in making.columns.values() for uid, name in fields or () if uid in versions
        )
    if column.casefold() not in map(str.casefold, known):
        others = f"Its columns are {some(sorted(known), 12)}." if known else "No column of it is recorded."
        raise NotFound(f"It has no column {column!r:.100}. {others}")


class _Search:
    def __init__(self, graph: Graph, flow: Flow, downstream: bool) -> None:
        self._graph, self._flow, self._downstream = graph, flow, downstream
        self._makings: dict[Uid, _Making] = {}
        self.columns: Columns = defaultdict(dict)
        self.steps: Links = {}

    def run(self, frontier: Columns, depth: int | None) -> None:
        """A column is taken up again if a certain way to it turns up after an uncertain one."""
        for _ in count() if depth is None else range(depth):
            found, frontier = (
                [*(self._effects if self._downstream else self._causes)(frontier)],
                defaultdict(dict),
            )
            for uid, column, doubt in sorted(found, key=lambda each: (each[2] or "", each[1] or "")):
                known = self.columns[uid]
                column = next((each for each in known if _is_same(each, column)), column)
                if column not in known or (known[column] and not doubt):
                    known[column] = frontier[uid][column] = doubt
            if not frontier:
                return

    def _causes(self, frontier: Columns) -> Iterator[tuple[Uid, str | None, Doubt]]:
        for uid, making in self._made(frontier).items():
            for column, doubt in frontier[uid].items():
                self._pass(making.steps, doubt)
                yield from ((far, name, doubt or its) for far, name, its in self._sources(making, column))

    def _effects(self, frontier: Columns) -> Iterator[tuple[Uid, str | None, Doubt]]:
        versions = [uid for uid in frontier if is_version(uid) or not timelines_of(self._graph, [uid])]
        next_to = Walk(True, 1, self._flow)(self._graph, versions)
        makings = self._made(
            Kind.ENTITY.among(next_to.reached)
            - timelines_of(self._graph, [u for u in next_to.reached if not is_version(u)]).keys()
        )
        for uid, making in makings.items():
            carried = {name for far in making.kept & frontier.keys() for name in frontier[far]}
            for column in {*making.columns, *carried} | (set() if any(making.columns.values()) else {None}):
                for far, name, its in self._sources(making, column):
                    for near, doubt in frontier.get(far, {}).items():
                        if _is_same(near, name) or None in (near, name):
                            self._pass(making.steps, doubt or its)
                            yield uid, column, doubt or its
        idle = next_to.steps.difference(*(making.steps for making in makings.values()))  # such as tests
        for step, read in self._flow.links(self._graph, idle, downstream=False).items():
            if tables := sorted(read.keys() & frontier.keys()):
                self._pass({step: None}, self._untold(tables[0]))

    def _sources(self, making: _Making, column: str | None) -> Iterator[tuple[Uid, str | None, Doubt]]:
        fields = next((fields for name, fields in making.columns.items() if _is_same(name, column)), None)
        yield from ((uid, column, making.sources[uid]) for uid in making.kept)
        if fields is not None:
            yield from ((uid, name, making.sources[uid]) for uid, name in fields)
        else:
            others = (uid for uid in making.sources if uid not in making.kept)
            yield from ((uid, None, making.sources[uid] or self._untold(uid)) for uid in others)

    def _pass(self, steps: Links, doubt: Doubt) -> None:
        for uid, its in steps.items():
            self.steps[uid] = self.steps.get(uid, doubt or its) if doubt or its else None

    def _untold(self, uid: Uid) -> str:
        return _UNTOLD.format(self._graph.load([name_of(uid)], Entity)[name_of(uid)].id)

    def _made(self, uids: Collection[Uid]) -> dict[Uid, _Making]:
        self._makings |= _makings(self._graph, [uid for uid in uids if uid not in self._makings], self._flow)
        return {uid: self._makings[uid] for uid in uids if uid in self._makings}


def _makings(graph: Graph, uids: Collection[Uid], flow: Flow | None = None) -> dict[Uid, _Making]:
    back, entities = (
        Walk(False, 1, flow or Flow()),
        graph.load([uid for uid in Kind.ENTITY.among(uids) if not is_version(uid)], Entity),
    )
    stated = {uid: each for uid, each in entities.items() if not timelines_of(graph, [uid])}
    stated |= {uid: as_stated(graph, write) for uid, (_, write) in writes_of(graph, uids).items()}
    back(graph, stated.keys())  # fills the cache
    return {uid: _making(graph, uid, entity, back(graph, [uid])) for uid, entity in stated.items()}


def _making(graph: Graph, uid: Uid, entity: Entity, made_from: Lineage) -> _Making:
    doubts, direct = made_from.doubts, Kind.ENTITY.among(made_from.reached)
    any_version = made_from.flow.links(
        graph, timelines_of(graph, [u for u in direct if not is_version(u)]), downstream=False
    )
    sources = joined(any_version.get(each) or {each: doubts.get(each)} for each in sorted(direct))
    timelines, by_name = timelines_of(graph, [uid, *sources]), defaultdict(list)
    for source in sources:
        for name in timelines[source].names if source in timelines else [source]:
            by_name[name].append(source)
    attributes = unstamped(entity.attributes)
    told = column_sources(attributes)
    outermost = {name.casefold().partition(".")[0] for name in told}
    untold = (
        name for name in column_types(attributes) if "." not in name and name.casefold() not in outermost
    )
    columns: dict[str, list[tuple[Uid, str]] | None] = dict.fromkeys(untold)
    for column, fields in told.items():
        named = [(by_name.get(Kind.ENTITY.uid(id)), name) for id, name in fields]
        is_told = all(versions for versions, _ in named)
        columns[column] = (
            [(each, name) for versions, name in named for each in versions or ()] if is_told else None
        )
    steps = {each: doubts.get(each) for each in made_from.steps | Kind.ACTIVITY.among(made_from.reached)}
    kept = {each for each in sources if each in timelines and timelines[each] is timelines.get(uid)}
    return _Making(sources, steps, kept, columns)


def _is_same(a: str | None, b: str | None) -> bool:
    """Warehouses spell one column in several cases."""
    return (a and a.casefold()) == (b and b.casefold())
