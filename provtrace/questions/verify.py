"""verify: which recorded files are missing or changed, and which results are stale.

The store's side lists the files and works out what is stale. The user's side reads the files.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from provtrace.graph.moves import at_uris, same_files, with_twins
from provtrace.graph.reading import Reading
from provtrace.graph.references import ENTITY, Reference, resolve
from provtrace.graph.staleness import Staleness, stale_among, suspects
from provtrace.graph.unwatched import remarks_on_runs, remarks_on_walk
from provtrace.graph.versions.rule import joined
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.questions.answers import Answer, Entity, Report, describe, doubted
from provtrace.questions.extent import as_ordered
from provtrace.questions.paged import Nodes
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.files import checksum, file_version, link_target, path_of
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.terms import Span

State = Literal["intact", "unchecked", "missing", "changed", "unreadable"]


class Stale(Answer):
    """A result whose history runs through an outdated version, or through a failed step's output."""

    result: Entity
    inputs: list[Entity]
    """What now stands in the place of the outdated versions."""
    partial: list[Entity] = []
    """The outputs of failed steps."""


class Verification(Report):
    """The state of the latest version at each path."""

    intact: int
    unchecked: list[Entity]
    """They look the same, but have no checksum to compare."""
    missing: list[Entity]
    changed: list[Entity]
    unreadable: list[Entity]
    stale: list[Stale]

    @property
    def ok(self) -> bool:
        """Whether nothing is missing, changed, unreadable or stale."""
        return not (self.missing or self.changed or self.unreadable or self.stale)


class RecordedFiles(Report):
    latest: Nodes[Entity]
    twins: list[Entity]
    """The moved files that share their uid with one that has since been made at their old path."""
    stale: list[Stale]


@served()
def recorded_files(reading: Reading, results: list[Reference], changed: list[Uid]) -> RecordedFiles:
    """The files in these results' histories, or all files, and what is stale if these have changed on disk."""
    graph, scope = reading.graph, None
    if results:
        start = joined(resolve(reading, result, ENTITY).links for result in results)
        lineage = Walk(downstream=False)(graph, start, including=True)
        scope = lineage.entities
        reading.remarks += remarks_on_walk(graph, lambda: lineage)
        placed = (entity for entity in graph.load(scope, nodes.Entity).values() if entity.value("uri"))
        uris = {entity.value("uri") for entity in with_twins(graph, placed)}
        files = _by_path(file for there in at_uris(graph, uris).values() for file in there)
    else:
        reading.remarks += remarks_on_runs(graph, None)
        uids = graph.within([Span.starting(Kind.ENTITY, "uri", "file:///")])
        files = _by_path(with_twins(graph, graph.load(uids, nodes.Entity).values()))
    latest = [versions[-1] for versions in files]
    altered = {file.uid for file in latest}.intersection(map(name_of, changed))
    altered |= {file.uid for same in same_files(graph, altered).values() for file in same}
    if scope is None:
        scope = suspects(graph, altered.union(version.uid for versions in files for version in versions[:-1]))
    stored = graph.load([file.uid for file in latest], nodes.Entity)
    return RecordedFiles(
        as_ordered(reading, [file for file in latest if file == stored[file.uid]]),
        [describe(file) for file in latest if file != stored[file.uid]],
        _described(graph, stale_among(graph, scope, altered)),
    )


def state_on_disk(file: Entity) -> State:
    path = path_of(file.uri) or Path()
    algorithm, _, digest = (file.checksum or "").lower().partition(":")
    try:
        if (target := link_target(file.id)) is not None:
            return _state_of_link(path, target)
        if not path.is_file():
            return "unchecked" if path.is_dir() else "missing"
        if file.size not in (None, path.stat().st_size):
            return "changed"
        if digest and algorithm in hashlib.algorithms_guaranteed and not algorithm.startswith("shake"):
            with path.open("rb") as opened:
                return "intact" if checksum(opened, algorithm) == f"{algorithm}:{digest}" else "changed"
        was_touched = "&mtime=" in file.id and file_version(path).id != file.id
        return "changed" if was_touched else "unchecked"
    except (OSError, ValueError):
        return "unreadable"


def _state_of_link(path: Path, target: str) -> State:
    if not path.is_symlink():
        return "changed" if path.exists() else "missing"
    then, now = (os.path.realpath(path.parent / each) for each in (target, os.readlink(path)))
    return "intact" if then == now else "changed"


def _by_path(entities: Iterable[nodes.Entity]) -> list[list[nodes.Entity]]:
    """Each path's versions, oldest first. Folders are left out, since their files are checked."""
    at_path = defaultdict(list)
    for entity in sorted(entities, key=nodes.Entity.recency):
        if (path := path_of(entity.value("uri"))) and not entity.value("uri").endswith("/"):
            at_path[path].append(entity)
    return [at_path[path] for path in sorted(at_path)]


def _described(graph: Graph, stale: dict[Uid, Staleness]) -> list[Stale]:
    uids = set(stale).union(*(each.newer + each.partial for each in stale.values()))
    entities = graph.load(uids, nodes.Entity)
    causes = {uid: describe(entity) for uid, entity in entities.items()}
    found = [
        Stale(
            doubted(describe(entities[uid]), {uid: doubt}),
            [*map(causes.__getitem__, newer)],
            [*map(causes.__getitem__, partial)],
        )
        for uid, (newer, partial, doubt) in stale.items()
    ]
    return sorted(found, key=lambda each: each.result.id)
