"""verify: which recorded files are missing or changed, and which results are stale.

The store's side lists the files and works out what is stale. The user's side reads the files.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from provtrace.graph.reading import Reading
from provtrace.graph.references import ENTITY, Reference, resolve
from provtrace.graph.subgraph import Subgraph, places_in
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.questions.answers import Answer, Entity, Report, describe
from provtrace.questions.extent import as_ordered
from provtrace.questions.paged import Nodes
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.files import checksum, file_version, path_of
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.terms import Span, term

State = Literal["intact", "unchecked", "missing", "changed", "unreadable"]


class Stale(Answer):
    """A result, and the inputs of its history that now have a newer version."""

    result: Entity
    inputs: list[Entity]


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
    stale: list[Stale]


@served()
def recorded_files(reading: Reading, results: list[Reference], changed: list[Uid]) -> RecordedFiles:
    """The files in these results' histories, or all files, and what is stale if these have changed on disk."""
    graph, scope = reading.graph, None
    if results:
        start = [uid for result in results for uid in resolve(reading, result, ENTITY).uids]
        scope = Walk(downstream=False)(graph, start, including=True).entities
        uris = {entity.value("uri") for entity in graph.load(scope, nodes.Entity).values()} - {None}
        uids = set[Uid]().union(*graph.having([term(Kind.ENTITY, "uri", uri) for uri in uris]).values())
    else:
        uids = graph.within([Span.starting(Kind.ENTITY, "uri", "file:///")])
    files = _by_path(graph.load(uids, nodes.Entity).values())
    latest = [versions[-1] for versions in files]
    stale = _stale(graph, files, {file.uid for file in latest}.intersection(changed), scope)
    return RecordedFiles(as_ordered(reading, latest), stale)


def state_on_disk(file: Entity) -> State:
    path = path_of(file.uri) or Path()
    algorithm, _, digest = (file.checksum or "").lower().partition(":")
    try:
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


def _by_path(entities: Iterable[nodes.Entity]) -> list[list[nodes.Entity]]:
    """Each path's versions, oldest first. Folders are left out, since their files are checked."""
    at_path = defaultdict(list)
    for entity in sorted(entities, key=nodes.Entity.recency):
        if (path := path_of(entity.value("uri"))) and not entity.value("uri").endswith("/"):
            at_path[path].append(entity)
    return [at_path[path] for path in sorted(at_path)]


def _stale(
    graph: Graph, files: list[list[nodes.Entity]], changed: set[Uid], scope: set[Uid] | None
) -> list[Stale]:
    """One pass finds, for every result, the files whose outdated and whose latest versions it derives from."""
    superseded = {version.uid for versions in files for version in versions[:-1]}
    suspects = Walk(downstream=True)(graph, superseded | changed, including=True).entities - superseded
    if not (suspects := suspects if scope is None else suspects & scope):
        return []
    subgraph = Subgraph(graph, Walk(downstream=False)(graph, suspects))
    files = [versions for versions in files if len(versions) > 1 or versions[-1].uid in changed]
    latest = [describe(versions[-1]) for versions in files]
    outdated = subgraph.reached_from(
        [[v.uid for v in versions if v.uid in superseded or v.uid in changed] for versions in files]
    )
    # What has since been made from the latest version is up to date, as is an edit in place.
    fresh = subgraph.reached_from([{file.uid} - changed for file in latest])
    stale = []
    for result in sorted(graph.load(suspects, nodes.Entity).values(), key=lambda entity: entity.id):
        places = places_in(outdated.get(result.uid, 0) & ~fresh.get(result.uid, 0))
        if inputs := [latest[place] for place in places if latest[place].uid != result.uid]:
            stale.append(Stale(describe(result), inputs))
    return stale
