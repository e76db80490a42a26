"""Walks from column to column, within the lineage of versions. Where a run does not say, any column may be meant."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

from provtrace.errors import NotFound
from provtrace.graph.flow import Flow
from provtrace.graph.versions.nodes import as_stated
from provtrace.graph.versions.rule import Doubt, Links, joined, writes_of
from provtrace.graph.versions.timeline import timelines_of, versioned
from provtrace.graph.versions.writes import inputs_of, is_version, name_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Columns, Lineage, Walk
from provtrace.schema.facets import column_sources, column_types, dataset_id, known_columns, renamed_from
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity, unstamped
from provtrace.wording import some

_UNTOLD = "a run does not say which columns of {} it used"

_Field = tuple[Uid, str | None]
"""An entity or version, and one of its columns. None is any of them."""


class _Making(NamedTuple):
    """How one version was made."""

    sources: Links
    steps: Links
    """With the activities that join them."""
    kept: set[Uid]
    """Those of the sources that are its own earlier versions, under this name or an old one."""
    read: set[Uid]
    """Those that it may have computed from. The others it only added to, or renamed."""
    columns: list[str]
    fields: dict[str | None, list[_Field]]
    """What each column was made from, by its folded name, if the run tells all of that."""


@dataclass(frozen=True, kw_only=True)
class ColumnWalk(Walk):
    column: str

    def __call__(self, graph: Graph, start: Collection[Uid], including: bool = False) -> Lineage:
        flow = replace(self.flow, all_versions=False)
        seeds = flow.seeds(graph, start, downstream=self.downstream or self.flow.all_versions)
        search = _Search(graph, flow, self.downstream)
        search.run({uid: {_folded(self.column): doubt} for uid, doubt in seeds.items()}, self.depth)
        tables = ({uid: doubt} for uid, columns in search.columns.items() for doubt in columns.values())
        reached = joined([search.steps, *tables, seeds if including else {}])
        hidden = set() if including else {*start, *seeds}
        lineage = Lineage(graph, flow, hidden, seeds, reached, None if self.downstream else set())
        lineage.columns = {uid: search.spelled(uid) for uid in search.columns.keys() & lineage.entities}
        return lineage


def check_column(graph: Graph, uids: Collection[Uid], column: str) -> None:
    """A misspelt column would have no lineage, and so look clean. Raises `NotFound` if nothing tells of it."""
    known: set[str | None] = set()
    for more in _known_columns(graph, uids):
        known |= more
        if _folded(column) in map(_folded, known):
            return
    names = some(sorted(filter(None, known)), 12)
    others = f"Its recorded columns are {names}." if names else "No column of it is recorded."
    table = some(sorted({each.id for each in graph.load(uids, Entity).values()}))
    raise NotFound(f"{table:.200} has no column {column!r:.100}. {others}")


def _known_columns(graph: Graph, uids: Collection[Uid]) -> Iterator[set[str | None]]:
    """Those of the current version, then those of any, and then those that its readers name."""
    for is_whole in (False, True):
        versions = Flow().seeds(graph, uids, downstream=is_whole)
        told = [unstamped(each.attributes) for each in graph.load(versions, Entity).values()]
        yield {name for each in told for name in known_columns(each)}
    makings = _makings(graph, Flow(), Walk(True, 1)(graph, uids).entities).values()
    yield {
        name for each in makings for fields in each.fields.values() for uid, name in fields if uid in versions
    }


class _Search:
    def __init__(self, graph: Graph, flow: Flow, downstream: bool) -> None:
        self._graph, self._flow = graph, flow
        self._next = self._effects if downstream else self._causes
        self._makings: dict[Uid, _Making] = {}
        self._spellings: dict[_Field, str | None] = {}
        self.columns: Columns = defaultdict(dict)
        """By their folded names."""
        self.steps: Links = {}

    def run(self, frontier: Columns, depth: int | None) -> None:
        """A column is taken up again if a certain way to it turns up after an uncertain one."""
        for _ in count() if depth is None else range(depth):
            found = sorted(self._next(frontier), key=lambda each: (each[1] or "", each[0][1] or ""))
            frontier = defaultdict(dict)
            for (uid, name), doubt in found:
                known, column = self.columns[uid], _folded(name)
                self._spellings.setdefault((uid, column), name)
                if column not in known or (known[column] and not doubt):
                    known[column] = frontier[uid][column] = doubt
            if not frontier:
                return

    def spelled(self, uid: Uid) -> dict[str | None, Doubt]:
        return {self._spellings[uid, column]: doubt for column, doubt in self.columns[uid].items()}

    def _causes(self, frontier: Columns) -> Iterator[tuple[_Field, Doubt]]:
        for uid, making in self._made(frontier).items():
            for column, doubt in frontier[uid].items():
                self._pass(making.steps, doubt)
                spelled = self._spellings.get((uid, column), column)
                yield from (((far, spelled), doubt or making.sources[far]) for far in making.kept)
                yield from ((field, doubt or its) for field, its in self._sources(making, spelled))

    def _effects(self, frontier: Columns) -> Iterator[tuple[_Field, Doubt]]:
        next_to = Walk(True, 1, self._flow)(self._graph, _exact(self._graph, frontier))
        makings = self._made(next_to.reached)
        for uid, making in makings.items():
            for far in making.kept & frontier.keys():
                for name, doubt in frontier[far].items():
                    self._pass(making.steps, doubt or making.sources[far])
                    yield (uid, self._spellings.get((far, name), name)), doubt or making.sources[far]
            for column in {*making.columns, *([] if making.fields else [None])}:
                for (far, name), its in self._sources(making, column):
                    reached = frontier.get(far, {})
                    for near in reached.keys() & {_folded(name), None} if name else reached:
                        self._pass(making.steps, reached[near] or its)
                        yield (uid, column), reached[near] or its
        idle = next_to.steps.difference(*(making.steps for making in makings.values()))  # such as tests
        for step, read in self._flow.links(self._graph, idle, downstream=False).items():
            if tables := read.keys() & frontier.keys():
                self._pass({step: None}, self._untold(min(tables)))

    def _sources(self, making: _Making, column: str | None) -> Iterator[tuple[_Field, Doubt]]:
        if (fields := making.fields.get(_folded(column))) is not None:
            yield from ((field, making.sources[field[0]]) for field in fields)
        else:
            yield from (((uid, None), making.sources[uid] or self._untold(uid)) for uid in making.read)

    def _pass(self, steps: Links, doubt: Doubt) -> None:
        for uid, its in steps.items():
            self.steps[uid] = self.steps.get(uid, doubt or its) if doubt or its else None

    def _untold(self, uid: Uid) -> str:
        return _UNTOLD.format(self._graph.load([name_of(uid)], Entity)[name_of(uid)].id)

    def _made(self, uids: Collection[Uid]) -> dict[Uid, _Making]:
        self._makings |= _makings(self._graph, self._flow, [uid for uid in uids if uid not in self._makings])
        return {uid: self._makings[uid] for uid in uids if uid in self._makings}


def _makings(graph: Graph, flow: Flow, uids: Collection[Uid]) -> dict[Uid, _Making]:
    stated = graph.load([uid for uid in _exact(graph, uids) if not is_version(uid)], Entity)
    stated |= {uid: as_stated(graph, write) for uid, (_, write) in writes_of(graph, uids).items()}
    back = Walk(False, 1, flow)
    back(graph, stated.keys())  # fills the cache
    return {
        uid: _making(graph, uid, unstamped(each.attributes), back(graph, [uid]))
        for uid, each in stated.items()
    }


def _making(graph: Graph, uid: Uid, attributes: dict[str, Any], made_from: Lineage) -> _Making:
    doubts, direct = made_from.doubts, Kind.ENTITY.among(made_from.reached)
    any_version = made_from.flow.links(graph, versioned(graph, direct), downstream=False)
    sources = joined(any_version.get(each) or {each: doubts.get(each)} for each in sorted(direct))
    timelines, by_name = timelines_of(graph, [uid, *sources]), defaultdict(list)
    for source in sources:
        for name in timelines[source].names if source in timelines else [source]:
            by_name[name].append(source)
    told, fields = column_sources(attributes), dict[str | None, list[_Field]]()
    for column, named in told.items():
        found = [(by_name.get(Kind.ENTITY.uid(id), []), name) for id, name in named]
        if all(versions for versions, _ in found):
            fields[_folded(column)] = [(each, name) for versions, name in found for each in versions]
    outermost = {_folded(name.partition(".")[0]) for name in told}
    untold = [name for name in column_types(attributes) if "." not in name and _folded(name) not in outermost]
    steps = {each: doubts.get(each) for each in made_from.steps | Kind.ACTIVITY.among(made_from.reached)}
    kept = {each for each in sources if each in timelines and timelines[each] is timelines.get(uid)}
    old_name = renamed_from(attributes)
    renamed = set(by_name.get(Kind.ENTITY.uid(dataset_id(*old_name)), ()) if old_name else ())
    inputs = set[Uid]().union(*inputs_of(graph, made_from.steps).values())
    read = {each for each in sources if each not in kept or not inputs.isdisjoint(timelines[each].names)}
    return _Making(sources, steps, kept | renamed, read - renamed, [*told, *untold], fields)


def _exact(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    """The versions among them, and the entities that have just one."""
    return Kind.ENTITY.among(uids) - {
        uid for uid, each in timelines_of(graph, uids).items() if each.is_written and not is_version(uid)
    }


def _folded(column: str | None) -> str | None:
    """Warehouses spell one column in several cases."""
    return column and column.casefold()
