"""What stands now where an entity is. A place is a URI, with the files that were there, or else an id."""

from collections.abc import Collection
from itertools import pairwise

from provtrace.graph import relations
from provtrace.graph.moves import at_uris, same_files
from provtrace.graph.versions.periods import periods_of
from provtrace.graph.versions.rule import Links, every_version, first, joined, standing, writes_of
from provtrace.graph.versions.timeline import timelines_of
from provtrace.graph.versions.writes import is_version, name_of
from provtrace.graph.view import Graph
from provtrace.schema.files import PIPE_TYPE, names_content
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity, Step
from provtrace.schema.terms import term


def present(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Links]:
    """For each entity or version, what stands at its place, the likeliest first. Where times tie, all do."""
    names = {*map(name_of, uids)}
    latest = {name: [name] for name in names} | {
        name: each.latest for name, each in _paths_of(graph, names).items()
    }
    versions = standing(graph, {each for there in latest.values() for each in there})
    now = {name: joined(map(versions.__getitem__, there)) for name, there in latest.items()}
    return {uid: now[name_of(uid)] for uid in uids}


def left_by_failures(graph: Graph, entities: Collection[Uid]) -> set[Uid]:
    """Those of these entities and versions whose writers all failed."""
    writers = relations.generations.of_each(graph, entities)
    periods = periods_of(graph, set[Uid]().union(*writers.values()))
    return {uid for uid, steps in writers.items() if all(periods[step].status == "failed" for step in steps)}


def dropped(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    """Those of these versions that are the absence of any data."""
    return {uid for uid, (_, write) in writes_of(graph, uids).items() if write.drops}


def emptied(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    """Likewise, with those that are a table with no rows, or a pipe."""
    tables = {uid for uid, timeline in timelines_of(graph, uids).items() if timeline.is_empty(uid)}
    return tables | pipes(graph, uids)


def pipes(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    """What went through one is gone, so there is nothing to be stale or to make again."""
    if not graph.has_any(term(Kind.ENTITY, "type", PIPE_TYPE)):
        return set()
    return {each.uid for each in graph.load(uids, Entity).values() if each.value("type") == PIPE_TYPE}


def succession(graph: Graph, entity: Uid) -> list[Uid]:
    """Every version that has been at its place, oldest first."""
    timelines = timelines_of(graph, names := at_place_of(graph, entity))
    return [
        uid for name in names for uid in (every_version(timelines[name]) if name in timelines else [name])
    ]


def at_place_of(graph: Graph, entity: Uid) -> list[Uid]:
    """Every entity that has been at its place."""
    return path.uids if (path := _paths_of(graph, [entity]).get(entity)) else [entity]


def overwrites(graph: Graph, uids: Collection[Uid], later: bool) -> dict[Uid, Uid]:
    """For each file, the next or the previous at its path, unless the later one says that it replaces the other."""
    paths, pairs = _paths_of(graph, {*map(name_of, uids)}), {}
    for uid in uids:
        if (path := paths.get(name := name_of(uid))) and (other := path.beside(name, later)):
            pairs[uid] = (other, other if later else name)
    writers = graph.load(relations.generations(graph, {new for _, new in pairs.values()}), Step).values()
    said = {port.entity for step in writers for port in step.outputs if port.appends is False}
    return {uid: other for uid, (other, new) in pairs.items() if new not in said}


def same_as_present(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Uid]:
    """The earlier versions whose content the current one has too, each with that. They are not outdated."""
    versions = [uid for uid in uids if is_version(uid)]
    summed = [uid for uid, each in timelines_of(graph, versions).items() if each.entity.value("checksum")]
    now = {uid: first(there) for uid, there in present(graph, summed).items() if uid not in there}
    checksums = {
        uid: each.value("checksum") for uid, each in graph.load({*now, *now.values()}, Entity).items()
    }
    same = same_files(graph, uids)
    return {
        old: new for old, new in now.items() if checksums.get(old) and checksums[old] == checksums.get(new)
    } | {
        old: first(there)
        for old, there in present(graph, same).items()
        if old not in there and name_of(first(there)) in (file.uid for file in same[old])
    }


class _Path:
    """The files that have been at one URI."""

    def __init__(self, files: list[Entity], same: dict[Uid, list[Entity]]) -> None:
        files = sorted(files, key=Entity.recency)
        self.uids = [file.uid for file in files]
        self._places = {uid: place for place, uid in enumerate(self.uids)}
        self.latest = [file.uid for file in reversed(files) if file.recency()[:2] == files[-1].recency()[:2]]
        if files and (others := same.get(files[-1].uid)):
            # A moved file that has only been read under its new id still stands under its old one.
            for newer, older in pairwise([files[-1], *sorted(others, key=Entity.recency, reverse=True)]):
                if newer.is_generated:
                    break
                self.latest.append(older.uid)

    def beside(self, uid: Uid, later: bool) -> Uid | None:
        place = self._places[uid] + (1 if later else -1)
        return self.uids[place] if 0 <= place < len(self.uids) else None


def _paths_of(graph: Graph, uids: Collection[Uid]) -> dict[Uid, _Path]:
    uris = {uid: file.value("uri") for uid, file in graph.load(uids, Entity).items() if _is_file(file)}
    paths = graph.derived(_paths, set(uris.values()))
    return {uid: paths[uri] for uid, uri in uris.items()}


def _paths(graph: Graph, uris: Collection[str]) -> dict[str, _Path]:
    files = {uri: [*filter(_is_file, there)] for uri, there in at_uris(graph, uris).items()}
    same = same_files(graph, [file.uid for there in files.values() for file in there])
    return {uri: _Path(there, same) for uri, there in files.items()}


def _is_file(entity: Entity) -> bool:
    """Without a checksum, ids that share a URI may be the tables of one database, and replace nothing."""
    return bool(entity.value("uri") and (entity.value("checksum") or names_content(entity.id, None)))
