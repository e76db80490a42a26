"""Rereads recorded files, to find what is missing, changed or stale."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.schema.files import checksum, file_version, path_of
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity
from provtrace.schema.terms import Span, term

_THREADS = 4

State = Literal["intact", "unchecked", "missing", "changed", "unreadable"]


@dataclass
class Stale:
    """A result, and the inputs of its history that now have a newer version."""

    result: Entity
    inputs: list[Entity]


@dataclass
class Verification:
    """The state of the latest version at each path."""

    intact: int
    unchecked: list[Entity]
    """They look the same, but have no checksum to compare."""
    missing: list[Entity]
    changed: list[Entity]
    unreadable: list[Entity]
    stale: list[Stale]


def verify(
    graph: Graph, results: Collection[Uid] = (), progress: Callable[[int, int], None] | None = None
) -> Verification:
    """Of these results and their histories or, with none given, of every recorded file."""
    if results:
        scope = Walk(downstream=False)(graph, results, including=True).entities
        uris = {entity.value("uri") for entity in graph.load(scope, Entity).values()} - {None}
        uids = set[Uid]().union(*graph.having([term(Kind.ENTITY, "uri", uri) for uri in uris]).values())
    else:
        uids = graph.within([Span.starting(Kind.ENTITY, "uri", "file:///")])
    at_path = _by_path(graph.load(uids, Entity).values())

    found: dict[State, list[Entity]] = defaultdict(list)
    current: dict[Path, Entity] = {}
    with ThreadPoolExecutor(_THREADS) as pool:
        for done, (path, (state, version)) in enumerate(
            zip(at_path, pool.map(_inspect, at_path, at_path.values()), strict=True), 1
        ):
            found[state].append(current.setdefault(path, version))
            if progress:
                progress(done, len(at_path))

    stale = _stale(graph, at_path, current, {entity.uid for entity in found["changed"]})
    stale = [entry for entry in stale if not results or entry.result.uid in scope]
    return Verification(
        len(found["intact"]),
        found["unchecked"],
        found["missing"],
        found["changed"],
        found["unreadable"],
        stale,
    )


def _by_path(entities: Iterable[Entity]) -> dict[Path, list[Entity]]:
    """Each path's versions, oldest first. Folders are left out, since their files speak for them."""
    at_path = defaultdict(list)
    for entity in sorted(entities, key=Entity.recency):
        if (path := path_of(entity.value("uri"))) and not entity.value("uri").endswith("/"):
            at_path[path].append(entity)
    return dict(sorted(at_path.items()))


def _inspect(path: Path, versions: list[Entity]) -> tuple[State, Entity]:
    """The state of the path, and the version that it should be."""
    latest = versions[-1]
    algorithm, _, digest = (latest.value("checksum") or "").lower().partition(":")
    try:
        if not path.is_file():
            return "unchecked" if path.is_dir() else "missing", latest
        if latest.value("size") not in (None, path.stat().st_size):
            return "changed", latest
        if digest and algorithm in hashlib.algorithms_guaranteed and not algorithm.startswith("shake"):
            with path.open("rb") as file:
                return "intact" if checksum(file, algorithm) == f"{algorithm}:{digest}" else "changed", latest
        was_touched = "&mtime=" in latest.id and file_version(path).id != latest.id
        return "changed" if was_touched else "unchecked", latest
    except (OSError, ValueError):
        return "unreadable", latest


def _stale(
    graph: Graph, at_path: dict[Path, list[Entity]], current: dict[Path, Entity], changed: set[Uid]
) -> list[Stale]:
    downstream = Walk(downstream=True)
    superseded = {
        version.uid for path, versions in at_path.items() for version in versions if version != current[path]
    }
    causes: dict[Uid, list[Entity]] = defaultdict(list)
    for path, versions in at_path.items():
        latest = current[path]
        outdated = [version.uid for version in versions if version is not latest or latest.uid in changed]
        if outdated:
            # What has since been made from the latest version is up to date, as is an edit in place.
            fresh = (
                set() if latest.uid in changed else downstream(graph, [latest.uid], including=True).entities
            )
            for uid in downstream(graph, outdated).entities - fresh - superseded:
                causes[uid].append(latest)
    results = sorted(graph.load(causes, Entity).values(), key=lambda entity: entity.id)
    return [Stale(result, causes[result.uid]) for result in results]
