"""Where files are after `provtrace moved`.

A move is an ordinary message, and is applied on reading. It takes along the files that were last seen before
it. Their ids stay the same, and the store's index keeps the URIs that they were recorded under.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Entity, unstamped
from provtrace.schema.terms import Span, term
from provtrace.schema.times import Time, or_undated

MOVE_TYPE = "provtrace:Move"
"""The type of the activity that tells of a move. Its attributes `from` and `to` are URIs."""
_MOVES = Span.of(Kind.ACTIVITY, "type", MOVE_TYPE)


class Move(NamedTuple):
    time: Time
    old: str
    new: str


def moves_in(graph: Graph) -> list[Move]:
    """Oldest first."""
    return graph.derived(_moves, [""])[""] if graph.has_any(_MOVES.low) else []


def carried(uri: str, seen: Time | None, moves: list[Move]) -> str:
    """Where the file is now that was at the URI at that time."""
    for move in moves:
        if move.time > or_undated(seen) and _is_within(uri, move.old):
            uri = move.new + uri.removeprefix(move.old)
    return uri


def relocated(file: Entity, moves: list[Move]) -> Entity:
    """A stored entity, with the URI that it has now."""
    uri = file.value("uri")
    return file if (now := carried(uri, file.last_seen, moves)) == uri else _placed(file, now)


def at_uris(graph: Graph, uris: Collection[str]) -> dict[str, list[Entity]]:
    """Every version at each URI, also those that were moved there."""
    moves = moves_in(graph)
    terms = {term(Kind.ENTITY, "uri", former) for uri in uris for former in _formerly(uri, moves)}
    found = defaultdict(list)
    for file in with_twins(graph, graph.load(set().union(*graph.having(terms).values()), Entity).values()):
        found[file.value("uri")].append(file)
    return {uri: found[uri] for uri in uris}


def spans_at(graph: Graph, uri: str, is_prefix: bool = False) -> list[Span]:
    """The indexes that have what is at the URI now. They also have what has been moved elsewhere."""
    span = Span.starting if is_prefix else Span.of
    return [span(Kind.ENTITY, "uri", each) for each in sorted(_formerly(uri, moves_in(graph), is_prefix))]


def starting_with(graph: Graph, prefix: str) -> list[Entity]:
    """Every version whose URI now starts with the prefix."""
    spans = spans_at(graph, prefix, is_prefix=True)
    files = {file.uid: file for span in spans for file in graph.scan(span, Entity)}
    return [file for file in with_twins(graph, files.values()) if file.value("uri").startswith(prefix)]


def with_twins(graph: Graph, files: Iterable[Entity]) -> Iterator[Entity]:
    """Each file and, if its content came back to its path after a move, the twin that was moved away.

    Both have one id, and so one uid. The twin was last seen when it was moved.
    """
    moves = moves_in(graph)
    for file in files:
        yield file
        if not (moves and "uri" in file.values):
            continue
        recorded = file.id.partition("?")[0]
        leaving = (
            move
            for move in moves
            if or_undated(file.seen) < move.time <= or_undated(file.last_seen)
            and _is_within(recorded, move.old)
        )
        if (move := next(leaving, None)) and (uri := carried(recorded, file.seen, moves)) != file.value(
            "uri"
        ):
            yield replace(_placed(file, uri), last_seen=move.time)


def known_as(graph: Graph, ids: Collection[str]) -> dict[str, list[Entity]]:
    """For each id that a file has by its path and content, the recorded files that are there with that content."""
    moves, uids = moves_in(graph), dict[str, list[Uid]]()
    for id in ids:
        uri, mark, tag = id.partition("?")
        uids[id] = [Kind.ENTITY.uid(former + mark + tag) for former in _formerly(uri, moves)]
    loaded = graph.load({uid for each in uids.values() for uid in each}, Entity)
    return {
        id: [
            file
            for file in with_twins(graph, (loaded[uid] for uid in uids[id] if uid in loaded))
            if file.id == id or file.value("uri") == id.partition("?")[0]
        ]
        for id in ids
    }


def same_files(graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Entity]]:
    """A step that uses a moved file gives it a new id. For each of these, its entities under other ids."""
    if not moves_in(graph):
        return {}
    files = graph.load([uid for uid in Kind.ENTITY.among(uids) if "@" not in uid], Entity).values()
    ids = {
        file.uid: f"{file.value('uri')}?{file.id.partition('?')[2]}"
        for file in files
        if file.id.startswith("file:") and "?" in file.id
    }
    known = known_as(graph, set(ids.values()))
    others = {
        uid: [each for each in known[id] if each.uid != uid and id.startswith(f"{each.value('uri')}?")]
        for uid, id in ids.items()
    }
    return {uid: each for uid, each in others.items() if each}


def _formerly(uri: str, moves: list[Move], is_prefix: bool = False) -> set[str]:
    """The URIs under which what is there now may have been recorded."""
    found = {uri}
    for move in reversed(moves):
        came = {move.old + each.removeprefix(move.new) for each in found if _is_within(each, move.new)}
        found |= came | {move.old for each in found if is_prefix and move.new.startswith(each)}
    return found


def _is_within(uri: str, place: str) -> bool:
    return uri == place or uri.startswith(f"{place}/")


def _placed(file: Entity, uri: str) -> Entity:
    return replace(file, values=file.values | {"uri": (file.values["uri"][0], uri)})


def _moves(graph: Graph, _: Collection[str]) -> dict[str, list[Move]]:
    told = ((each.start, unstamped(each.attributes)) for each in graph.scan(_MOVES, Activity))
    moves = (Move(or_undated(time), str(said.get("from")), str(said.get("to"))) for time, said in told)
    return {"": sorted(move for move in moves if all(uri.startswith("file:///") for uri in move[1:]))}
