"""From a path on this machine to the recorded versions that it stands for."""

from pathlib import Path
from typing import NamedTuple

from provtrace.graph.copies import at_one_path, made_before, with_content
from provtrace.graph.view import Graph
from provtrace.schema.files import checksum, file_version, files_in, folder_uri, folder_version
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity
from provtrace.schema.terms import Span
from provtrace.schema.times import iso, now


class Start(NamedTuple):
    uids: list[Uid]
    remark: str | None = None
    is_copy: bool = False
    """The path is an unrecorded copy of these, so they are part of its history."""


def version_at(graph: Graph, path: Path) -> Start:
    """The version on disk, else the file that it is a copy of, else the latest recorded there."""
    path = path.resolve()
    if path.is_dir():
        members = files_in(path)
        versions = [folder_version(path, members), *map(file_version, members)]
        if recorded := list(graph.load([Kind.ENTITY.uid(version.id) for version in versions], Entity)):
            return Start(recorded)
    versions_here = _recorded_at(graph, path)
    if path.is_file():
        version = file_version(path)
        if graph.load([uid := Kind.ENTITY.uid(version.id)], Entity):
            return Start([uid])
        if content := version.checksum or (None if versions_here else _read_checksum(path)):
            made = made_before(with_content(graph, [content], generated=True)[content], now())
            if at_one_path(made):
                remark = f"{path} is not recorded. By its content, it is a copy of {made[0].value('uri')}."
                return Start([file.uid for file in made], remark, is_copy=True)
    if not versions_here:
        return Start([])
    latest = max(versions_here, key=Entity.recency)
    state = "has changed" if path.exists() else "is gone"
    return Start([latest.uid], f"{path} {state}. This is its latest version, of {iso(latest.last_seen)}.")


def versions_at(graph: Graph, path: Path) -> Start:
    """Every version recorded at or under the path, and source files with the same content."""
    path = path.resolve()
    versions = _recorded_at(graph, path)
    if not path.is_file():
        inside = Span.starting(Kind.ENTITY, "uri", folder_uri(path))
        versions += [e for e in graph.scan(inside, Entity) if e.value("uri").startswith(folder_uri(path))]
    # The copies of a generated file are found by the walk, which knows when to doubt them.
    contents = {version.content for version in versions if version.content and not version.is_generated}
    if path.is_file() and (on_disk := file_version(path).checksum) not in {v.content for v in versions}:
        contents |= {on_disk} if on_disk else set()
    alike = {file.uid for files in with_content(graph, contents, generated=False).values() for file in files}
    here = {version.uid for version in versions}
    remark = (
        f"Including {len(alike - here):,} with the same content at other paths." if alike - here else None
    )
    return Start(sorted(here | alike), remark)


def _recorded_at(graph: Graph, path: Path) -> list[Entity]:
    spans = (Span.of(Kind.ENTITY, "uri", uri) for uri in (path.as_uri(), folder_uri(path)))
    return [entity for span in spans for entity in graph.scan(span, Entity)]


def _read_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return checksum(file)
