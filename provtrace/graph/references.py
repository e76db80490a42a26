"""Resolves a reference, which is an id, a uid or a path, to recorded nodes.

The store may be on another machine, so nothing here opens a file. The user's side looks at the path, and sends
what it saw.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import IntEnum
from itertools import zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from provtrace.errors import NotFound, UnknownName, UnreadFile, UsageError
from provtrace.graph.calls import delegated_to
from provtrace.graph.copies import made_before, with_content
from provtrace.graph.lookup import KINDS, kinds_named, lookup, lookup_imported
from provtrace.graph.moves import at_uris, known_as, starting_with
from provtrace.graph.reading import Reading
from provtrace.graph.relations import needs
from provtrace.graph.unidentified import doubt_of, is_unidentified
from provtrace.graph.versions.nodes import version_labelled
from provtrace.graph.versions.rule import Doubt, Links, first, standing, writes_of
from provtrace.graph.versions.writes import BEFORE, is_version, writer_of
from provtrace.graph.view import Graph
from provtrace.schema.files import as_text, link_target, path_of
from provtrace.schema.identity import Kind, Uid, is_uid
from provtrace.schema.masking import mask_id
from provtrace.schema.nodes import Described, Entity, Removal, distinct
from provtrace.schema.terms import Span
from provtrace.schema.times import UNDATED, Time, iso, now, or_undated, parse_time, time_given_as, to_time
from provtrace.store import Hit

ENTITY = (Kind.ENTITY,)
ENTITY_OR_ACTIVITY = (Kind.ENTITY, Kind.ACTIVITY)


class Effort(IntEnum):
    """How much of a path has been read. Reading is slow, so more is asked for only when it is needed."""

    NOTHING = 0
    VERSION = 1
    CONTENT = 2
    """Also a file so large that its version is told by size and time."""


class Sighting(msgspec.Struct):
    """What is at a path on the user's machine."""

    uri: str
    found: Literal["file", "folder", "nothing", "unknown"]
    effort: Effort = Effort.CONTENT
    ids: list[str] = []
    """The id that the file would have, or those of a folder and its files."""
    checksum: str | None = None
    links: dict[str, str] = {}
    """The URIs of the symbolic links that the path went through, each with the rest of the path."""

    def require(self, effort: Effort) -> None:
        if self.effort < effort:
            raise UnreadFile(self.uri)


class Reference(msgspec.Struct):
    """What a user gave to name a node, with the options that settle which one is meant."""

    text: str
    sighting: Sighting | None = None
    kind: str | None = None
    scenario: str | None = None
    service: str | None = None
    as_of: str | None = None


class Start(NamedTuple):
    uids: tuple[Uid, ...]
    is_copy: bool = False
    """The path is an unrecorded copy of these, so they are part of its history."""
    doubts: tuple[Doubt, ...] = ()
    """For each uid, if they are versions that may have stood at some moment."""
    callees: tuple[Uid, ...] = ()
    """If it is an activity that only called others, it stands for them."""

    @property
    def links(self) -> Links:
        return dict(zip_longest(self.uids + self.callees, self.doubts))


def resolve(
    reading: Reading, reference: Reference, kinds: Collection[Kind] = KINDS, every_version: bool = False
) -> Start:
    """Look it up as an id, and then as a path. Raises `NotFound`."""
    kinds = [kind for kind in kinds_named(reference.kind) if kind in kinds]
    moment = time_given_as("as-of", reference.as_of, reading.settings.zone) if reference.as_of else None
    if node := lookup(reading.graph, reference.text, kinds, reference.scenario, reference.service):
        if moment is None:
            return Start(
                (node.uid,), callees=distinct(delegated_to(reading.graph, Kind.ACTIVITY.among([node.uid])))
            )
        if not isinstance(node, Entity):
            raise UsageError(
                f"{node.id!r:.200} is an {node.kind.name.lower()}, and only data has a version as of a time."
            )
        return _as_of(reading, [node], moment)
    if Kind.ENTITY in kinds and reference.sighting:
        if moment is not None and (there := recorded_at(reading.graph, reference.sighting.uri)):
            return _as_of(reading, there, moment)
        start = (_every_version if every_version else _one_version)(reading, reference.sighting)
        if start.uids:
            return start
    if Kind.ENTITY in kinds and (version := _version(reading, reference)):
        return version
    if node := lookup_imported(reading.graph, reference.text, kinds, reference.scenario):
        return resolve(reading, Reference(node.uid, as_of=reference.as_of), kinds)
    *firsts, last = [kind.name.lower() for kind in kinds] or ["such node"]
    wanted = f"{', '.join(firsts)} or {last}" if firsts else last
    if is_uid(reference.text) and (other := lookup(reading.graph, reference.text)):
        raise NotFound(
            f"{other.id!r:.200} is an {other.kind.name.lower()}, and this question takes an {wanted}."
        )
    problem = f"No {wanted} has the id or path {mask_id(reference.text)!r:.200}."
    raise UnknownName(problem, reference.text, kinds, "`provtrace status` shows the store in use.")


def resolve_one(reading: Reading, reference: Reference, kinds: Collection[Kind] = KINDS) -> Described:
    """The node itself. For a folder, that is the folder and not its files."""
    nodes = reading.graph.load(resolve(reading, reference, kinds).uids, Described)
    return min(nodes.values(), key=lambda node: node.id)


def recorded_at(graph: Graph, uri: str) -> list[Entity]:
    """Every version of the file or folder."""
    return [entity for there in at_uris(graph, {uri, _as_folder(uri)}).values() for entity in there]


def _version(reading: Reading, reference: Reference) -> Start | None:
    """An id, a uid or a path, an `@`, and a version's label, the version that its writer stated, or a time."""
    graph, (name, _, label) = reading.graph, reference.text.rpartition("@")
    if name and isinstance(entity := lookup(graph, name, ENTITY), Entity):
        entities = [entity]
    elif not (
        name
        and reference.sighting
        and (entities := recorded_at(graph, reference.sighting.uri.rpartition("%40")[0]))
    ):
        return None
    for each in entities:
        if uid := version_labelled(graph, each.uid, label):
            return Start((uid,))
    with suppress(ValueError):
        return _as_of(reading, entities, to_time(parse_time(label), reading.settings.zone))
    raise NotFound(f"{mask_id(name)!r:.200} has no version {label!r:.60}. `provtrace versions` lists them.")


def _as_of(reading: Reading, entities: list[Entity], moment: Time) -> Start:
    """The version that stood at the moment, of the entity that had last come to their place."""
    graph = reading.graph
    for removal in graph.scan(Span.of(Kind.REMOVAL), Removal):
        if removal.action == "prune" and moment < to_time(parse_time(removal.subject.rpartition(" ")[2])):
            reading.remarks.append(
                f"Since {removal.subject} was pruned, the version of that moment may be gone."
            )
    versions = standing(graph, [entity.uid for entity in entities], moment)
    writes = writes_of(graph, [first(links) for links in versions.values()])

    def arrival(entity: Entity) -> tuple[Time, bool, str]:
        if (likeliest := first(versions[entity.uid])) in writes:
            return writes[likeliest][1].end, True, entity.id
        if is_version(likeliest) or not (
            entity.is_generated or entities[1:]
        ):  # it may be older than the record
            return UNDATED, False, entity.id
        came = or_undated(entity.made if entity.is_generated else entity.seen), entity.is_generated, entity.id
        # A content may have come back to the path unrecorded. The last run to have read it by then shows that.
        may_be_back = came[0] <= moment and came[0] < or_undated(entity.last_seen)
        read = graph.hits((~needs).indexes(entity.uid), 1, Hit(moment + 1, 1, "")) if may_be_back else []
        return max([came, *((hit.time, False, entity.id) for hit in read)])

    arrivals = {entity.uid: arrival(entity) for entity in entities}
    if not (there := [entity for entity in entities if arrivals[entity.uid][0] <= moment]):
        earliest = min(entities, key=arrival)
        raise NotFound(
            f"{earliest.id!r:.200} is first recorded at {iso(arrival(earliest)[0])}. Give a later time."
        )
    links = versions[(entity := max(there, key=lambda each: arrivals[each.uid])).uid]
    if writer_of(first(links)) == BEFORE:
        reading.remarks.append(
            f"At that time {entity.id!r:.200} was as it had been before its first recorded write."
        )
    elif not (entity.is_generated or entity.has_versions or entities[1:]):
        reading.remarks.append(
            f"{entity.id!r:.200} has just one version. `since` and `until` select by when it was read."
        )
    return Start(tuple(links), doubts=tuple(links.values()))


def _one_version(reading: Reading, seen: Sighting) -> Start:
    """The version on disk, else the file that it is a copy of, else the latest recorded there."""
    graph, path = reading.graph, as_text(path_of(seen.uri) or seen.uri)
    seen.require(Effort.VERSION)
    recorded = [max(files, key=Entity.recency) for files in known_as(graph, seen.ids).values() if files]
    if not any(file.is_generated for file in recorded) and (link := _link_made_by_a_step(graph, seen)):
        return Start((link.uid,))
    if recorded:
        return _as_last_seen(graph, recorded)
    versions = recorded_at(graph, seen.uri)
    if seen.found == "file" and not (seen.checksum or versions):
        seen.require(Effort.CONTENT)
    if seen.checksum:
        candidates = made_before(graph, seen.checksum, now())
        if candidates.leave_no_doubt:
            made = candidates.files()
            reading.remarks.append(
                f"{path} is not recorded. By its content, it is a copy of {made[0].value('uri')}."
            )
            return Start(tuple(file.uid for file in made), is_copy=True)
    if not versions:
        return Start(())
    latest = max(versions, key=Entity.recency)
    if is_unidentified(latest) and seen.found in ("file", "folder"):
        reading.remarks.append(f"{path} may not be this version, which is the latest that is recorded there.")
        return Start((latest.uid,), doubts=(doubt_of(latest),))
    if seen.found != "unknown":
        state = "is gone" if seen.found == "nothing" else "has changed"
        when = "" if latest.last_seen is None else f", of {iso(latest.last_seen)}"
        reading.remarks.append(f"{path} {state}. This is its latest version{when}.")
    return _as_last_seen(graph, [latest])


def _link_made_by_a_step(graph: Graph, seen: Sighting) -> Entity | None:
    """The link that the path is, if it leads where it did."""
    named = at_uris(graph, [uri for uri, rest in seen.links.items() if rest == "."]).values()
    links = (
        link for there in named for link in there if link.is_generated and _leads_to(link, ".") == seen.uri
    )
    return max(links, key=Entity.recency, default=None)


def _leads_to(link: Entity, rest: str) -> str | None:
    if (target := link_target(link.id)) is None:
        return None
    return Path(os.path.normpath(Path(path_of(link.value("uri")) or "/").parent / target / rest)).as_uri()


def _as_last_seen(graph: Graph, files: list[Entity]) -> Start:
    """A file that was moved away is not the version that a later step wrote, with the same id, at its old path."""
    stored, uids = graph.load([file.uid for file in files], Entity), []
    for file in files:
        is_twin = file.value("uri") != stored[file.uid].value("uri")
        uids.append(
            first(standing(graph, [file.uid], file.last_seen or 0)[file.uid]) if is_twin else file.uid
        )
    return Start(tuple(uids))


def _every_version(reading: Reading, seen: Sighting) -> Start:
    """Every version recorded at or under the path, and source files with the same content."""
    graph = reading.graph
    versions = recorded_at(graph, seen.uri)
    if seen.found == "file":
        seen.require(Effort.VERSION)
    else:
        versions += starting_with(graph, _as_folder(seen.uri))
    versions += _through_links(graph, seen)
    # The copies of a generated file are found by the walk, which knows when to doubt them.
    contents = {version.content for version in versions if version.content and not version.is_generated}
    if seen.checksum and seen.checksum not in {version.content for version in versions}:
        contents.add(seen.checksum)
    alike = set[Uid]().union(*with_content(graph, contents, generated=False).values())
    here = {version.uid for version in versions}
    if alike and not here:
        path = as_text(path_of(seen.uri) or seen.uri)
        reading.remarks.append(f"No version of {path} is recorded, so this covers only its present content.")
    if alike - here:
        reading.remarks.append(f"Including {len(alike - here):,} with the same content at other paths.")
    return Start(tuple(sorted(here | alike)))


def _through_links(graph: Graph, seen: Sighting) -> Iterator[Entity]:
    """The recorded states of a link that is named or, for a path below one, the files that it led to."""
    for uri, links in at_uris(graph, seen.links).items():
        if seen.links[uri] == ".":
            yield from links
            continue
        for there in filter(None, (_leads_to(link, seen.links[uri]) for link in links)):
            yield from recorded_at(graph, there)
            yield from starting_with(graph, _as_folder(there))


def _as_folder(uri: str) -> str:
    return uri.removesuffix("/") + "/"
