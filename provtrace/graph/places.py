"""What stands now where an entity is. A place is a URI, with the files that were there, or else an id."""

from collections.abc import Collection

from provtrace.graph.timeline import is_version, name_of, timelines_of
from provtrace.graph.versions import Links, first, joined, standing
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity
from provtrace.schema.terms import term


def present(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Links]:
    """For each entity or version, what stands at its place, the likeliest first. Where times tie, all do."""
    entities = graph.load({*map(name_of, uids)}, Entity)
    uris = {uid: uri for uid, entity in entities.items() if (uri := entity.value("uri"))}
    at_uri = graph.derived(_latest_at, set(uris.values()))
    latest = {uid: at_uri.get(uris.get(uid, "")) or [uid] for uid in entities}
    versions = standing(graph, {each for names in latest.values() for each in names})
    now = {uid: joined(map(versions.__getitem__, names)) for uid, names in latest.items()}
    return {uid: now.get(name_of(uid), {uid: None}) for uid in uids}


def same_as_present(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Uid]:
    """The earlier versions whose checksum the current one has too, each with that. They are not outdated."""
    versions = [uid for uid in uids if is_version(uid)]
    summed = [uid for uid, each in timelines_of(graph, versions).items() if each.entity.value("checksum")]
    now = {uid: first(there) for uid, there in present(graph, summed).items() if uid not in there}
    checksums = {
        uid: each.value("checksum") for uid, each in graph.load({*now, *now.values()}, Entity).items()
    }
    return {
        old: new for old, new in now.items() if checksums.get(old) and checksums[old] == checksums.get(new)
    }


def _latest_at(graph: Graph, uris: Collection[str]) -> dict[str, list[Uid]]:
    terms = {uri: term(Kind.ENTITY, "uri", uri) for uri in uris}
    having = graph.having(terms.values())
    entities = graph.load({uid for uids in having.values() for uid in uids}, Entity)
    latest = {}
    for uri, each in terms.items():
        there = sorted((entities[uid] for uid in having.get(each, ()) if uid in entities), key=Entity.recency)
        latest[uri] = [
            entity.uid for entity in reversed(there) if entity.recency()[:2] == there[-1].recency()[:2]
        ]
    return latest
